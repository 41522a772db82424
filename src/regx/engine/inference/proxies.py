"""What the other columns say of a value that is missing.

Where a column has a gap, the columns that go with it stand in for it, and would take up its effect.
A proxy is its value as predicted from them, on those rows alone. Given a coefficient of its own, it
takes that effect back.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import scipy.sparse
from scipy.special import chdtrc

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Axis
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable

# A column gets a proxy if it has so many gaps and so many values. Those with most gaps come first.
FEWEST_ROWS = 20
MOST_PROXIES = 50
# It is predicted from curves of so many knots, and from categories of up to so many levels.
KNOTS = 4
MOST_LEVELS = 50
# Those columns count that go with it this far beyond chance, the closest first.
CHANCE = 0.01
MOST_PREDICTORS = 20
SAMPLED_ROWS = 10_000


def has_gap(variable: Variable, values: Vector) -> Mask:
    """Which of a number's or a category's values are missing."""
    if variable.levels is None:
        return np.isnan(values)
    return np.asarray(values == (*variable.levels, "").index(""))


class Proxy(Term):
    """It only holds a column fixed, so it names no `columns`, and is in no effect and no model."""

    kind = "proxy"

    def __init__(
        self, variables: Sequence[Variable], column: int, axes: list[Axis], values: Vector
    ) -> None:
        """`values` has an entry for each place of each axis, and then a constant."""
        super().__init__(variables, [])
        self.column, self._axes, self._values = column, axes, values

    @property
    def name(self) -> str:
        return f"the gaps in {self.variables[self.column].name}"

    @property
    def width(self) -> int:
        return 1

    def entries(self, x: Matrix) -> Iterator[tuple[int, Vector]]:
        gaps = has_gap(self.variables[self.column], x[:, self.column])
        predicted = np.zeros(len(x))
        predicted[gaps] = _on_axes(self._axes, x[gaps]) @ self._values
        yield 0, predicted

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        return [Feature(0, [(0, 1.0)])]

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> NoReturn:
        raise TypeError("a proxy is never saved")

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> NoReturn:
        raise TypeError("a proxy is never saved")


def find_proxies(variables: Sequence[Variable], sample: Block) -> list[Proxy]:
    """One for each column that has gaps, and that other columns go with."""
    sample = sample.take(slice(None, None, -(-len(sample.y) // SAMPLED_ROWS)))
    x = sample.x
    gaps = {j: has_gap(variable, x[:, j]) for j, variable in enumerate(variables)}
    wanted = [j for j in gaps if FEWEST_ROWS <= gaps[j].sum() <= len(x) - FEWEST_ROWS]
    if not wanted:
        return []
    axes = {
        j: Axis.of(variable, j, x[:, j], KNOTS, far=False)
        for j, variable in enumerate(variables)
        if len(variable.levels or ()) <= MOST_LEVELS
    }
    places = {j: axis.nearest(x) for j, axis in axes.items()}
    proxies = []
    for j in sorted(axes.keys() & wanted, key=lambda j: (-gaps[j].sum(), j))[:MOST_PROXIES]:
        present = ~gaps[j]
        chances = {k: _independence(places[j][present], places[k][present]) for k in axes if k != j}
        closest = sorted((k for k in chances if chances[k] < CHANCE), key=chances.__getitem__)
        if predictors := [axes[k] for k in closest[:MOST_PREDICTORS]]:
            rows = _on_axes(predictors, x)
            values = _ridge(
                rows[present], _as_numbers(axes[j], sample.take(np.flatnonzero(present)))
            )
            # The gaps' own effect is then that of an average row with a gap.
            values[-1] -= np.mean(rows[gaps[j]] @ values)
            proxies.append(Proxy(variables, j, predictors, values))
    return proxies


def _as_numbers(axis: Axis, rows: Block) -> Vector:
    """A number without its extremes, or a level as its rows' mean target."""
    values = rows.x[:, axis.column]
    if axis.knots is not None:
        return np.clip(values, axis.knots[0], axis.knots[-1])
    levels = values.astype(np.int64)
    return np.bincount(levels, rows.y)[levels] / np.bincount(levels)[levels]


def _independence(first: Index, second: Index) -> float:
    """The p-value of Pearson's test on two columns of codes."""
    size = second.max() + 1
    counts = np.bincount(first * size + second, minlength=(first.max() + 1) * size)
    counts = counts.reshape(-1, size)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, np.sum((counts - expected) ** 2 / expected))) if freedom else 1.0


def _on_axes(axes: Sequence[Axis], x: Matrix) -> Any:
    """Sparse, with a column for each place of each axis, and then a column of ones."""
    starts = np.cumsum([0, *(axis.size for axis in axes)])
    entries = [
        (start + places, shares)
        for start, axis in zip(starts, axes, strict=False)
        for places, shares in axis.entries(x)
    ]
    entries.append((np.full(len(x), starts[-1]), np.ones(len(x))))
    columns, shares = (np.concatenate(part) for part in zip(*entries, strict=True))
    rows = np.tile(np.arange(len(x)), len(entries))
    return scipy.sparse.csr_array((shares, (rows, columns)), shape=(len(x), starts[-1] + 1))


def _ridge(rows: Any, target: Vector) -> Vector:
    gram = (rows.T @ rows).toarray() + np.eye(rows.shape[1])
    return np.linalg.solve(gram, rows.T @ (target - target.mean()))
