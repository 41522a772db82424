"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from regx.data.names import Names
from regx.data.table import Table, Want, scan
from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.model.drift import drift
from regx.model.schema import CategoryColumn, SavedModel
from regx.model.scoring import Scorer, Tally
from regx.phrases import listing
from regx.result import Finding, plain
from regx.result import Table as Scored


class Prediction:
    """Checks the table at once. `parts` then scores it, after which `summary` is complete."""

    def __init__(self, model: SavedModel, table: Table, pool: Pool) -> None:
        self._model, self._table, self._pool = model, table, pool
        self._tally = Tally()
        self._findings = [Finding("reading", [], note, None, "note") for note in table.notes]
        where, names = table.origin.name, Names(table.names, "the table")
        if len(absent := [c.name for c in model.columns if not names.matches(c.name)]) > 1:
            needs = listing([f'"{name}"' for name in absent], 10)
            raise RegxError(f"{where} lacks columns that the model needs: {needs}.")
        found = {c.name: names.find(c.name, f"{where}, for the model") for c in model.columns}
        ids = [match[0] for name in model.ids if len(match := names.matches(name)) == 1]
        wanted: dict[str, Want] = dict.fromkeys(ids, "text")
        for column in model.columns:
            words = isinstance(column, CategoryColumn) and column.spelling != "numbers"
            kind: Want = "number" if column.kind == "number" else "text" if words else "code"
            wanted[found[column.name]] = kind
        read = partial(scan, table, mapper=partial(pool.map, label="Reading"))
        target = names.matches(model.target)[:1]
        try:
            scanned = read(wanted | dict.fromkeys(target, "number"))
            found |= dict(zip([model.target], target, strict=False))
        except RegxError as error:
            # Placeholders in the target's column are no reason not to predict it.
            scanned = read(wanted)
            message = f"The errors could not be measured: {error.message}"
            self._findings.append(Finding("unreadable_target", target, message))
        columns = {name: scanned.columns[own] for name, own in found.items()}
        for column in model.columns:
            if columns[column.name].kind == "empty":
                raise RegxError(
                    f'{where}, column "{found[column.name]}": every cell is empty, and the model '
                    "needs this column.",
                    "fill it, or train a model without it (--drop).",
                )
            if isinstance(column, CategoryColumn):
                columns[column.name] = replace(columns[column.name], spelling=column.spelling)
        labels = tuple(replace(scanned.columns[name], kind="text") for name in ids)
        self._scorer, self._count = Scorer(model, columns, labels), len(scanned.part_rows)

    def parts(self) -> Iterator[Scored]:
        for scored, tally in self._pool.map(
            self._scorer, self._table.parts(), "Scoring", self._count
        ):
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
            "findings": [asdict(finding) for finding in (*shifted, *self._findings)],
        }
        return dict(plain(summary))
