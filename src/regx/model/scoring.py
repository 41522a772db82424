"""Scoring one part of a new table: predictions, intervals, flags, and tallies for the summary."""

from functools import partial
from itertools import compress

import numpy as np

from regx.data.reading import target_values
from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.rows.predicted import Predicted
from regx.model.drift import FEWEST_FOR_DRIFT
from regx.model.errors import error_sums, impossible_targets
from regx.model.explanation import explanation
from regx.model.extrapolation import Extrapolation
from regx.model.labels import by_table_column, flag_texts, with_labels
from regx.model.offsets import with_offsets
from regx.model.predictors import Predictors
from regx.model.schema import Interval, SavedModel
from regx.model.tally import Flags, Tally
from regx.recipe.new_table import EncodedRows, NewTable
from regx.result import ResultTable
from regx.targets.target import Target

# Why a row has no prediction, where no one column is the cause.
TOO_LARGE = "too large"
# A forecast is untested from this multiple of the tested distance on. Months differ in length.
UNTESTED = 1.1


class Scorer:
    """Scores the parts of one new table, on any thread."""

    def __init__(
        self,
        model: SavedModel,
        target: Target,
        new: NewTable,
        *,
        explain: bool,
        reasons: str | None,
    ) -> None:
        """`target` is the model's, with any times that were asked for. `reasons` is a direction."""
        self.model = model
        self.new = new
        self._explain = explain
        self._reasons = reasons
        self.target = target
        self._scale = model.scale
        self.can_show_drift = sum(new.part_rows) >= FEWEST_FOR_DRIFT
        self._extrapolation = Extrapolation(model)
        self._predictors = Predictors(model.outputs, model.recipe.variables)

    @np.errstate(over="ignore", invalid="ignore")
    def score(self, rows: EncodedRows) -> tuple[ResultTable, Tally]:
        """Return one row out for each of these, and their tally.

        A row whose numbers overflow is flagged, and gets no prediction.
        """
        model = self.model
        block, offset_flags = with_offsets(model, rows)
        flags = {
            (flag, name): marked
            for name, feature in rows.features.items()
            for flag, marked in feature.flags.items()
        } | offset_flags
        fit = self._predictors.reading(rows.corpora)
        predictors = fit.evaluate(block.x, block.offset_or_zeros)
        precision = self._scale.distribution.precision(block)
        predicted = Predicted.of(block, np.zeros(len(block.y), int), predictors, precision)
        estimates = self._estimates(block.x, predictors, self._scale.precision(predicted), flags)

        numbers = [column for column in estimates.values() if column.dtype != object]
        is_scored = np.asarray(np.isfinite([*predictors.T, *numbers]).all(axis=0))
        flags["no prediction", TOO_LARGE] = ~is_scored & ~np.isnan(block.offset_or_zeros)
        flags = by_table_column(self.new.steps, rows, flags)
        is_raised = np.count_nonzero(list(flags.values()), axis=1)
        flags = dict(compress(flags.items(), is_raised))
        tally = self._tally(rows, flags, is_scored, block.offset_or_zeros)
        if model.target in rows.cells:
            cells = rows.cells[model.target]
            y = target_values(cells, self.target.classes)
            if block.trials is not None:
                with np.errstate(divide="ignore"):
                    y = y / block.trials
            tally.impossible_targets = int(impossible_targets(self.target, cells, y).sum())
            y = np.where(is_scored, y, np.nan)
            sums = partial(error_sums, self.target, self._scale, predictors, precision, estimates)
            tally.errors.update(sums(y, predicted.trials))
            weights = rows.cells.get(model.weights) if model.weights else None
            if isinstance(weights, np.ndarray):
                has_weight = np.isfinite(weights) & (weights >= 0)
                tally.weighted_errors.update(
                    sums(np.where(has_weight, y, np.nan), weights * predicted.trials)
                )

        estimates |= self.target.further_columns(predicted, partial(fit.parts, block.x))
        output = _blanked(estimates, is_scored) | {"flags": flag_texts(flags, len(rows.lines))}
        if self._scale.transform.multiplies:
            output |= _blanked({"typical": self._scale.typical(predictors[:, 0])}, is_scored)
        output["line"] = rows.lines
        if self._explain:
            reasons = explanation(model, fit, block.x, predictors, self._reasons)
            output |= _blanked(reasons, is_scored)
        if block.trials is not None:
            output = _in_successes(output, block.trials)
        return with_labels(rows, output), tally

    def _estimates(
        self, x: Matrix, predictors: Matrix, precision: Vector, flags: Flags
    ) -> ResultTable:
        """Return the predictions in the target's own units, with any interval or probabilities."""
        model = self.model
        columns = self.target.prediction_columns(predictors, self._scale)
        if model.decision:
            is_positive = columns["prediction"] >= model.decision.threshold
            columns["decision"] = np.array(model.classes, dtype=object)[1 * is_positive]
        if model.interval is not None:
            eta = predictors[:, 0]
            residuals = _interval_residuals(model, model.interval, eta, flags)
            if model.widening:
                names = [column.name for column in model.columns]
                times = x[:, names.index(model.widening.column)]
                precision = precision / model.widening.variance_factors(times)
            margin = self._extrapolation.margin(x)
            centres = {"low": eta - margin, "high": eta + margin}
            for end, residual in zip(centres, residuals, strict=True):
                values = self._scale.at_residual(centres[end], precision, residual)
                columns[end] = model.interval.within_limits(values)
        return columns

    def _tally(self, rows: EncodedRows, flags: Flags, is_scored: Mask, offset: Vector) -> Tally:
        model = self.model
        tally = Tally(
            rows=len(rows.lines),
            flagged=int(np.count_nonzero(np.any(list(flags.values()), axis=0))),
            unscored=int(np.count_nonzero(~is_scored)),
        )
        tally.flags.update({key: int(marked.sum()) for key, marked in flags.items()})
        for column in model.columns:
            tally.count_column(column, rows.features[column.name], for_drift=self.can_show_drift)
        if widening := model.widening:
            ahead = rows.features[widening.column].values - widening.start
            tally.untested = int(np.count_nonzero(ahead > UNTESTED * widening.tested))
        if model.offset_range is not None:
            outside = np.clip(offset, *model.offset_range) != offset
            tally.offsets_outside = int(np.count_nonzero(is_scored & outside))
        return tally


def _in_successes(output: ResultTable, trials: Vector) -> ResultTable:
    """Return the columns with each share multiplied by the trials, and then the share itself."""
    scaled = {
        name: values * trials if values.dtype.kind == "f" else values
        for name, values in output.items()
    }
    return {"prediction": scaled["prediction"], "probability": output["prediction"]} | scaled


def _blanked(columns: ResultTable, is_scored: Mask) -> ResultTable:
    """Return the columns with blanks on the rows that have no prediction."""
    return {
        name: np.where(is_scored, values, "" if values.dtype == object else np.nan)
        for name, values in columns.items()
    }


def _interval_residuals(model: SavedModel, interval: Interval, eta: Vector, flags: Flags) -> Matrix:
    """Return two rows: the residuals at the low and at the high end of each row's interval.

    Unseen levels and new gaps add independent errors. So at each end, margin^2 = usual^2 +
    sum(wider^2 - usual^2), summed over the row's columns with such a value. The squares keep their
    signs, since the interval of a biased model need not hold zero.
    """
    outward = np.array([[-1.0], [1.0]])
    usual = outward * interval.residuals(eta)
    excess = np.zeros(usual.shape)
    wider_by_flag = {"unseen level": model.unseen_intervals, "imputed": model.gap_intervals}
    for flag, intervals in wider_by_flag.items():
        for name, wider in intervals.items():
            marked = flags[flag, name]
            if not np.count_nonzero(marked):
                continue
            added = _signed_square(outward * wider.residuals(eta)) - _signed_square(usual)
            excess[:, marked] += np.maximum(added, 0)[:, marked]
    squares = _signed_square(usual) + excess
    margins = np.where(excess > 0, np.sign(squares) * np.sqrt(np.abs(squares)), usual)
    return np.asarray(outward * margins)


def _signed_square(margins: Matrix) -> Matrix:
    return margins * np.abs(margins)
