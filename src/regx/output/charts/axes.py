"""Axes: where a value falls along one, and which values get a tick."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from regx.phrases import short

Values = NDArray[np.float64]
# Takes an axis's limits and the most ticks wanted, and gives sets of ticks, densest first.
TickRule = Callable[[float, float, int], Iterable[list[float]]]

# Beyond this, an exponential would overflow.
LARGEST_LOG = 700.0


def round_numbers(low: float, high: float, most: int, whole: bool = False) -> Iterator[list[float]]:
    """Yield ever sparser sets of ticks, in steps of 1, 2 or 5 times a power of ten."""
    for steps in range(most, 1, -1):
        locator = MaxNLocator(steps, steps=[1, 2, 5, 10], integer=whole)
        yield [float(f"{tick:.12g}") for tick in locator.tick_values(low, high)]


whole_numbers: TickRule = partial(round_numbers, whole=True)


def round_ratios(low: float, high: float, most: int) -> Iterator[list[float]]:
    """Yield ever sparser sets of ticks for a natural-log axis, at the logs of round numbers."""
    low, high = np.clip([low, high], -LARGEST_LOG, LARGEST_LOG)
    if high - low < math.log(4):
        for ratios in round_numbers(math.exp(low), math.exp(high), most):
            yield [math.log(ratio) for ratio in ratios if ratio > 0]
        return
    ten = math.log(10)
    decades = range(math.floor(low / ten), math.ceil(high / ten) + 1)
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        yield [math.log(multiple) + decade * ten for decade in decades for multiple in multiples]
    for step in (2, 3, 5, 10, 50):
        yield [decade * ten for decade in decades if decade % step == 0]


def plain_label(value: float) -> str:
    return short(value, 6)


@dataclass(frozen=True)
class Axis:
    title: str = ""
    # Writes a tick's value.
    label: Callable[[float], str] = plain_label
    ticks: TickRule = round_numbers
    # The limits, as (start, end); a reversed axis has start > end. None fits them to the marks.
    ends: tuple[float, float] | None = None


def named_axis(
    title: str, names: Mapping[float, str], ends: tuple[float, float] | None = None
) -> Axis:
    """An axis with ticks at these values and no other, such as levels: at all, if they fit."""
    choices = [list(names)[::step] for step in range(1, len(names) + 1)]
    return Axis(title, names.__getitem__, lambda low, high, most: choices, ends)


def span(*arrays: ArrayLike) -> tuple[float, float]:
    """Return axis limits that enclose all the finite values, with a small margin on each side."""
    values = np.concatenate([np.empty(0), *map(np.ravel, arrays)])
    finite = values[np.isfinite(values)]
    if not len(finite):
        return -1.0, 1.0
    low = float(finite.min())
    high = float(finite.max())
    if high == low:
        margin = 0.1 * abs(low) or 1.0
        return low - margin, high + margin
    margin = max(0.04 * (high - low), 1e-9 * abs(low))
    return low - margin, high + margin


class Tick(NamedTuple):
    # The position, from 0 at the axis's start to 1 at its end.
    place: float
    text: str


@dataclass(frozen=True)
class Scale:
    """An axis with definite limits, which maps data values to fractions of its length."""

    axis: Axis
    start: float
    end: float

    @classmethod
    def of(cls, axis: Axis, *values: ArrayLike) -> "Scale":
        """Fix the axis's limits: its `ends` if it has them, or else a span round the values."""
        return cls(axis, *(axis.ends or span(*values)))

    def place(self, values: ArrayLike) -> Values:
        """Return where each value falls along the axis, from 0 at its start to 1 at its end.

        Distant and infinite values are clipped to a few axis lengths outside it.
        """
        places = (np.asarray(values, dtype=np.float64) - self.start) / (self.end - self.start)
        return np.asarray(places.clip(-4, 5))

    def ticks(self, most: int, characters: float = math.inf) -> list[Tick]:
        """Choose the densest ticks, up to `most`, whose labels differ and do not touch.

        `characters` is the axis's length. If no set is legible, return the densest one's ends.
        """
        low, high = sorted((self.start, self.end))
        inside = (
            [v for v in ticks if low <= v <= high] for ticks in self.axis.ticks(low, high, most)
        )
        choices = [
            list(map(Tick, self.place(values).tolist(), map(self.axis.label, values)))
            for values in inside
        ]
        legible = [ticks for ticks in choices if len(ticks) > 1 and _are_legible(ticks, characters)]
        if legible:
            return next((ticks for ticks in legible if len(ticks) <= most), legible[-1])
        densest = max(choices, key=len, default=[])
        return densest[:: max(len(densest) - 1, 1)]


def _are_legible(ticks: list[Tick], characters: float) -> bool:
    return len({tick.text for tick in ticks}) == len(ticks) and all(
        abs(after.place - before.place) * characters >= len(before.text + after.text) / 2 + 1
        for before, after in pairwise(ticks)
    )
