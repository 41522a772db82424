"""Tasks that run in lockstep share their passes, and each gets its own answers."""

import pytest

from regx.engine.rows.lockstep import Lockstep, Request, answers_to, side_by_side


class Doubler:
    def __init__(self):
        self.passes = []

    def one_pass(self, jobs):
        self.passes.append(list(jobs))
        if None in jobs:
            raise OSError("the table has gone")
        return [2 * job for job in jobs]

    def doubled(self, value, times=1):
        for _ in range(times):
            (value,) = answers_to([Request(self, value)])
        return value


def test_the_passes_are_those_of_the_longest_task():
    table = Doubler()
    assert list(Lockstep(9).map(lambda n: table.doubled(1, n), [2, 0, 3])) == [4, 1, 8]
    assert table.passes == [[1, 1], [2, 2], [4]]


def test_tasks_within_tasks_share_the_same_passes_up_to_the_count():
    table = Doubler()
    sums = Lockstep(2).map(lambda n: sum(side_by_side(table.doubled, [n, 10 * n])), [1, 2, 3])
    assert list(sums) == [22, 44, 66]
    assert table.passes == [[1, 10, 2, 20], [3, 30]]


def test_a_pass_that_fails_ends_every_task_with_its_error():
    with pytest.raises(OSError, match="has gone"):
        list(Lockstep(2).map(Doubler().doubled, [1, None]))
