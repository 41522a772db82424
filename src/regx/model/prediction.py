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
from regx.phrases import count, listing
from regx.result import Finding, plain
from regx.result import Table as Scored


class Prediction:
    """Checks the table at once. `parts` then scores it, after which `summary` is complete."""

    def __init__(self, model: SavedModel, table: Table, pool: Pool) -> None:
        self._model, self._table, self._pool = model, table, pool
        self._tally = Tally()
        self._lines: list[int] = []
        self._findings = [Finding("reading", [], note, None, "note") for note in table.notes]
        where, names = table.origin.name, Names(table.names, "the table")
        if len(absent := [c.name for c in model.columns if not names.matches(c.name)]) > 1:
            needs = listing([f'"{name}"' for name in absent], 10)
            raise RegxError(f"{where} lacks columns that the model needs: {needs}.")
        found = {c.name: names.find(c.name, f"{where}, for the model") for c in model.columns}
        ids = [match[0] for name in model.ids if len(match := names.matches(name)) == 1]
        if lacking := [name for name in model.ids if len(names.matches(name)) != 1]:
            message = f"The table has no {listing(lacking)} to label its rows with."
            self._findings.append(Finding("no_identifier", lacking, message, None, "note"))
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
            elif column.unit and (unit := columns[column.name].unit) not in ("", column.unit):
                raise RegxError(
                    f'{where}, column "{found[column.name]}": its values are in {unit}, and the '
                    f"model was trained on {column.unit}.",
                    f"convert them to {column.unit}.",
                )
        labels = tuple(replace(scanned.columns[name], kind="text") for name in ids)
        self._scorer, self._count = Scorer(model, columns, labels), len(scanned.part_rows)

    def parts(self) -> Iterator[Scored]:
        for scored, tally, lines in self._pool.map(
            self._scorer, self._table.parts(), "Scoring", self._count
        ):
            self._tally.update(tally)
            self._lines += lines.tolist()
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
                asdict(finding)
                for finding in (*self._worse(errors), *shifted, *self._skipped(), *self._findings)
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

    def _skipped(self) -> Iterator[Finding]:
        if extra := self._lines[-1] - self._lines[0] + 1 - self._tally["rows",]:
            message = (
                f"The table has {count(extra, self._table.unit)} among its rows with nothing to "
                "score (blank, a comment, or the rest of a cell), so the output does not line up "
                "with it."
            )
            yield Finding("skipped_lines", [], message)
