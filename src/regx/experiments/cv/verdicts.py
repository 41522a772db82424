"""What the scores of `regx cv` amount to: ties, and findings."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from regx.engine.families.metrics import DEVIANCE, MAE, RMSE
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.ridge import OLS
from regx.engine.selection.additive import AdditiveFolds
from regx.engine.selection.parsimony import LEAST_GAIN
from regx.engine.selection.scores import Scores
from regx.engine.selection.search import ScoredPath
from regx.engine.term_sizes import largest_columns
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import CurvesTried
from regx.experiments.forecast.origins import Origins
from regx.experiments.forecast.outcome import ForecastScores
from regx.experiments.study import Study
from regx.phrases import flag, listing, number, percentage, short
from regx.result import Finding

# On pure noise, choosing among models gains a few rows' worth of loss. A real gain exceeds this.
ROWS_OF_GAIN = 30
# The steady gain on the mean that shows a forecast to have a signal: about a tenth of the deviance.
LEAST_STEADY_GAIN = 0.05


def tied(scores: Scores, winner: Scores) -> bool:
    """Whether a model's best is within one standard error of the winner's."""
    return not _better(winner, scores) and not _better(scores, winner)


def _better(scores: Scores, rival: Scores) -> bool:
    """Whether `scores` beats `rival` by more than the standard error of `scores`."""
    return scores.within_noise < rival.lowest


def _clearly_better(scores: Scores, rival: Scores, null: Scores) -> bool:
    """Whether `scores` beats `rival` by a standard error, and by 0.1% of the null fit's loss."""
    return _better(scores, rival) and (rival.lowest - scores.lowest) / null.lowest > 1e-3


def beats_the_mean(study: Study, scores: Scores) -> bool:
    """Whether a model beats the null fit: by a standard error, or in a test paired by fold.

    Folds of groups, of times or of rare events can differ so much that everything is within a
    standard error. Pairing takes those differences out. A few folds can agree by luck, so the
    paired gain must also exceed the loss of `ROWS_OF_GAIN` rows.
    """
    search = study.contest.search
    null = search.null.by_repeat()[0]
    model = scores.by_repeat()[0]
    gains = null.losses(null.metric) - model.losses(model.metric)[scores.best]
    mean_gain = null.average.mean(gains)[0]
    error = null.average.standard_error(gains)[0]
    row_loss = min(search.null.lowest, study.target.largest_chance_loss)
    beyond_chance = min(0.25, ROWS_OF_GAIN / search.scored_paths[0].path.preparation.centre.rows)
    gains_fold_by_fold = bool(mean_gain > max(3 * error, beyond_chance * row_loss))
    return gains_fold_by_fold or _better(scores, search.null) or _forecasts_better(study, scores)


def _forecasts_better(study: Study, scores: Scores) -> bool:
    """Whether a model of the time steadily beats the null fit, once it has had history enough."""
    if study.trainer.time is None or study.timeline is None:
        return False
    labels = study.folds.labels
    model = scores.deviance[scores.best]
    null = study.contest.search.null.deviance[0]
    gain = Origins.of(study.timeline, labels).steady_gain(np.array(labels.validated), model, null)
    return gain > LEAST_STEADY_GAIN


def prefers_additive(study: Study) -> bool:
    """Whether the run prefers the additive model, since the mean of the folds says little."""
    has_additive = study.contest.additive is not None
    return study.config.automatic and study.trainer.time is not None and has_additive


def search_findings(study: Study) -> Iterator[Finding]:
    """Yield findings on the search, such as an unbeaten baseline or a grid that is too short."""
    search = study.contest.search
    headline = study.target.headline
    winner = study.contest.selected.scores
    unpenalised = study.trainer.unpenalised
    ols = unpenalised.scores if unpenalised else None

    def stated(scores: Scores) -> str:
        return number(scores.at_best(headline))

    if ols is None:
        reason = "on a table of this size that would take longer than they do."
        if not study.trainer.baseline_is_too_costly:
            reason = f"none was found: {search.left_out[OLS.name].message}"
        message = f"The models are not compared with a fit that has no penalty, since {reason}"
        yield Finding("no_unpenalised_fit", [], message, None, "note")
    # The fit with no penalty has every column, so under a limit on them it is no rival.
    is_limited = study.trainer.settings.terms.max_columns is not None
    if (
        ols
        and not is_limited
        and not prefers_additive(study)
        and _clearly_better(ols, winner, search.null)
        and beats_the_mean(study, ols)
    ):
        message = (
            f"The fit with no penalty, with CV {headline.label} {stated(ols)}, beats every listed "
            "model by more than a standard error, so their penalties are too strong."
        )
        fix = " ".join(flag("model", name) for name in (OLS.name, *study.contest.models))
        yield Finding("ols_is_better", [], message, fix, "serious", action="let it compete")
    elif not beats_the_mean(study, winner):
        message = (
            f"{study.target.baseline.capitalize()} is as good as any model: guessing it has CV "
            f"{headline.label} {stated(search.null)}, and the best model's {stated(winner)} is not "
            "clearly better. That usually takes more rows, or other columns."
        )
        if is_limited:
            message += " A higher features.max_columns may help."
        yield Finding("no_signal", [], message, None, "serious")
    if search.pooled and winner.metric.higher_is_better:
        message = (
            f"{winner.metric.label} is not defined in a fold of one row or of one target value, so "
            "each fold's error is set against the variance of all the training rows."
        )
        yield Finding("pooled_r2", [], message, None, "note")
    for name, model in study.config.contenders.items():
        # In an automatic run, the grids of the models that lost are of no concern.
        if not study.config.automatic or name == study.contest.selected.path.penalty.name:
            yield from _grid_edge(study.contest.models[name], is_given=model.alphas is not None)


def _grid_edge(curve: ScoredPath, is_given: bool) -> Iterator[Finding]:
    """Yield a finding if the best alpha ends its grid. `is_given` says the config set the grid."""
    penalty = curve.path.penalty
    alphas = curve.path.alphas
    automatic_grid = f"--set models.{penalty.name}.alphas="
    action = "let regx choose the grid"
    if curve.edge == "bottom" and (is_given or not penalty.has_complete_grid):
        message = (
            f"The {penalty.label} is best at its smallest alpha, {short(alphas[-1])}: "
            "no penalty needed, or less than this grid offers."
        )
        fix = automatic_grid if is_given else None
        yield Finding("grid_edge", [], message, fix, "note", action=action)
    elif curve.edge == "top" and is_given:
        message = f"The {penalty.label} is best at its largest alpha, {short(alphas[0])}, "
        has_features = curve.path.nonzero[0] > 0
        message += (
            "so a stronger penalty may do better." if has_features else "which keeps no feature."
        )
        fix = automatic_grid if has_features else None
        yield Finding("grid_edge", [], message, fix, action=action)


def accuracy_findings(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """Yield findings on the selected model's held-out or out-of-fold predictions."""
    headline, second_metric = study.target.row_metrics
    error = accuracy.test[headline.name]
    guess_error = accuracy.mean[headline.name]
    # A level that follows the time is never quite the mean, even on noise.
    margin = LEAST_GAIN if prefers_additive(study) else 1e-9
    if error is not None and guess_error is not None and error > guess_error * (1 + margin):
        yield worse_than_guessing("On the held-out rows", study, error, guess_error)
    if study.dataset.validation.splitter.classes and not np.ptp(accuracy.scored.sample.observed):
        message = "The held-out rows are all of one class, so their scores say little. Go by the "
        message += "cross-validated ones."
        fix = "--set holdout.size=0"
        if marker := study.dataset.named("train"):
            dropped = flag("drop", *study.config.data.drop, *marker)
            fix = f"--set holdout.train_column= {dropped} {fix}"
        yield Finding("one_class_held_out", [], message, fix, "serious", action="hold no rows out")
    yield from _dominant_rows(study, accuracy)
    for name, errors in accuracy.new_levels.items():
        message = (
            f"The model leans on {name}. For a level of it that was never seen, expect "
            f"{headline.label} {number(errors.scores[headline.name], 3)} and {second_metric.label} "
            f"{number(errors.scores[second_metric.name], 3)}"
        )
        message += "; predict gives such rows a wider interval." if errors.interval else "."
        fix = flag("group", name)
        action = "build it for new levels"
        yield Finding("unseen_levels", [name], message, fix, "note", action=action)
    if accuracy.log_correction != 1:
        message = (
            f"Predictions are exp of the fit times {number(accuracy.log_correction)}, so that "
            "they add up to the actual total; plain exp gives the typical value."
        )
        undo = "--set data.log_correction=false"
        treatment = {"data.log_correction": True}
        yield Finding(
            "log_correction", [], message, undo, "note", treatment, action="use the plain exp"
        )


def against_naive(
    forecast: ForecastScores | None, accuracy: Accuracy, *, ties_the_mean: bool
) -> Iterator[Finding]:
    """Yield a finding if a forecast loses to the naive one, or clearly beats only the mean."""
    if forecast is None or forecast.has_skill or (ties_the_mean and not forecast.is_worse):
        return
    errors = forecast.errors
    naive = forecast.naive_errors
    figures = listing(
        [
            f"{metric.label} {number(errors[metric.name])} against {number(naive[metric.name])}"
            for metric in (RMSE, MAE)
        ]
    )
    rows = "held-out" if accuracy.split == "test" else "out-of-fold"
    standing = "worse" if forecast.is_worse else "not clearly better"
    message = (
        f"The model is {standing} than {forecast.naive.words}. On the {rows} rows it has {figures}"
    )
    if forecast.is_better:
        message += ", but its gain does not hold from one period to the next, and may be luck."
    elif forecast.is_steadily_better:
        message += ", though it did better in earlier periods."
    else:
        message += "."
    is_mixed = forecast.is_better or forecast.is_steadily_better
    yield Finding("naive_is_as_good", [], message, None, "caution" if is_mixed else "serious")


def _dominant_rows(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """Yield a finding on outliers that each make more than a quarter of the deviance."""
    target = study.target
    scored = accuracy.scored
    worst = accuracy.tables["worst_rows"]
    dominant = int(np.count_nonzero(worst["share_of_error"] > 0.25))
    if not dominant or scored.rows < 5 + dominant:
        return
    rows = scored.worst.take(slice(dominant))
    share = worst["share_of_error"][:dominant].sum()
    mean_of_rest = (
        scored.sums["deviance"] * max(1 - share, 0.0) / (scored.sums["weight"] - rows.weights.sum())
    )
    # Beside tiny errors, a small one can dominate without being a mistake in the data.
    guess_deviance = accuracy.mean[DEVIANCE.name] or study.trainer.lines.null.at_best(DEVIANCE)
    least_slip = max(25 * mean_of_rest, target.least_slip(guess_deviance))
    if (scored.deviances(rows) / rows.weights).min() <= least_slip:
        return
    named = [
        f"{worst['line'][k]} (its target is {short(worst['actual'][k])}, and its prediction "
        f"{short(worst['predicted'][k])})"
        for k in range(dominant)
    ]
    listed = listing(named)
    unit = study.dataset.source.table.unit.capitalize()
    subject = f"{unit}s {listed} alone make" if dominant > 1 else f"{unit} {listed} alone makes"
    which = "held-out" if accuracy.split == "test" else "out-of-fold"
    error = target.headline.of_deviance(scored.mean("deviance"))
    error_without = target.headline.of_deviance(mean_of_rest)
    message = (
        f"{subject} {share:.0%} of the {which} {target.wording.loss}: the {target.headline.label} "
        f"is {number(error, 3)}, and would otherwise be {number(error_without, 3)}. Check for a "
        "slip there, or for a kind of row that the model should not be used on."
    )
    yield Finding("dominant_row", [], message)


def worse_than_guessing(where: str, study: Study, error: float, guess_error: float) -> Finding:
    message = (
        f"{where}, the model does worse than guessing {study.target.baseline}: "
        f"{study.target.headline.label} {number(error)} against {number(guess_error)}. Either it "
        "does not carry over to new rows, or a few extreme ones decide; cv/worst_rows.csv lists "
        "those."
    )
    return Finding("fails_test", [], message, None, "serious")


def nearly_exact_fit(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """Yield a finding if many columns together leak the target; the data check tries only three."""
    already_named = any(finding.kind.endswith("exact_fit") for finding in study.findings)
    # A category of many levels can explain most of the variance, and has its own finding.
    if already_named or accuracy.new_levels:
        return
    scores = study.contest.selected.scores
    unexplained = scores.at_best(DEVIANCE) / study.contest.search.null.at_best(DEVIANCE)
    if unexplained < 1e-3:
        largest = largest_columns(study.contest.fit, least_share=0.1)
        variables = [study.contest.fit.preparation.basis.variables[j] for j in largest]
        names = [variable.name for variable in variables]
        # New rows will have their date and their unit.
        labels = study.timeline.unit_columns if study.timeline else ()
        if all(one.is_time or one.cycle or one.name in labels for one in variables):
            return
        message = (
            f"The columns give the target almost exactly, leaving {unexplained:.0e} of the "
            f"{study.target.wording.loss} of {study.target.baseline}. The model leans most on "
            f"{listing(names)}. If some are worked out from the target, or with it, drop them: new "
            "rows will not have them."
        )
        yield Finding("nearly_exact_fit", names, message, None, "serious")


def texts_not_tried(study: Study) -> Iterator[Finding]:
    """Yield a finding if the table has text, and the run has no additive model to use it."""
    names = [variable.name for variable in study.training.texts]
    if names and study.contest.additive is None:
        message = f"The words of {listing(names)} are not used, since only the additive model can."
        yield Finding("text_not_used", names, f"{message} {curves_tried(study).message}")


def curves_tried(study: Study) -> CurvesTried:
    """What an automatic run's curves gained on its straight lines, or why they were not tried."""
    contest = study.contest
    if contest.no_curves is not None:
        return CurvesTried(None, contest.no_curves)
    additive = contest.additive
    if additive is None or not study.trainer.fitted_lines:
        return CurvesTried(None, "Curves and straight lines could not both be fitted.")
    headline = study.target.headline
    won = contest.selected is additive
    gained = contest.gain(additive)
    what = "Curves and interactions" if cast(Additive, additive.path.penalty).pairs else "Curves"
    if any(part.is_of_text for part in cast(AdditiveFolds, additive.folds).whole.terms.parts):
        what = "Words, with any curves,"
    cut = f"cut the straight lines' cross-validated {headline.label} by {percentage(gained)}"
    if study.trainer.best_line.scores.at_best(headline) > study.target.largest_chance_loss:
        cut += f" of a coin toss's {headline.label}"
    if won and gained < LEAST_GAIN:
        reason = "Under time the additive model is kept, since only it follows the level."
        return CurvesTried(gained, reason)
    if won:
        return CurvesTried(gained, f"{what} {cut}.")
    if gained < 0.001:
        return CurvesTried(gained, "Curves were tried, and did no better than straight lines.")
    why = "which is within noise" if gained > LEAST_GAIN else "too little to give up the lines for"
    return CurvesTried(gained, f"{what} {cut}, {why}.")
