"""Scoring each row by the model for its kind of unit: one that training had, or a new one."""

from dataclasses import dataclass

import numpy as np

from regx.model.scoring import Scorer
from regx.model.tally import Tally
from regx.result import ResultTable, stack
from regx.table.table import DecodedPart, Part


@dataclass(frozen=True)
class Scorers:
    """A saved model's scorer, and that of its `known_units` if the table names its rows' units."""

    usual: Scorer
    known: Scorer | None = None

    def __call__(self, part: Part | DecodedPart) -> tuple[ResultTable, list[Tally]]:
        """Return one row out for each row of the part, and the tally of each scorer's rows."""
        rows = self.usual.new.encode(part)
        units = self.usual.model.known_units
        if self.known is None or units is None:
            scored, tally = self.usual.score(rows)
            return scored, [tally]
        labelled = self.known.new.encode(part)
        label = labelled.features[units.column]
        (levels,) = (v.levels or () for v in units.model.recipe.variables if v.name == units.column)
        is_new = ~np.array([bool(level) for level in levels])[label.values.astype(np.int64)]
        label = label._replace(flags={"unseen level": is_new})
        rows = rows._replace(features=rows.features | {units.column: label})

        of_new, new_tally = self.usual.score(rows.take(is_new))
        of_known, known_tally = self.known.score(labelled.take(~is_new))
        # The stack has the new units' rows first.
        places = np.argsort(np.argsort(~is_new, kind="stable"))
        scored = {name: column[places] for name, column in stack([of_new, of_known]).items()}
        return scored, [new_tally, known_tally]

    @property
    def each(self) -> list[Scorer]:
        return [scorer for scorer in (self.usual, self.known) if scorer]
