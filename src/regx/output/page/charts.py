"""Charts whose marks are SVG and whose labels are HTML.

The browser sets the labels, so they keep their size on a phone, and can be in any script. Places
are percentages of the frame.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from regx.output.colours import INK

# The characters of tick labels that fit along an axis on a phone.
ROOM = 26

Values = NDArray[np.float64]
Kind = Literal["line", "thin", "dashed", "dots", "cloud", "band"]


@dataclass(frozen=True)
class Axis:
    """It runs from `start` to `end`, which may be the lower."""

    title: str
    start: float
    end: float
    ticks: dict[float, str]

    def place(self, values: ArrayLike) -> Values:
        share = (np.asarray(values, dtype=np.float64) - self.start) / (self.end - self.start)
        return np.asarray((100 * share).clip(-400, 500).round(1))

    @property
    def labels(self) -> list[tuple[float, str]]:
        places = zip(self.place(list(self.ticks)).tolist(), self.ticks.values(), strict=True)
        return [(place, text) for place, text in places if 0 <= place <= 100]


def span(*values: ArrayLike) -> tuple[float, float]:
    """The ends of the finite values, with a margin."""
    flat = np.concatenate([np.ravel(np.asarray(own, dtype=np.float64)) for own in values])
    finite = flat[np.isfinite(flat)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = max(0.04 * (high - low), 1e-9 * abs(low)) if high > low else 0.1 * abs(low) or 1.0
    return low - margin, high + margin


def linear_axis(
    title: str,
    ends: tuple[float, float],
    label: Callable[[float], str],
    *,
    whole: bool = False,
    room: int = ROOM,
) -> Axis:
    """With as many round ticks as there is room for."""

    def choices() -> Iterable[list[float]]:
        for bins in (6, 4, 3, 2):
            locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole)
            yield [float(f"{tick:.12g}") for tick in locator.tick_values(*ends)]

    return Axis(title, *ends, _fitting(choices(), ends, label, room))


def ratio_axis(
    title: str, ends: tuple[float, float], label: Callable[[float], str], room: int = ROOM
) -> Axis:
    """For logarithms, with ticks at round ratios."""
    low, high = np.clip(ends, -700, 700)

    def choices() -> Iterable[list[float]]:
        if high - low < math.log(4):
            near_one = (MaxNLocator(bins, steps=[1, 2, 5, 10]) for bins in (6, 4, 3, 2))
            for ratios in (own.tick_values(math.exp(low), math.exp(high)) for own in near_one):
                yield [math.log(float(f"{ratio:.12g}")) for ratio in ratios if ratio > 0]
            return
        decades = range(math.floor(low / math.log(10)), math.ceil(high / math.log(10)) + 1)
        for multiples in ((1, 2, 5), (1, 3), (1,)):
            yield [math.log(k) + d * math.log(10) for d in decades for k in multiples]
        for step in (2, 3, 5, 10, 50):
            yield [d * math.log(10) for d in decades if d % step == 0]

    return Axis(title, *ends, _fitting(choices(), ends, label, room))


def _fitting(
    choices: Iterable[list[float]],
    ends: tuple[float, float],
    label: Callable[[float], str],
    room: int,
) -> dict[float, str]:
    """The first choice of ticks whose labels differ and have room, or else the last."""
    ticks: dict[float, str] = {}
    for choice in choices:
        ticks = {at: label(at) for at in choice if min(ends) <= at <= max(ends)} or ticks
        needed = len(ticks) * max(map(len, ticks.values()), default=0)
        if len(set(ticks.values())) == len(ticks) <= 6 and needed <= room:
            break
    return ticks


class Mark(NamedTuple):
    """One SVG path. Those with a name are in the legend."""

    kind: Kind
    path: str
    colour: str
    name: str


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, name: str = "", kind: Kind = "line"
    ) -> None:
        points = self._points(x, y)
        self.marks.append(Mark(kind, "M" + " ".join(points) + "h0" if points else "", colour, name))

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str, name: str = "", kind: Kind = "dots"
    ) -> None:
        path = "".join(f"M{point}h0" for point in self._points(x, y))
        self.marks.append(Mark(kind, path, colour, name))

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        points = self._points(x, low) + self._points(x, high)[::-1]
        self.marks.append(Mark("band", f"M{' '.join(points)}z" if points else "", colour, ""))

    def whiskers(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        ends = zip(self._points(x, low), self._points(x, high), strict=False)
        self.marks.append(Mark("thin", "".join(f"M{a} {b}" for a, b in ends), colour, ""))

    def across(self, y: float, name: str = "") -> None:
        self.line([self.x.start, self.x.end], [y, y], INK, name, "dashed" if name else "thin")

    def upright(self, x: float, name: str) -> None:
        self.line([x, x], [self.y.start, self.y.end], INK, name, "dashed")

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        places = np.column_stack([self.x.place(x), 100 - self.y.place(y)])
        return [f"{a:g},{b:.4g}" for a, b in places[np.isfinite(places).all(axis=1)].tolist()]


class Bar(NamedTuple):
    """A bar from `low` to `high` or, with a `point`, an interval round it."""

    label: str
    text: str
    colour: str
    low: float
    high: float
    point: float | None = None
    # In brackets after the label.
    size: str = ""


@dataclass(frozen=True)
class BarChart:
    """A row for each bar, with an upright rule at one value."""

    axis: Axis
    bars: Sequence[Bar]
    rule: float = 0.0

    def runs_on(self, bar: Bar) -> tuple[bool, bool]:
        """Whether the bar goes past the left edge, and whether past the right."""
        if bar.point is None:
            return False, False
        return bar.low < self.axis.start, bar.high > self.axis.end
