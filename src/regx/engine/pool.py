"""Where work runs. Results come back in order, so they never depend on the number of workers."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol, TypeVar, cast

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Out = TypeVar("Out")
# Counts one step of a stage.
Step = Callable[[], None]


class Cluster(Protocol):
    """Runs picklable tasks elsewhere."""

    def map(self, task: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]: ...


class Progress(Protocol):
    """Shows what a run is doing."""

    def task(self, label: str, total: int | None) -> AbstractContextManager[Step]:
        """Show the label while a block runs, and give it a function that counts one step."""


@dataclass(frozen=True)
class Pool:
    """Runs tasks on a cluster if it has one, and otherwise on `jobs` threads."""

    jobs: int = 1
    cluster: Cluster | None = None
    progress: Progress | None = None
    # A new thread may get a heap of its own, and keep what is freed there, so threads are reused.
    idle: list[ThreadPoolExecutor] = field(default_factory=list, repr=False, compare=False)

    def map(
        self,
        task: Callable[[Item], Out],
        items: Iterable[Item],
        label: str = "",
        total: int | None = None,
    ) -> Iterator[Out]:
        """Lazily apply `task`, keeping only a few items in flight.

        With a `label`, a progress bar counts the results up to `total`.
        """
        results: Iterator[Out]
        if self.cluster is not None:
            results = self.cluster.map(task, items)
        elif self.jobs == 1 or total == 1:
            results = map(task, items)
        else:
            results = self._threads(task, items)
        return self._counted(results, label, total) if label else results

    def side_by_side(self, *tasks: Callable[[], Any]) -> list[Any]:
        """Return the results of unlike tasks, which run on this machine's threads."""
        return list(self.local().map(operator.call, tasks, total=len(tasks)))

    def stage(self, label: str, steps: int | None = None) -> AbstractContextManager[Step]:
        """Return a context that names what the run is doing, and can count its steps."""
        return self.progress.task(label, steps) if self.progress else nullcontext(lambda: None)

    def local(self) -> "Pool":
        """Return the pool without its cluster, for tasks that are not worth sending away."""
        return replace(self, cluster=None)

    def _counted(self, results: Iterator[Out], label: str, total: int | None) -> Iterator[Out]:
        with self.stage(label, total) as count_one:
            for output in results:
                count_one()
                yield output

    def _threads(self, task: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
        # An executor for each call: a task may itself map, and would wait for ever on a shared one.
        try:
            executor = self.idle.pop()
        except IndexError:
            executor = ThreadPoolExecutor(self.jobs)
        try:
            submitted = (executor.submit(task, item) for item in items)
            yield from (future.result() for future in run_ahead(submitted, self.jobs + 1))
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            raise
        self.idle.append(executor)


def run_ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield the items, drawing up to `count` ahead, so that their work starts early."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) >= count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Return a context that holds BLAS to one thread, since more would change its rounding."""
    return cast(AbstractContextManager[Any], _controller().limit(limits=1, user_api="blas"))


@cache
def _controller() -> Any:
    return ThreadpoolController()
