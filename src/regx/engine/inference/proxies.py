"""What the other columns say of a value that is missing.

Where a column has a gap, the columns that go with it stand in for it, and would take up its effect.
A proxy is its value as predicted from them, on those rows alone. Given a coefficient, it
takes that effect back.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import scipy.sparse
from scipy.special import chdtrc

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.families.gaussian import Gaussian
from regx.engine.inference.contrasts import evenly_spaced
from regx.engine.parts import column_of
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.grid import Grid
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable

# A column gets a proxy if it has so many gaps and so many values. Those with most gaps come first.
FEWEST_ROWS = 20
MOST_PROXIES = 50
# It is predicted from curves of so many knots, and from categories of up to so many levels.
KNOTS = 5
MOST_LEVELS = 50
# Its predictors are the columns associated with it at this p-value, the strongest first.
CHANCE = 0.01
MOST_PREDICTORS = 20
SAMPLED_ROWS = 10_000


def has_gap(variable: Variable, values: Vector) -> Mask:
    """Return which of a number's or a category's values are missing."""
    if variable.levels is None:
        return np.isnan(values)
    if "" not in variable.levels:
        return np.zeros(len(values), dtype=bool)
    return np.asarray(values == variable.levels.index(""))


class Proxy(Term):
    """A term that is a column's predicted value where that is missing, and zero elsewhere.

    It is only a control variable, so it names no `columns`, and is never reported or saved.
    """

    kind = "proxy"

    def __init__(
        self, variables: Sequence[Variable], column: int, axes: list[Axis], slopes: Vector
    ) -> None:
        """`slopes` has an entry for each knot or level of each axis, and then an intercept."""
        super().__init__(variables, [])
        self.column = column
        self._axes = axes
        self._slopes = slopes

    @property
    def name(self) -> str:
        return f"the gaps in {self.variables[self.column].name}"

    @property
    def width(self) -> int:
        return 1

    def entries(self, x: Matrix) -> Iterator[tuple[int, Vector]]:
        gaps = has_gap(self.variables[self.column], x[:, self.column])
        predicted = np.zeros(len(x))
        predicted[gaps] = _on_axes(self._axes, x[gaps]) @ self._slopes
        yield 0, predicted

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        return [Feature(0, np.ones(1))]

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> NoReturn:
        raise TypeError("a proxy is never saved")

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> NoReturn:
        raise TypeError("a proxy is never saved")


def find_proxies(variables: Sequence[Variable], sample: Block) -> list[Proxy]:
    """Return a proxy for each column that has missing values and is associated with others."""
    sample = sample.take(evenly_spaced(len(sample.y), SAMPLED_ROWS, variables))
    x = sample.x
    gaps = [has_gap(variable, x[:, j]) for j, variable in enumerate(variables)]
    counts = [int(is_gap.sum()) for is_gap in gaps]
    wanted = [j for j, count in enumerate(counts) if FEWEST_ROWS <= count <= len(x) - FEWEST_ROWS]
    if not wanted:
        return []
    held = HeldRows(Gaussian(), sample)
    axes = {
        j: column_of(Measure(j), variables, held, TermRules()).axis(KNOTS)
        for j, variable in enumerate(variables)
        if len(variable.levels or ()) <= MOST_LEVELS
    }
    locations = {j: axis.locate(x) for j, axis in axes.items()}
    codes = {j: places + (shares > 0.5) for j, (places, shares) in locations.items()}
    proxies = []
    for j in sorted(axes.keys() & wanted, key=lambda j: (-counts[j], j))[:MOST_PROXIES]:
        present = np.flatnonzero(~gaps[j])
        p_values = {k: _independence(codes[j][present], codes[k][present]) for k in axes if k != j}
        related = sorted((k for k in p_values if p_values[k] < CHANCE), key=lambda k: p_values[k])
        if not related:
            continue
        predictors = [axes[k] for k in related[:MOST_PREDICTORS]]
        rows = _on_axes(predictors, x)
        slopes = _ridge(rows[present], _as_numbers(axes[j], sample.take(present)))
        # Centring on the rows with gaps keeps the missing flag's effect that of an average one.
        slopes[-1] -= np.mean(rows[gaps[j]] @ slopes)
        proxies.append(Proxy(variables, j, predictors, slopes))
    return proxies


def _as_numbers(axis: Axis, rows: Block) -> Vector:
    """Return a column as a regression target: a clipped number, or each level's mean target."""
    values = axis.measure.of(rows.x)
    if axis.knots is not None:
        return np.clip(values, axis.knots[0], axis.knots[-1])
    levels = values.astype(np.int64)
    return np.bincount(levels, rows.y)[levels] / np.bincount(levels)[levels]


def _independence(first: Index, second: Index) -> float:
    """Return the p-value of Pearson's test that two columns of codes are independent."""
    size = second.max() + 1
    counts = np.bincount(first * size + second, minlength=(first.max() + 1) * size)
    counts = counts.reshape(-1, size)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, np.sum((counts - expected) ** 2 / expected))) if freedom else 1.0


def _on_axes(axes: Sequence[Axis], x: Matrix) -> Any:
    """Return a sparse design with a column for each knot or level of each axis, and then ones."""
    of_axes = [Grid.along(axis, x).as_matrix() for axis in axes]
    return scipy.sparse.hstack([*of_axes, np.ones((len(x), 1))], format="csr")


def _ridge(rows: Any, target: Vector) -> Vector:
    """Return the slopes of a ridge regression, at alpha 1, of the centred target on sparse rows."""
    gram = (rows.T @ rows).toarray() + np.eye(rows.shape[1])
    return np.linalg.solve(gram, rows.T @ (target - target.mean()))
