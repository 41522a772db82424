"""Standard error: notices, errors, and progress while the main thread waits for the work."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from regx.errors import RegxError
from regx.phrases import printable

Out = TypeVar("Out")

BAD_INPUT = 2
# Seconds of work before a bar appears.
BAR_DELAY = 0.5


def notice(words: str) -> None:
    print(printable(words), file=sys.stderr, flush=True)


def complain(error: RegxError) -> int:
    """Print an error with its hint, and return the exit code for it."""
    notice(f"error: {error.message}")
    if error.hint:
        notice(f"hint: {error.hint}")
    return BAD_INPUT


class Bars:
    """Shows the engine's progress as bars, on a terminal only."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )

    def __call__(
        self, results: Iterator[Out], label: str, total: int | None = None
    ) -> Iterator[Out]:
        task = self.display.add_task(label, total=total)
        try:
            for result in results:
                self.display.advance(task)
                yield result
        finally:
            self.display.remove_task(task)


def patiently(work: Callable[[Bars], Out]) -> Out:
    """Run the work on another thread, so that Ctrl-C is seen at once even during a long fit."""
    bars = Bars()
    outcome: Future[Out] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work(bars))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    if wait([outcome], BAR_DELAY).not_done and not bars.display.disable:
        with bars.display:
            wait([outcome])
    return outcome.result()


def load_engine() -> None:
    """Import the compiled parts, saying so if they must first be compiled."""
    from numba.core import event

    from regx.engine.jit import can_cache

    words = "Compiling the solver. This happens once, and takes a few seconds."
    if not can_cache():
        words = (
            "Compiling the solver. To do so only once, set NUMBA_CACHE_DIR to a writable folder."
        )

    class CompileNotice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                notice(words)

        def on_end(self, _: Any) -> None:
            """Nothing more to say."""

    with event.install_listener("numba:compile", CompileNotice()):
        import regx.runner  # noqa: F401
