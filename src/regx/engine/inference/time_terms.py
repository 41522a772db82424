"""The terms that hold time fixed: a level, the calendar's cycles, and each unit's own drift.

They are made from the columns alone, whatever the model that predicts has learned.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.basis import Basis
from regx.engine.terms.levels import MANY_LEVELS
from regx.engine.terms.term import Learned, Term, TrainingRows, Variable

# The level has a knot for every few rows, up to the most.
ROWS_PER_KNOT = 3
MOST_KNOTS = 200
# A cycle's smooth part has its first few waves, and its rough part those up to the most.
SMOOTH_WAVES = 2
MOST_WAVES = 24
# A cycle with up to this many places has an effect for each.
FEW_PLACES = 62
# The units of a small panel share this many shapes.
UNIT_SHAPES = 600
# In a large panel each has only a line, with no penalty, if it has so many rows.
ROWS_PER_UNIT_LINE = 10
# With no penalty, a level or a cycle has at most so many shapes, and so many times for each.
MOST_PLAIN_SHAPES = 6
TIMES_PER_PLAIN_SHAPE = 12


class ShapeSet(NamedTuple):
    """Shapes by knots, whose weights have one prior variance, or else no penalty."""

    shapes: Matrix
    is_shrunk: bool = True


class TimeTerm(Term):
    """Some shapes along a time or a cycle, each of which is straight between the knots.

    A basis column is a knot, so a row has just two entries, however many the shapes. With a `unit`,
    each level of that category has its own weights. Such a term is only a control variable, so it
    names no `columns`.
    """

    is_table = True

    def __init__(
        self,
        variables: Sequence[Variable],
        column: int,
        knots: Vector,
        sets: Sequence[ShapeSet],
        unit: int | None = None,
        *,
        has_spikes: bool = False,
    ) -> None:
        super().__init__(variables, [column] if unit is None else [])
        self.has_spikes = has_spikes
        variable = variables[column]
        self._axis = Axis(
            Measure(column), len(knots) + 1 + len(variable.special), knots, extends=variable.is_time
        )
        self.unit = unit
        self.is_of_time = variable.is_time
        self._copies = 1 if unit is None else len(variables[unit].levels or ())
        # A cycle is missing just where its date is, so it needs no flag of its own.
        flags = len(variable.gap_names) if variable.is_time and unit is None else 0
        self._gaps = slice(len(knots), len(knots) + flags)
        # A row at the last place still has a second entry, in a spare column.
        self._places = self._axis.size + 1
        padding = (0, 0), (0, self._places - len(knots))
        sets = [of._replace(shapes=np.pad(of.shapes, padding)) for of in sets if len(of.shapes)]
        sets.append(ShapeSet(np.eye(self._places)[self._gaps], is_shrunk=False))
        self._shapes = np.vstack([of.shapes for of in sets])
        sizes = [len(of.shapes) for of in sets]
        self._parts = np.repeat(np.arange(len(sets)), sizes)
        self._is_shrunk = np.repeat([of.is_shrunk for of in sets], sizes)
        self._first_flag = len(self._shapes) - flags

    @property
    def name(self) -> str:
        name = self._axis.measure.name(self.variables)
        return name if self.unit is None else f"{self.variables[self.unit].name}*{name}"

    @property
    def width(self) -> int:
        return self._copies * self._places

    def feature_names(self) -> list[str]:
        count = self._copies * len(self._shapes)
        return [self.name, *(f"{self.name} ({k})" for k in range(1, count))]

    def is_smooth(self, position: int) -> bool:
        return bool(self._is_shrunk[position % len(self._shapes)])

    def is_indicator(self, position: int) -> bool:
        return self.unit is None and position >= self._first_flag

    def gap_shares(self, means: Vector) -> Vector:
        return means[self._gaps]

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        places, shares = self._axis.locate(x)
        if self.unit is not None:
            places = places + self._places * x[:, self.unit].astype(np.int32)
        yield places, 1 - shares
        yield places + 1, shares

    def learn(self, training: TrainingRows, means: Vector) -> Learned:
        by_unit = scipy.sparse.eye_array(self._copies)
        weights = scipy.sparse.kron(by_unit, scipy.sparse.csr_array(self._shapes), format="csr")
        count = weights.shape[0]
        return Learned(
            positions=np.arange(count),
            scales=np.full(count, np.nan),
            parts=np.tile(self._parts, self._copies),
            sizes=np.diff(weights.indptr),
            columns=weights.indices,
            weights=weights.data,
        )

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> NoReturn:
        raise TypeError("these terms are never saved")

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> NoReturn:
        raise TypeError("these terms are never saved")


class UnitLines(TimeTerm):
    """A line in time for each of many units. They are absorbed, as the units' levels are."""

    has_levels = True


class TimeTerms:
    """Makes the terms of a table's time and cycles, from a sample `x` of its rows."""

    def __init__(self, variables: Sequence[Variable], x: Matrix) -> None:
        self._variables = variables
        self._x = x
        values = {
            j: np.unique(x[~np.isnan(x[:, j]), j])
            for j, variable in enumerate(variables)
            if variable.levels is None and (variable.is_time or variable.cycle)
        }
        # The distinct values of each column that gets a term.
        self._values = {j: distinct for j, distinct in values.items() if len(distinct) > 2}

    def flexible(self, spiky: Collection[int]) -> list[Term]:
        """Return terms with as many shapes as the rows allow, nearly all of them shrunk.

        The `spiky` cycles have an effect for each place, however many, as fixed holidays need.
        """
        return [
            self._cycle(j, has_spikes=j in spiky) if self._variables[j].cycle else self._level(j)
            for j in self._values
        ]

    def plain(self) -> list[Term]:
        """Return terms with a few smooth shapes, which can be fitted with no penalty."""
        terms: list[Term] = []
        for j, values in self._values.items():
            if cycle := self._variables[j].cycle:
                knots = _spaced(values, MOST_KNOTS)
                count = min(MOST_PLAIN_SHAPES, len(knots) - 1)
                shapes = _waves(knots / cycle.length, count)[:count]
            else:
                knots = _spaced(values, 4 * MOST_PLAIN_SHAPES)
                count = min(MOST_PLAIN_SHAPES, len(values) // TIMES_PER_PLAIN_SHAPE)
                shapes = np.vstack(_drifts(knots, count))
            terms.append(TimeTerm(self._variables, j, knots, [ShapeSet(shapes, is_shrunk=False)]))
        return terms

    def against_first(self, j: int) -> Term:
        """Return a weekday's or a month's levels but the first, since all would be collinear."""
        codes = np.arange(len(self._variables[j].levels or ()), dtype=np.float64)
        later = np.unique(self._x[:, j]).astype(int)[1:]
        shapes = np.eye(len(codes))[later if len(later) else [0]]
        return TimeTerm(self._variables, j, codes, [ShapeSet(shapes, is_shrunk=False)])

    def of_units(self, units: Collection[int], rows: float, *, can_absorb: bool) -> list[Term]:
        """Return a drift for each level of the categories `units`, as far as so many rows allow."""
        time = next((j for j in self._values if self._variables[j].is_time), None)
        if time is None:
            return []
        times = self._values[time]
        terms: list[Term] = []
        for unit in units:
            size = len(self._variables[unit].levels or ())
            if size <= MANY_LEVELS:
                room = min(UNIT_SHAPES // (size * len(units)), MOST_KNOTS)
                count = int(min(room, rows / size / ROWS_PER_KNOT))
                knots = _spaced(times, count + 2)
                sets = list(map(ShapeSet, _drifts(knots, count)))
                terms.append(TimeTerm(self._variables, time, knots, sets, unit))
            elif can_absorb and rows >= ROWS_PER_UNIT_LINE * size:
                knots = times[[0, -1]]
                line, _ = _drifts(knots, 0)
                sets = [ShapeSet(line, is_shrunk=False)]
                terms.append(UnitLines(self._variables, time, knots, sets, unit))
        return terms

    def _level(self, j: int) -> Term:
        """Return a line, a random walk, and a shock at each knot that is gone by the next."""
        knots = _spaced(self._values[j], min(MOST_KNOTS, len(self._x) // ROWS_PER_KNOT))
        line, _ = _drifts(knots, 0)
        steps = np.triu(np.ones((len(knots) - 1, len(knots))), 1)
        walk = steps * np.sqrt(np.diff(knots))[:, None]
        sets = [ShapeSet(line, is_shrunk=False), ShapeSet(walk), ShapeSet(np.eye(len(knots)))]
        return TimeTerm(self._variables, j, knots, sets)

    def _cycle(self, j: int, *, has_spikes: bool) -> Term:
        cycle = self._variables[j].cycle
        assert cycle is not None
        knots = _spaced(self._values[j], cycle.length if has_spikes else MOST_KNOTS)
        waves = _waves(knots / cycle.length, min(MOST_WAVES, len(knots) // 2))
        sets = list(map(ShapeSet, np.split(waves, [2 * SMOOTH_WAVES])))
        if has_spikes or len(knots) <= FEW_PLACES:
            sets.append(ShapeSet(np.eye(len(knots))))
        return TimeTerm(self._variables, j, knots, sets, has_spikes=has_spikes)


def with_time_terms(basis: Basis, terms: Sequence[Term]) -> Basis:
    """Return the basis with these terms in place of their columns' main effects, or at its end."""
    variables = basis.variables
    tables = [term for term in basis.terms[: len(variables)] if term.is_table]
    tables += (term for term in terms if term.columns)
    of_units = [term for term in terms if not term.columns]
    absorbs = basis.compressed or any(term.has_levels for term in of_units)
    main_effects = Basis(variables, tables=tables, compressed=absorbs)
    return main_effects.with_terms([*basis.terms[len(variables) :], *of_units])


def _spaced(values: Vector, most: int) -> Vector:
    """Return up to `most` of some rising values, evenly spaced in rank, with the first and last."""
    ranks = np.linspace(0, len(values) - 1, max(most, 2)).round().astype(int)
    return np.asarray(values[np.unique(ranks)])


def _drifts(knots: Vector, bends: int) -> tuple[Matrix, Matrix]:
    """Return a line, and the first few principal components of a random walk about it."""
    elapsed = (knots - knots[0]) / (knots[-1] - knots[0])
    orders = np.arange(2, bends + 2)[:, None]
    return elapsed[None] - 0.5, np.cos(np.pi * orders * elapsed) / orders


def _waves(turns: Vector, count: int) -> Matrix:
    """Return a cosine and a sine for each frequency up to `count`, as a walk round a circle has."""
    frequencies = np.arange(1, count + 1)[:, None]
    angles = 2 * np.pi * frequencies * turns
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1) / frequencies[:, None]
    return np.asarray(waves.reshape(-1, len(turns)))
