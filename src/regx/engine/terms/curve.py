"""A number's effect as a curve: straight between knots, and flat beyond them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.axis import Axis
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable

# A curve's parts. The penalty keeps or drops each separately, so a straight effect stays straight.
LINE, BEND, GAPS = range(3)


class Curve(Term):
    """A number's piecewise-linear effect: a line, a bend's components, and missing-value flags."""

    kind = "curve"
    is_table = True

    def __init__(self, variables: Sequence[Variable], axis: Axis) -> None:
        super().__init__(variables, [axis.column])
        self.variable = variables[axis.column]
        special = len(self.variable.special)
        self.axis = replace(axis, size=axis.size + special, special=special)
        self.axes = (self.axis,)
        self.knots = cast(Vector, axis.knots)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def width(self) -> int:
        return self.axis.size

    def feature_names(self) -> list[str]:
        bends = (f"{self.name} (curve {k + 1})" for k in range(self.width))
        return [self.name, *bends, *(f"{self.name} ({gap})" for gap in self.variable.gap_names)]

    def is_indicator(self, position: int) -> bool:
        return position > self.width

    def is_smooth(self, position: int) -> bool:
        return 0 < position <= self.width

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        return self.axis.entries(x)

    def gap_shares(self, means: Vector) -> Vector:
        return means[len(self.knots) :]

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        """Return the line, bends and flags, each centred. The line is in the column's units."""
        knots = self.knots
        ranks = cast(Vector, self.axis.ranks)
        count = len(knots)
        present = means[:count].sum()
        if present < 1e-12:
            return []
        shares = means[:count] / present
        on_gaps = np.zeros(self.width - count)
        inner = knots[(ranks >= 0) & (ranks <= 1)]
        line = knots if self.axis.is_trend else np.clip(knots, inner[0], inner[-1])
        # Far from zero, the mean is taken from the first knot, which keeps its digits.
        line = (line - inner[0]) - shares @ (line - inner[0])
        features = [Feature(0, np.append(line, on_gaps), scale=1.0, part=LINE)]
        if count > 2 and not self.axis.is_trend:
            bends = replace(self.axis, size=count).components(shares)[0].T
            for position, bend in enumerate(bends, 1):
                features.append(Feature(position, np.append(bend, on_gaps), scale=1.0, part=BEND))
        for tag in np.flatnonzero(self.gap_shares(means) > 1e-12).tolist():
            flag = (np.arange(self.width) == count + tag) - means[count + tag]
            features.append(Feature(self.width + 1 + tag, flag, scale=1.0, part=GAPS))
        return features

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        entry, indices = self.axis.saved(self.variables, means)
        effects = np.append(self.on_basis(slopes, training, means), 0.0)[indices]
        missing, *special = effects[len(self.knots) :]
        entry |= {"values": effects[: len(self.knots)], "missing": missing}
        if special:
            entry["special"] = special
        return [entry | {"straight": not slopes[1 : self.width + 1].any()}]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        axis, _ = Axis.load({key: entry[key] for key in ("column", "knots")}, variables)
        curve = cls(variables, axis)
        values = np.array([*entry["values"], entry["missing"], *entry.get("special", ())], float)
        return curve, values.reshape(curve.width)
