"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from regx.engine.pool import Pool
from regx.model.drift import drift
from regx.model.new_table import NewTable
from regx.model.schema import SavedModel
from regx.model.scoring import Scorer, Tally
from regx.result import Finding, Table, plain


class Prediction:
    """`parts` scores the table, after which `summary` is complete."""

    def __init__(self, model: SavedModel, new: NewTable, pool: Pool) -> None:
        self._model, self._new, self._pool = model, new, pool
        self._tally = Tally()

    def parts(self) -> Iterator[Table]:
        new = self._new
        scorer = Scorer(self._model, new.columns, new.ids, new.respelt)
        for scored, tally in self._pool.map(scorer, new.table.parts(), "Scoring", new.part_count):
            self._tally.update(tally)
            yield scored

    def summary(self) -> dict[str, Any]:
        model, tally = self._model, self._tally
        shifted, errors = list(drift(model, tally)), None
        if known := tally["known",]:
            errors = {
                "rows": known,
                "rmse": math.sqrt(tally["squared",] / known),
                "mae": tally["absolute",] / known,
                "coverage": tally["covered",] / known,
            }
            if positive := tally["positive",]:
                errors["log_rmse"] = math.sqrt(tally["log squared",] / positive)
        marks = ("imputed", "outside range", "unseen level")
        summary = {
            "command": "predict",
            "target": model.target,
            "transform": model.transform,
            "rows": {"read": tally["rows",], "flagged": tally["flagged",]},
            "flags": {
                mark: {c.name: tally[mark, c.name] for c in model.columns if tally[mark, c.name]}
                for mark in marks
            },
            "drift": [finding.columns[0] for finding in shifted],
            "errors": errors,
            "expected": model.expected | {"coverage": model.interval.coverage},
            "findings": [
                asdict(finding) for finding in (*self._worse(errors), *shifted, *self._new.findings)
            ],
        }
        return dict(plain(summary))

    def _worse(self, errors: dict[str, Any] | None) -> Iterator[Finding]:
        promised = self._model.interval.coverage
        if errors and errors["coverage"] < promised - max(0.15, 1.5 / math.sqrt(errors["rows"])):
            message = (
                f"The errors are larger than expected: {errors['coverage']:.0%} of the targets lie "
                f"between low and high, where {promised:.0%} should."
            )
            yield Finding("errors_grew", [self._model.target], message, None, "serious")
