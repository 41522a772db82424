"""Fits that share their passes over a table too large to hold.

Each fit runs as if it were alone, on a thread of its own, until it asks for a pass. Once all have
asked, one pass answers them all. Only one of the threads runs at a time.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from regx.engine.pool import Item, Out

_this_thread = threading.local()


class Table(Protocol):
    def one_pass(self, jobs: Sequence[Any]) -> list[Any]:
        """Return an answer for each job."""


class Request(NamedTuple):
    table: Table
    job: Any


def answers_to(requests: list[Request]) -> list[Any]:
    """Return each request's answer, from one pass per table. Fits in lockstep share the pass."""
    fit = getattr(_this_thread, "fit", None)
    if fit is not None:
        return list(fit.ask(requests))
    answers = {
        table: iter(table.one_pass([job for asked, job in requests if asked is table]))
        for table in dict.fromkeys(table for table, _ in requests)
    }
    return [next(answers[table]) for table, _ in requests]


@dataclass(frozen=True)
class Lockstep:
    """Runs `count` tasks at a time. A task may itself run tasks in lockstep."""

    count: int

    def map(self, task: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
        items = iter(items)
        while fits := [_Fit(self, task, item) for item in islice(items, self.count)]:
            while waiting := [fit for fit in fits if fit.requests]:
                try:
                    answers = iter(answers_to([r for fit in waiting for r in fit.requests]))
                except Exception as error:
                    for fit in waiting:
                        fit.resume(error)
                else:
                    for fit in waiting:
                        fit.resume([next(answers) for _ in fit.requests])
            yield from (fit.outcome.result() for fit in fits)


class _Fit:
    """A task on its own thread, paused until its `requests` are answered or else finished."""

    def __init__(self, lockstep: Lockstep, task: Callable[[Any], Any], item: Any) -> None:
        self.lockstep = lockstep
        self.outcome: Future[Any] = Future()
        self._asked: SimpleQueue[list[Request]] = SimpleQueue()
        self._answered: SimpleQueue[list[Any] | Exception] = SimpleQueue()
        threading.Thread(target=self._run, args=(task, item), daemon=True).start()
        self.requests = self._asked.get()

    def resume(self, answers: list[Any] | Exception) -> None:
        """Give the task its answers, and wait until it asks again or finishes."""
        self._answered.put(answers)
        self.requests = self._asked.get()

    def ask(self, requests: list[Request]) -> list[Any]:
        """Pause the task, from its own thread, until `resume` brings the answers."""
        self._asked.put(requests)
        answers = self._answered.get()
        if isinstance(answers, Exception):
            raise answers
        return answers

    def _run(self, task: Callable[[Any], Any], item: Any) -> None:
        _this_thread.fit = self
        try:
            self.outcome.set_result(task(item))
        except BaseException as error:
            self.outcome.set_exception(error)
        self._asked.put([])


def side_by_side(task: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
    """Map the task over the items. In a fit that runs in lockstep, they share their passes too."""
    fit = getattr(_this_thread, "fit", None)
    return map(task, items) if fit is None else fit.lockstep.map(task, items)
