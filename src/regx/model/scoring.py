"""Scoring one part of a new table: predictions, intervals, flags, and tallies for the summary."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from regx.data.columns.cells import MISSING_MARKERS
from regx.data.columns.decoding import decode
from regx.data.customary import FAR_WIDTHS, as_typed, is_customary
from regx.data.reading import Offsets, as_matrix, target_values
from regx.data.table import Column, DecodedPart, Floats, Mask, Part, Text
from regx.engine.arrays import Matrix
from regx.engine.gaps import gap_tags
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.model.explanation import explanation
from regx.model.levels import as_binary, as_training_levels
from regx.model.schema import CategoryColumn, Interval, NumberColumn, SavedModel
from regx.model.units import check_fractions
from regx.result import ResultTable

# Sums over rows, by (what, column) or ("level", column, level). They add up over parts.
Tally = Counter[tuple[str, ...]]
# Why a row has no prediction, where no one column is the cause.
TOO_LARGE = "too large"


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
        name, special = column.name, gap_tags(x) > 0
        self.columns.append(x)
        self.flag("imputed", name, np.isnan(x) & ~special)
        self.flag("special value", name, special)
        self.flag("outside range", name, (x < column.low) | (x > column.high))
        self.tally["far", name] += int(np.count_nonzero(_is_far(column, x)))
        with np.errstate(over="ignore"):
            self.tally.update({("sum", name): float(np.nansum(x))})
        for k, (cut, _) in enumerate(column.quantiles):
            self.tally["up to", name, str(k)] += int(np.count_nonzero(x <= cut))

    def without_placeholders(self, column: NumberColumn, x: Floats) -> Floats:
        """The values, with gaps for the customary codes that training makes implausible."""
        implausible = _is_far(column, x) | ((x < 0) & (column.low >= 0))
        codes = [value for value in np.unique(x[implausible]).tolist() if is_customary(value)]
        marked = np.isin(x, codes)
        self.flag("placeholder", column.name, marked)
        self.tally.update(("code", column.name, f"{as_typed(code):.12g}") for code in codes)
        return np.where(marked, np.nan, x)

    def add_category(self, column: CategoryColumn, text: Text) -> None:
        places = {level: k for k, level in enumerate(column.shares)}
        codes = np.array([places.get(level, len(places)) for level in text.levels], dtype=float)
        self.columns.append(codes[text.codes])
        seen = np.array([level in column.shares for level in text.levels])
        self.flag("unseen level", column.name, ~seen[text.codes])
        counts = np.bincount(text.codes, minlength=len(seen))
        # The unseen levels may be endless, so only the commonest of them is counted.
        commonest_unseen = np.flatnonzero(~seen)[np.argsort(counts[~seen])[-1:]]
        for k in [*np.flatnonzero(seen), *commonest_unseen]:
            self.tally["level", column.name, text.levels[k]] += counts[k]

    def flag(self, flag: str, name: str, rows: Mask) -> None:
        self.flags[flag, name] = rows
        self.tally[flag, name] += int(rows.sum())

    def flag_texts(self) -> NDArray[np.object_]:
        texts = np.full(self.rows, "", dtype=object)
        for (flag, name), rows in self.flags.items():
            texts[rows] += f"; {flag}: {name}"
        flagged = texts != ""
        texts[flagged] = [text.removeprefix("; ") for text in texts[flagged]]
        return texts


def _is_far(column: NumberColumn, x: Floats) -> Mask:
    margin = FAR_WIDTHS * (column.high - column.low)
    return np.asarray((x < column.low - margin) | (x > column.high + margin))


class Extras(NamedTuple):
    explain: bool
    # For a time to an event: those to give the chance of surviving to.
    times: tuple[float, ...]


class _Predictions(NamedTuple):
    # A column for each linear predictor.
    predictors: Matrix
    # See `Distribution.precision`.
    precision: Floats
    # In the target's own units: the prediction, and then its interval or its probabilities.
    columns: ResultTable


@dataclass(frozen=True)
class Scorer:
    """Scores parts of one new table; the fields before `extras` are its `NewTable`'s."""

    model: SavedModel
    columns: dict[str, Column]
    ids: tuple[Column, ...]
    respelt: dict[str, dict[str, str]]
    extras: Extras

    def __call__(self, part: Part) -> tuple[ResultTable, Tally]:
        """One row out for each row of the part, and their sums."""
        block, model = decode(part, [*self.columns.values(), *self.ids]), self.model
        features = self._features(part, block)
        x, unknown = as_matrix(features.columns, features.rows), np.zeros(features.rows)
        rows = Block(x, unknown, None, *self._offsets(part, block, features))
        estimates = _predictions(model, rows, features, self.extras.times)
        numbers = (own for own in estimates.columns.values() if own.dtype != object)
        scored = np.asarray(np.isfinite([*estimates.predictors.T, *numbers]).all(axis=0))
        features.flag("no prediction", TOO_LARGE, ~scored & ~np.isnan(rows.offset_or_zeros))
        flags = features.flag_texts()
        tally = features.tally
        tally.update({("rows",): features.rows, ("flagged",): int(np.sum(flags != ""))})
        tally["unscored",] += int(np.count_nonzero(~scored))
        if model.offset_range is not None:
            inside = np.clip(rows.offset_or_zeros, *model.offset_range) == rows.offset
            tally["offsets outside",] += int(np.count_nonzero(scored & ~inside))
        if model.target in self.columns:
            values = block.values[self.columns[model.target].name]
            y = target_values(values, model.modelled.classes)
            tally["impossible",] += _impossible(values, y, model)
            tally.update(_errors(np.where(scored, y, np.nan), estimates, model))
        with np.errstate(over="ignore", invalid="ignore"):
            reasons = explanation(model, rows, estimates.predictors) if self.extras.explain else {}
            return self._output(block, estimates, flags, reasons, scored), tally

    def _offsets(
        self, part: Part, block: DecodedPart, features: _Features
    ) -> tuple[Floats | None, Floats | None]:
        """A block's `offset` and `exposure`. Where one is lacking, the offset is NaN."""
        columns = {role: self.columns[column.name] for role, column in self.model.offsets.items()}
        usable = np.ones(features.rows, dtype=bool)
        for role, column in columns.items():
            values = cast(Floats, block.values[column.name])
            lacking = ~(values > 0) if role == "exposure" else np.isnan(values)
            far = self._is_far_offset(role, values) & ~lacking
            if role == "offset" and self.model.detect_placeholders:
                lacking |= np.isin(values, list(filter(is_customary, np.unique(values[far]))))
            features.flag("outside range", column.name, far & ~lacking)
            features.flag("no prediction", column.name, lacking)
            usable &= ~lacking
        offset, exposure = Offsets(**columns).read(part, block, usable)
        return (
            None if offset is None else np.where(usable, offset, np.nan),
            None if exposure is None else np.where(usable, exposure, 1.0),
        )

    def _is_far_offset(self, role: str, values: Floats) -> Mask:
        """Whether a lone offset or exposure is half a width outside its training range."""
        if self.model.offset_range is None or len(self.model.offsets) > 1:
            return np.zeros(len(values), dtype=bool)
        low, high = self.model.offset_range
        with np.errstate(divide="ignore", invalid="ignore"):
            added = np.log(values) if role == "exposure" else values
        return np.asarray(np.abs(added - (low + high) / 2) > high - low)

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
                if self.model.detect_placeholders:
                    values = features.without_placeholders(column, values)
                check_fractions(column, own, values, part.origin, block.lines)
                features.add_number(column, values)
        return features

    def _output(
        self,
        block: DecodedPart,
        estimates: _Predictions,
        flags: NDArray[np.object_],
        reasons: ResultTable,
        is_scored: Mask,
    ) -> ResultTable:
        def blanked(columns: ResultTable) -> ResultTable:
            return {
                name: np.where(is_scored, values, "" if values.dtype == object else np.nan)
                for name, values in columns.items()
            }

        scored = blanked(estimates.columns) | {"flags": flags}
        if (scale := self.model.scale).transform.multiplies:
            scored |= blanked({"typical": scale.typical(estimates.predictors[:, 0])})
        scored |= {"line": block.lines} | blanked(reasons)
        labels: ResultTable = {}
        for column in self.ids:
            text = cast(Text, block.values[column.name])
            name = f"{column.name} (id)" if column.name in scored else column.name
            labels[name] = np.array([*text.levels, ""], dtype=object)[text.codes]
        return labels | scored


def _predictions(
    model: SavedModel, rows: Block, features: _Features, times: tuple[float, ...]
) -> _Predictions:
    scale, precision = model.scale, model.scale.distribution.precision(rows)
    predictors = np.add.outer(rows.offset_or_zeros, [own.intercept for own in model.outputs])
    with np.errstate(over="ignore", invalid="ignore"):
        for eta, output in zip(predictors.T, model.outputs, strict=True):
            for term, coefficients in model.load_terms(output):
                eta += term.evaluate(rows.x, coefficients)
        baseline = model.baseline.hazard if model.baseline else None
        columns = model.modelled.prediction_columns(predictors, scale, baseline, times)
        if (interval := model.interval) is not None:
            for end, own in zip(
                ("low", "high"), _margins(model, interval, eta, features), strict=True
            ):
                columns[end] = interval.within_limits(scale.at_residual(eta, precision, own))
    return _Predictions(predictors, precision, columns)


def _margins(
    model: SavedModel, interval: Interval, eta: Floats, features: _Features
) -> tuple[Floats, Floats]:
    """Each row's residuals at the low and the high end of its interval.

    Unseen levels and new gaps add independent errors, so at each end margin^2 = usual^2 + the sum
    over the row's own of (wider^2 - usual^2). The squares keep their signs, since the interval of
    a biased model need not hold zero.
    """
    outward = np.array([[-1.0], [1.0]])
    usual = outward * interval.residuals(eta)
    excess = np.zeros((2, features.rows))
    for flag, intervals in (
        ("unseen level", model.unseen_intervals),
        ("imputed", model.gap_intervals),
    ):
        for name, wider in intervals.items():
            margins, rows = outward * wider.residuals(eta), features.flags[flag, name]
            added = margins * np.abs(margins) - usual * np.abs(usual)
            excess[:, rows] += np.maximum(added, 0)[:, rows]
    squares = usual * np.abs(usual) + excess
    below, above = np.where(excess > 0, np.sign(squares) * np.sqrt(np.abs(squares)), usual)
    return -below, above


def _impossible(values: Floats | Text, y: Floats, model: SavedModel) -> int:
    """How many rows have a target that is not missing, and that the model's cannot be."""
    if isinstance(values, Text):
        filled = np.array([*(level not in MISSING_MARKERS for level in values.levels), False])
        return int(np.count_nonzero(filled[values.codes] & np.isnan(y)))
    return int(np.count_nonzero(~np.isnan(y) & ~model.modelled.allows(y)))


def _errors(y: Floats, estimates: _Predictions, model: SavedModel) -> dict[tuple[str, ...], float]:
    """Sums over the rows whose target is known, and is one that the family can have."""
    scale = model.scale
    family = model.modelled.family
    known = ~np.isnan(y) & model.modelled.allows(y)
    block, own = Block(np.empty((len(y), 0)), y), estimates.columns
    rows = Predicted.of(block, np.zeros(len(y), int), estimates.predictors, estimates.precision)
    rows = family.row_by_row(rows.take(known), [])
    y, eta = rows.y, rows.eta
    errors = y - scale.expected(eta)
    with np.errstate(over="ignore"):
        sums = {"known": len(y), "absolute": np.abs(errors).sum(), "squared": errors @ errors}
        if "low" in own:
            sums["covered"] = np.sum((own["low"][known] <= y) & (y <= own["high"][known]))
        fitted = scale.transform.allows(y)
        deviances = scale.fitted_deviance(scale.transform.forward(y[fitted]), eta[fitted])
        sums |= {
            "fitted": len(deviances),
            "deviance": deviances @ estimates.precision[known][fitted],
        }
    sums |= {name: losses.sum() for name, losses in family.row_losses(rows).items()}
    return {(name,): total for name, total in sums.items()}
