"""Standard error: notices, errors, and progress while the main thread waits for the work."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from regx.errors import RegxError
from regx.phrases import printable

Out = TypeVar("Out")

BAD_INPUT = 2
# Seconds of work before a bar appears.
BAR_DELAY = 0.5


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def report_error(error: RegxError) -> int:
    """Print an error with its hint, and return the exit code for it."""
    notice(f"error: {error.message}")
    if error.hint:
        notice(f"hint: {error.hint}")
    return BAD_INPUT


class ProgressBars:
    """Shows the engine's progress as bars, on a terminal only."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:.0f}/{task.total}"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[Callable[[], None]]:
        """Show a bar while the block runs, and yield a function that advances the bar one step."""
        task = self.display.add_task(label, total=total)
        try:
            yield lambda: self.display.advance(task)
        finally:
            self.display.remove_task(task)


def run_with_progress(work: Callable[[ProgressBars], Out]) -> Out:
    """Run the work on another thread, so that Ctrl-C is seen at once even during a long fit."""
    bars = ProgressBars()
    outcome: Future[Out] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work(bars))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    is_slow = bool(wait([outcome], BAR_DELAY).not_done)
    if is_slow and not bars.display.disable:
        with bars.display:
            wait([outcome])
    return outcome.result()
