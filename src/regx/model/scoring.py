"""Scoring one part of a new table: predictions, intervals, flags, and tallies for the summary."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from regx.data.columns.decoding import decode
from regx.data.reading import as_matrix
from regx.data.table import Column, DecodedPart, Floats, Mask, Part, Text
from regx.engine.families.transforms import TRANSFORMS, Transform
from regx.errors import RegxError
from regx.model.levels import as_binary, as_training_levels
from regx.model.schema import CategoryColumn, NumberColumn, SavedModel
from regx.model.units import check_fractions
from regx.result import ResultTable

# Sums over rows, by (what, column) or ("level", column, level). They add up over parts.
Tally = Counter[tuple[str, ...]]


@dataclass
class _Features:
    """A part's columns as the model's terms take them."""

    rows: int
    # For each of the model's columns: its numbers, or its levels' places among those of training.
    columns: list[Floats] = field(default_factory=list)
    # The rows that carry each flag, by (flag, column).
    flags: dict[tuple[str, str], Mask] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)

    def add_number(self, column: NumberColumn, x: Floats) -> None:
        name, gaps = column.name, np.isnan(x)
        self.columns.append(x)
        self._flag("imputed", name, gaps)
        self._flag("outside range", name, (x < column.low) | (x > column.high))
        with np.errstate(over="ignore"):
            self.tally.update({("sum", name): float(np.nansum(x))})
        for k, (cut, _) in enumerate(column.quantiles):
            self.tally["up to", name, str(k)] += int(np.count_nonzero(x <= cut))

    def add_category(self, column: CategoryColumn, text: Text) -> None:
        places = {level: k for k, level in enumerate(column.shares)}
        codes = np.array([places.get(level, len(places)) for level in text.levels], dtype=float)
        self.columns.append(codes[text.codes])
        seen = np.array([level in column.shares for level in text.levels])
        self._flag("unseen level", column.name, ~seen[text.codes])
        counts = np.bincount(text.codes, minlength=len(seen))
        # The unseen levels may be endless, so only the commonest of them is counted.
        commonest_unseen = np.flatnonzero(~seen)[np.argsort(counts[~seen])[-1:]]
        for k in [*np.flatnonzero(seen), *commonest_unseen]:
            self.tally["level", column.name, text.levels[k]] += counts[k]

    def _flag(self, flag: str, name: str, rows: Mask) -> None:
        self.flags[flag, name] = rows
        self.tally[flag, name] += int(rows.sum())

    def flag_texts(self) -> NDArray[np.object_]:
        texts = np.full(self.rows, "", dtype=object)
        for (flag, name), rows in self.flags.items():
            texts[rows] += f"; {flag}: {name}"
        flagged = texts != ""
        texts[flagged] = [text.removeprefix("; ") for text in texts[flagged]]
        return texts


class _Predictions(NamedTuple):
    """In the target's own units. `typical` differs from `prediction` only for a log target."""

    prediction: Floats
    low: Floats
    high: Floats
    typical: Floats


@dataclass(frozen=True)
class Scorer:
    """Scores parts of one new table; the fields are those of its `NewTable`."""

    model: SavedModel
    columns: dict[str, Column]
    ids: tuple[Column, ...]
    respelt: dict[str, dict[str, str]]

    def __call__(self, part: Part) -> tuple[ResultTable, Tally]:
        """One row out for each row of the part, and their sums."""
        block, model = decode(part, [*self.columns.values(), *self.ids]), self.model
        features = self._features(part, block)
        estimates, flags = _predictions(model, features), features.flag_texts()
        if np.any(wild := ~np.isfinite(estimates).all(axis=0)):
            raise RegxError(
                f"{part.origin.at(int(block.lines[wild][0]))}: the prediction is too large to hold "
                f"({flags[wild][0]}).",
                "check that the row is in the units of the training data.",
            )
        tally = features.tally
        tally.update({("rows",): features.rows, ("flagged",): int(np.sum(flags != ""))})
        if model.target in self.columns:
            y = cast(Floats, block.values[self.columns[model.target].name])
            tally.update(_errors(y, estimates, TRANSFORMS[model.transform]))
        return self._output(block, estimates, flags), tally

    def _features(self, part: Part, block: DecodedPart) -> _Features:
        features = _Features(len(block.lines))
        for column in self.model.columns:
            own = self.columns[column.name]
            values = block.values[own.name]
            if isinstance(column, CategoryColumn):
                text = as_training_levels(cast(Text, values), column, self.respelt[column.name])
                features.add_category(column, text)
            elif isinstance(values, Text):
                features.add_number(column, as_binary(values))
            else:
                check_fractions(column, own, values, part.origin, block.lines)
                features.add_number(column, values)
        return features

    def _output(
        self, block: DecodedPart, estimates: _Predictions, flags: NDArray[np.object_]
    ) -> ResultTable:
        prediction, low, high, typical = estimates
        scored: ResultTable = {"prediction": prediction, "low": low, "high": high, "flags": flags}
        if TRANSFORMS[self.model.transform].multiplies:
            scored["typical"] = typical
        scored["line"] = block.lines
        labels: ResultTable = {}
        for column in self.ids:
            text = cast(Text, block.values[column.name])
            name = f"{column.name} (id)" if column.name in scored else column.name
            labels[name] = np.array([*text.levels, ""], dtype=object)[text.codes]
        return labels | scored


def _predictions(model: SavedModel, features: _Features) -> _Predictions:
    with np.errstate(over="ignore", invalid="ignore"):
        fitted = _fitted(model, features)
        low, high = (fitted + margin for margin in _margins(model, features))
        typical, low, high = map(TRANSFORMS[model.transform].backward, (fitted, low, high))
        return _Predictions(typical * model.log_correction, low, high, typical)


def _fitted(model: SavedModel, features: _Features) -> Floats:
    """The intercept plus every term."""
    x, fitted = as_matrix(features.columns, features.rows), np.full(features.rows, model.intercept)
    for term, coefficients in model.load_terms():
        fitted += term.evaluate(x, coefficients)
    return fitted


def _margins(model: SavedModel, features: _Features) -> tuple[Floats, Floats]:
    """What to add to each row's fit for the low and the high end of its interval.

    Unseen levels add independent errors, so at each end margin^2 = usual^2 + the sum over the
    row's unseen levels of (own^2 - usual^2). The squares keep their signs, since the interval of
    a biased model need not hold zero.
    """
    usual = np.array([[-model.interval.low], [model.interval.high]])
    excess = np.zeros((2, features.rows))
    for name, interval in model.unseen_intervals.items():
        own = np.array([[-interval.low], [interval.high]])
        unseen = features.flags["unseen level", name]
        excess[:, unseen] += np.maximum(own * np.abs(own) - usual * np.abs(usual), 0)
    squares = usual * np.abs(usual) + excess
    below, above = np.where(excess > 0, np.sign(squares) * np.sqrt(np.abs(squares)), usual)
    return -below, above


def _errors(
    y: Floats, estimates: _Predictions, transform: Transform
) -> dict[tuple[str, ...], float]:
    prediction, low, high, typical = estimates
    known, positive = ~np.isnan(y), (y > 0) & (typical > 0) & transform.multiplies
    errors = (y - prediction)[known]
    with np.errstate(over="ignore"):
        return {
            ("known",): int(known.sum()),
            ("absolute",): float(np.abs(errors).sum()),
            ("squared",): float(errors @ errors),
            ("covered",): int(np.sum((low <= y) & (y <= high))),
            ("positive",): int(positive.sum()),
            ("log squared",): float(np.sum(np.log(y[positive] / typical[positive]) ** 2)),
        }
