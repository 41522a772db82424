"""Scoring one part of a new table: predictions, intervals, flags, and tallies for the summary."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from regx.data.spellings import folded, one_word
from regx.data.table import Column, Part, Text, decode
from regx.errors import RegxError
from regx.model.schema import CategoryColumn, NumberColumn, SavedModel, Term
from regx.result import Table, table

Floats = NDArray[np.float64]
OUTPUTS = ("prediction", "low", "high", "flags")
# Sums over rows, by (what, column) or ("level", column, level). They add up over parts.
Tally = Counter[tuple[str, ...]]


@dataclass(frozen=True)
class Scorer:
    """`columns` maps the model's names to the new table's columns; the target is optional."""

    model: SavedModel
    columns: dict[str, Column]
    ids: tuple[Column, ...]

    def __call__(self, part: Part) -> tuple[Table, Tally, NDArray[np.int64]]:
        """The scored rows, their sums, and the lines of the first and the last."""
        block, model = decode(part, [*self.columns.values(), *self.ids]), self.model
        rows, tally = len(block.lines), Tally()
        flags = np.full(rows, "", dtype=object)
        numbers, gaps, texts = {}, {}, {}
        for column in model.columns:
            name, values = column.name, block.values[self.columns[column.name].name]
            if isinstance(column, NumberColumn):
                x = cast(Floats, values)
                gaps[name] = np.isnan(x)
                numbers[name] = np.where(gaps[name], column.mean, x)
                marks = {
                    "imputed": gaps[name],
                    "outside range": (x < column.low) | (x > column.high),
                }
                with np.errstate(over="ignore"):
                    tally.update({("sum", name): float(np.nansum(x))})
                for k, (cut, _) in enumerate(column.quantiles):
                    tally["up to", name, str(k)] += int(np.count_nonzero(x <= cut))
            else:
                texts[name] = text = _in_training_terms(cast(Text, values), column)
                seen = np.array([level in column.shares for level in text.levels])
                marks = {"unseen level": ~seen[text.codes]}
                counts = np.bincount(text.codes, minlength=len(seen))
                # The unseen levels may be endless, so only the commonest of them is counted.
                for k in [
                    *np.flatnonzero(seen),
                    *np.flatnonzero(~seen)[np.argsort(counts[~seen])[-1:]],
                ]:
                    tally["level", name, text.levels[k]] += counts[k]
            for mark, where in marks.items():
                flags[where] += f"; {mark}: {name}"
                tally[mark, name] += int(where.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            fitted = np.full(rows, model.intercept)
            for term in model.terms:
                effect = _coefficients(term, texts) * (gaps[term.missing] if term.missing else 1.0)
                for name, power in term.numbers.items():
                    effect = effect * numbers[name] ** power
                fitted += effect
            ends = fitted + np.array([[0.0], [model.interval.low], [model.interval.high]])
            prediction, low, high = ends = np.exp(ends) if model.transform == "log" else ends
        if np.any(wild := ~np.isfinite(ends).all(axis=0)):
            raise RegxError(
                f"{part.origin.at(int(block.lines[wild][0]))}: the prediction is too large to hold "
                f"({flags[wild][0][2:]}).",
                "check that the row is in the units of the training data.",
            )
        flagged = flags != ""
        flags[flagged] = [flag[2:] for flag in flags[flagged]]
        tally.update({("rows",): rows, ("flagged",): int(flagged.sum())})
        if model.target in self.columns:
            y = cast(Floats, block.values[self.columns[model.target].name])
            tally.update(_errors(y, prediction, low, high, model.transform == "log"))
        labels = {}
        for ident in self.ids:
            text = cast(Text, block.values[ident.name])
            name = f"{ident.name} (id)" if ident.name in OUTPUTS else ident.name
            labels[name] = np.array([*text.levels, ""], dtype=object)[text.codes]
        return (
            labels | table(prediction=prediction, low=low, high=high, flags=flags),
            tally,
            np.append(block.lines[:1], block.lines[-1:]),
        )


def _in_training_terms(text: Text, column: CategoryColumn) -> Text:
    """Make missing the level "", and undo respellings and the loss of leading zeros."""
    alike = defaultdict(list)
    for level in column.shares:
        alike[_bare(level)].append(level)

    def known(level: str) -> str:
        same = [] if level in column.shares else alike[_bare(level)]
        return (
            same[0] if len(same) == 1 and (level.isdigit() or one_word([*same, level])) else level
        )

    levels = [*map(known, text.levels), ""]
    return Text(np.where(text.codes < 0, len(levels) - 1, text.codes), levels)


def _bare(level: str) -> str:
    return level.lstrip("0") or "0" if level.isdigit() else folded(level)


def _coefficients(term: Term, texts: dict[str, Text]) -> Floats | float:
    if not term.categories:
        return term.coefficient
    columns, effects = [texts[n] for n in term.categories], {e.levels: e for e in term.effects}
    shape = [len(column.levels) for column in columns]
    cells, rows = np.unique(
        np.ravel_multi_index([c.codes for c in columns], shape), return_inverse=True
    )
    found = (
        effects.get(
            tuple(column.levels[code] for column, code in zip(columns, codes, strict=True)), term
        )
        for codes in zip(*np.unravel_index(cells, shape), strict=True)
    )
    return np.array([entry.coefficient for entry in found])[rows]


def _errors(
    y: Floats, prediction: Floats, low: Floats, high: Floats, log: bool
) -> dict[tuple[str, ...], float]:
    known, positive = ~np.isnan(y), (y > 0) & (prediction > 0) & log
    errors = (y - prediction)[known]
    with np.errstate(over="ignore"):
        return {
            ("known",): int(known.sum()),
            ("absolute",): float(np.abs(errors).sum()),
            ("squared",): float(errors @ errors),
            ("covered",): int(np.sum((low <= y) & (y <= high))),
            ("positive",): int(positive.sum()),
            ("log squared",): float(np.sum(np.log(y[positive] / prediction[positive]) ** 2)),
        }
