"""Designs in which each component of a curve is a feature, for fits with their own penalties."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.evidence.columns import Number
from regx.engine.evidence.learned import Learned
from regx.engine.evidence.losses import HeldRows
from regx.engine.evidence.part import Role
from regx.engine.evidence.rules import TermRules
from regx.engine.fitter import Design
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import Learned as LearnedFeatures
from regx.engine.terms.term import TrainingRows, Variable

# The parts of a curve, which a penalty may treat apart.
LINE, BEND, GAPS = range(3)


class Components(Lookup):
    """A lookup table whose features each belong to its line, its bends or its gaps."""

    def __init__(
        self, variables: Sequence[Variable], axes: Sequence[Axis], tables: Matrix, parts: Index
    ) -> None:
        super().__init__(variables, axes, tables)
        self._parts = parts

    def is_smooth(self, position: int) -> bool:
        return bool(self._parts[position] == BEND)

    def is_indicator(self, position: int) -> bool:
        return bool(self._parts[position] == GAPS)

    def gap_shares(self, means: Vector) -> Vector:
        return np.asarray(means[self._parts == GAPS])

    def learn(self, training: TrainingRows, means: Vector) -> LearnedFeatures:
        return super().learn(training, means)._replace(parts=self._parts)


def fixed_curves(
    lines: Design,
    block: Block,
    *,
    bends: int,
    free_bends: int = 0,
    clipped: bool = True,
    learned: Learned | None = None,
) -> Design:
    """Return the design with a curve for each number, and any `learned` model's interactions."""
    variables = lines.basis.variables
    rows = HeldRows(lines.family, block)
    terms: list[Lookup] = []
    for j, variable in enumerate(variables):
        if variable.levels is not None:
            continue
        number = Number(Measure(j), variables, rows, TermRules())
        first = {part.role: part.dense_tables for part in number.first_parts()}
        line = first.get(Role.LINE, np.zeros((1, number.main.size)))
        line = first.get(Role.CLIPPED_LINE, line) if clipped else line
        of_bends = [part.dense_tables for part in number.further_parts() if part.role is Role.BEND]
        curved = np.vstack([line[:0], *of_bends])[:bends]
        gaps = np.eye(number.main.size)[number.main.size - 1 - len(variable.special) :][
            : len(variable.gap_names)
        ]
        parts = np.repeat([LINE, BEND, GAPS], [1, len(curved), len(gaps)])
        parts[1 : 1 + min(free_bends, len(curved))] = LINE
        terms.append(Components(variables, [number.main], np.vstack([line, curved, gaps]), parts))
    for part in learned.parts if learned else ():
        if part.role is Role.INTERACTION:
            terms.append(
                Components(variables, part.axes, part.dense_tables, np.full(part.width, BEND))
            )
    basis = Basis(variables, tables=terms)
    constraints = Constraints.none(basis)
    for group in lines.constraints.joined_terms():
        constraints.join(group)
    return replace(lines, basis=basis, standardise=True, constraints=constraints)
