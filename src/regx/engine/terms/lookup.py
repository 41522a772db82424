"""A term of the additive model: a table of values, with an axis for each column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.grid import Grid
from regx.engine.terms.term import Learned, Term, TrainingRows, Variable

# A curve is straight through a knot that lies off the line by under this share of its values.
STRAIGHT = 1e-11


class Lookup(Term):
    """A curve, a category's effects, or an interaction, as a weighted sum of some fixed tables.

    Each table is a basis column and a feature. A loaded term has one table, with a weight of 1.
    """

    kinds: ClassVar[tuple[str, ...]] = ("curve", "pair", "table")
    is_table = True

    def __init__(
        self,
        variables: Sequence[Variable],
        axes: Sequence[Axis],
        tables: Matrix,
        shares: Vector | None = None,
    ) -> None:
        """`tables` has a row of cells for each. `shares` are those of the training rows by cell."""
        super().__init__(variables, [j for axis in axes for j in axis.measure.columns])
        self.axes = tuple(axes)
        self.shape = tuple(axis.size for axis in axes)
        self.tables = tables
        self.shares = np.zeros(tables.shape[1]) if shares is None else shares

    @property
    def name(self) -> str:
        measures = [axis.measure for axis in self.axes]
        names = [measure.name(self.variables) for measure in measures]
        if len(names) == 1:
            return names[0]
        pairs = zip(measures, names, strict=True)
        return "*".join(name if measure.other is None else f"({name})" for measure, name in pairs)

    @property
    def width(self) -> int:
        return len(self.tables)

    @property
    def is_category(self) -> bool:
        """Whether it is the main effect of a category."""
        return len(self.axes) == 1 and self.axes[0].knots is None

    def feature_names(self) -> list[str]:
        return [self.name, *(f"{self.name} ({k})" for k in range(1, self.width))]

    def entries(self, x: Matrix) -> Iterator[tuple[int, Vector]]:
        if not self.tables.any():
            yield from enumerate(np.zeros((self.width, len(x))))
            return
        yield from enumerate(self._read(self.tables, x))

    def _read(self, tables: Matrix, x: Matrix) -> Matrix:
        """Return each table's value at each row."""
        return Grid.of(self.axes, x).read(tables)

    def evaluate(self, x: Matrix, coefficients: Vector) -> Vector:
        if self.width > 1:
            table = coefficients @ self.tables[: len(coefficients)]
            return np.asarray(self._read(table[None], x)[0])
        if len(self.axes) > 1 or self.axes[0].knots is None:
            return super().evaluate(x, coefficients)
        # A saved curve needs no grid, whose making is most of the cost for a single row.
        places, shares = self.axes[0].locate(x)
        heights = self.tables[0]
        next_heights = heights.take(places + 1, mode="clip")
        on_curve = (1 - shares) * heights[places] + shares * next_heights
        return np.asarray(coefficients[0] * on_curve)

    def learn(self, training: TrainingRows, means: Vector) -> Learned:
        """Return each table as a feature, which meets the penalty in the scale that it has."""
        numbers = np.arange(self.width)
        ones = np.ones(self.width)
        return Learned(numbers, ones, np.zeros_like(numbers), np.ones_like(numbers), numbers, ones)

    def slope(self, table: Vector) -> float:
        """Return a curve's slope if it is straight over the usual values, or else NaN."""
        (axis, *further) = self.axes
        if further or axis.knots is None:
            return np.nan
        is_usual = (axis.usual[0] <= axis.knots) & (axis.knots <= axis.usual[1])
        knots = axis.knots[is_usual]
        values = table[: len(is_usual)][is_usual]
        if _corners(knots, values)[1:-1].any():
            return np.nan
        return float((values[-1] - values[0]) / (knots[-1] - knots[0] or 1.0))

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        table = slopes @ self.tables
        if self.is_category:
            return [self._saved_levels(table)]
        if len(self.axes) == 1:
            return [self._saved_curve(table)]
        entries, places = zip(*map(self._saved_axis, range(len(self.axes))), strict=True)
        values = np.pad(table.reshape(self.shape), (0, 1))[np.ix_(*places)]
        return [
            {"kind": "pair" if len(entries) == 2 else "table", "axes": entries, "values": values}
        ]

    def _saved_levels(self, table: Vector) -> dict[str, Any]:
        variable = self.variables[self.columns[0]]
        levels = variable.levels or ()
        unlisted = table[levels.index(None)] if None in levels else 0.0
        effects = [
            {"levels": [level], "coefficient": value}
            for level, value, share in zip(levels, table, self.shares, strict=True)
            if level is not None and (share > 0 or value != unlisted)
        ]
        entry = {"kind": "levels", "categories": [variable.name]}
        return entry | {"effects": effects, "coefficient": unlisted}

    def _saved_curve(self, table: Vector) -> dict[str, Any]:
        """Return a curve's entry, without the knots at which it does not bend."""
        (axis,) = self.axes
        assert axis.knots is not None, "a category is saved as its levels"
        knots = axis.knots
        values, (missing, *special) = np.split(table, [len(knots)])
        beyond = {"slopes": np.zeros(2)} if axis.measure.other is None else {}
        if axis.extends:
            beyond = {"slopes": (np.diff(values) / np.diff(knots))[[0, -1]]}
            knots = knots[1:-1]
            values = values[1:-1]
        kept = _corners(knots, values)
        entry = {"kind": "curve", **axis.measure.saved(self.variables)}
        entry |= {"knots": knots[kept], "values": values[kept], **beyond, "missing": missing}
        if special:
            entry["special"] = special
        return entry | {"straight": not np.isnan(self.slope(table))}

    def _saved_axis(self, position: int) -> tuple[dict[str, Any], Index]:
        """Return an axis's entry, and the places whose values are saved; -1 saves a zero."""
        axis = self.axes[position]
        entry = axis.measure.saved(self.variables)
        if axis.knots is not None:
            return entry | {"knots": axis.knots}, np.arange(axis.size)
        levels = self.variables[axis.measure.column].levels or ()
        by_cell = np.vstack([self.shares, self.tables]).reshape(-1, *self.shape)
        by_level = np.moveaxis(by_cell, 1 + position, 0)
        seen = [k for k, level in enumerate(levels) if level is not None and by_level[k].any()]
        return entry | {"levels": [levels[k] for k in seen]}, np.array([*seen, -1])

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        loaded = _loaded_curve if entry["kind"] == "curve" else _loaded_table
        axes, table = loaded(entry, variables)
        return cls(variables, axes, table.reshape(1, -1)), np.ones(1)


def _corners(knots: Vector, values: Vector) -> Mask:
    """Mark a curve's two ends, and the knots that lie off the line between their neighbours."""
    along = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
    off_line = values[1:-1] - values[:-2] - along * (values[2:] - values[:-2])
    is_corner = np.ones(len(knots), dtype=bool)
    is_corner[1:-1] = np.abs(off_line) > STRAIGHT * np.abs(values).max()
    return is_corner


def loaded_numbers(saved: Any, shape: Sequence[int]) -> Vector:
    """Return nested lists as an array. Raises ValueError unless they are finite, in this shape."""
    numbers = np.array(saved)
    if numbers.dtype.kind not in "if" or not np.isfinite(numbers).all():
        raise ValueError(saved)
    if numbers.shape != tuple(shape):
        raise ValueError(numbers.shape)
    return numbers.astype(float)


def _loaded_knots(entry: Mapping[str, Any]) -> Vector:
    knots = loaded_numbers(entry["knots"], [len(entry["knots"])])
    if not len(knots) or not np.all(np.diff(knots) > 0):
        raise ValueError(knots)
    return knots


def _loaded_measure(entry: Mapping[str, Any], variables: Sequence[Variable]) -> Measure:
    """Return what a curve or an axis reads, if its keys describe just one thing."""
    keys = entry.keys() & {"levels", "over", "minus", "times"}
    if keys not in (set(), {"levels"}, {"over"}, {"minus", "times"}):
        raise ValueError(keys)
    loaded_numbers(entry.get("times", 0.0), [])
    return Measure.load(entry, variables)


def _loaded_curve(
    entry: Mapping[str, Any], variables: Sequence[Variable]
) -> tuple[list[Axis], Vector]:
    measure = _loaded_measure(entry, variables)
    knots = _loaded_knots(entry)
    values = loaded_numbers(entry["values"], [len(knots)])
    below, above = loaded_numbers(entry.get("slopes", (0.0, 0.0)), [2])
    extends = bool(below or above)
    if extends:
        reach = knots[-1] - knots[0] or 1.0
        knots = np.array([knots[0] - reach, *knots, knots[-1] + reach])
        values = np.array([values[0] - below * reach, *values, values[-1] + above * reach])
    axis = Axis(measure, len(knots) + measure.gap_kinds(variables), knots, extends)
    table = [*values, entry["missing"], *entry.get("special", ())]
    return [axis], loaded_numbers(table, [axis.size])


def _loaded_table(
    entry: Mapping[str, Any], variables: Sequence[Variable]
) -> tuple[list[Axis], Matrix]:
    """Return an interaction's axes and values, with a place for each level that a row may have."""
    sizes = [len(side["levels" if "levels" in side else "knots"]) + 1 for side in entry["axes"]]
    if len(sizes) not in ((2,) if entry["kind"] == "pair" else (3, 4)):
        raise ValueError(sizes)
    table = loaded_numbers(entry["values"], sizes)
    axes = []
    for position, side in enumerate(entry["axes"]):
        measure = _loaded_measure(side, variables)
        if "levels" not in side:
            axes.append(Axis(measure, sizes[position], _loaded_knots(side)))
            continue
        saved = {level: k for k, level in enumerate(side["levels"])}
        levels = variables[measure.column].levels or ()
        if len(saved) < len(side["levels"]) or not saved.keys() <= set(levels):
            raise LookupError(side["levels"])
        axes.append(Axis(measure, len(levels)))
        table = table.take([saved.get(level, -1) for level in levels], axis=position)
    return axes, table
