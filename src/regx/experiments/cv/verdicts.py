"""What the scores of `regx cv` amount to: ties, and findings."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from regx.engine.families.metrics import DEVIANCE
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.ridge import OLS
from regx.engine.selection.parsimony import LEAST_GAIN, gain
from regx.engine.selection.scores import Scores
from regx.engine.selection.search import ScoredPath
from regx.experiments.contest import Contest
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import CurvesTried
from regx.experiments.study import Study
from regx.phrases import flag, listing, number, percentage, short
from regx.result import Finding

# Choosing among models gains a few rows' worth of loss on pure noise. So many are beyond that.
ROWS_OF_GAIN = 30


def tied(scores: Scores, winner: Scores) -> bool:
    """Whether a model's best is within one standard error of the winner's."""
    return not _better(winner, scores) and not _better(scores, winner)


def _better(scores: Scores, other: Scores) -> bool:
    """Whether the first is better by more than its own standard error."""
    return scores.within_noise < other.lowest


def beats_the_mean(contest: Contest, scores: Scores) -> bool:
    """Whether a model is better by a standard error, or by a gain that shows fold by fold.

    Folds of groups, of times or of rare events can differ so much that by the first test everything
    ties. The second pairs the two errors within each fold, which takes those differences out. A few
    folds can agree by luck, so the gain must also be more than so many rows would give by chance.
    """
    search = contest.search
    null, own = search.null.by_repeat()[0], scores.by_repeat()[0]
    gains = null.losses(null.metric) - own.losses(own.metric)[scores.best]
    gain, error = null.average.mean(gains)[0], null.average.standard_error(gains)[0]
    row_loss = min(search.null.lowest, contest.study.target.largest_chance_loss)
    beyond_chance = min(0.25, ROWS_OF_GAIN / search.curves[0].path.preparation.centre.rows)
    return bool(gain > max(3 * error, beyond_chance * row_loss)) or _better(scores, search.null)


def search_findings(contest: Contest) -> Iterator[Finding]:
    """What the cross-validation shows: an unbeaten baseline, or a grid that is too short."""
    study = contest.study
    search, headline = contest.search, study.target.headline
    winner, ols = contest.selected.scores, study.unpenalised and study.unpenalised.scores

    def stated(scores: Scores) -> str:
        return number(scores.value(headline)[scores.best])

    if ols is None:
        message = "The models are not compared with a fit that has no penalty, since " + (
            "with so many levels that would take longer than they do."
            if study.baseline_is_too_costly
            else f"none was found: {search.left_out[OLS.name].message}"
        )
        yield Finding("no_unpenalised_fit", [], message, None, "note")
    matters = ols and (winner.lowest - ols.lowest) / search.null.lowest > 1e-3
    if ols and matters and _better(ols, winner) and beats_the_mean(contest, ols):
        message = (
            f"The fit with no penalty, with CV {headline.label} {stated(ols)}, beats every listed "
            "model by more than a standard error, so their penalties are too strong."
        )
        fix = " ".join(flag("model", name) for name in (OLS.name, *contest.models))
        yield Finding("ols_is_better", [], message, fix, "serious", action="let it compete")
    elif not beats_the_mean(contest, winner):
        message = (
            f"{study.target.baseline.capitalize()} is as good as any model: guessing it has CV "
            f"{headline.label} {stated(search.null)}, and the best model's {stated(winner)} is not "
            "clearly better. That usually takes more rows, or other columns."
        )
        yield Finding("no_signal", [], message, None, "serious")
    if search.pooled and winner.metric.higher_is_better:
        message = (
            f"{winner.metric.label} is not defined in a fold of one row or of one target value, so "
            "each fold's error is set against the variance of all the training rows."
        )
        yield Finding("pooled_r2", [], message, None, "note")
    for name, model in study.config.contenders.items():
        # In an automatic run, the grids of the models that lost are of no concern.
        if not study.config.automatic or name == contest.selected.path.penalty.name:
            yield from _grid_edge(contest.models[name], given=model.alphas is not None)


def _grid_edge(curve: ScoredPath, given: bool) -> Iterator[Finding]:
    penalty, alphas = curve.path.penalty, curve.path.alphas
    automatic = f"--set models.{penalty.name}.alphas="
    if curve.edge == "bottom":
        message = f"The {penalty.label} is best at its smallest alpha, {short(alphas[-1])}: "
        message += "no penalty needed, or less than this grid offers."
        yield Finding(
            "grid_edge",
            [],
            message,
            automatic if given else None,
            "note",
            action="let regx choose the grid",
        )
    elif curve.edge == "top" and given:
        message = f"The {penalty.label} is best at its largest alpha, {short(alphas[0])}, "
        more = curve.path.nonzero[0] > 0
        message += "so a stronger penalty may do better." if more else "which keeps no feature."
        yield Finding(
            "grid_edge", [], message, automatic if more else None, action="let regx choose the grid"
        )


def accuracy_findings(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """What the selected model's predictions show, row by row."""
    headline, other = study.target.row_metrics
    ours, guess = accuracy.test[headline.name], accuracy.mean[headline.name]
    if ours is not None and guess is not None and ours > guess * (1 + 1e-9):
        yield worse_than_guessing("On the held-out rows", study, ours, guess)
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
            f"{headline.label} {number(errors.scores[headline.name], 3)} and {other.label} "
            f"{number(errors.scores[other.name], 3)}"
        )
        message += "; predict gives such rows a wider interval." if errors.interval else "."
        yield Finding(
            "unseen_levels",
            [name],
            message,
            flag("group", name),
            "note",
            action="build it for new levels",
        )
    if accuracy.log_correction != 1:
        message = (
            f"Predictions are exp of the fit times {number(accuracy.log_correction)}, so that "
            "they add up to the actual total; plain exp gives the typical value."
        )
        undo, treatment = "--set data.log_correction=false", {"data.log_correction": True}
        yield Finding(
            "log_correction", [], message, undo, "note", treatment, action="use the plain exp"
        )


def _dominant_rows(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """The rows that each make over a quarter of the deviance, and are far beyond the rest."""
    target, unit = study.target, study.dataset.source.table.unit
    guess = accuracy.mean[DEVIANCE.name] or study.search.null.value(DEVIANCE)[0]
    scored, worst = accuracy.scored, accuracy.tables["worst_rows"]
    rows = int(np.count_nonzero(worst["share_of_error"] > 0.25))
    if not rows or scored.rows < 5 + rows:
        return
    own, share = scored.worst.take(slice(rows)), worst["share_of_error"][:rows].sum()
    total, weight = scored.sums["deviance"], scored.sums["weight"]
    without = total * max(1 - share, 0.0) / (weight - own.weights.sum())
    smallest = (scored.deviances(own) / own.weights).min()
    # Beside tiny errors, a small one can dominate and still be no slip.
    least_miss = target.least_slip(guess)
    if smallest > max(25 * without, least_miss):
        now, otherwise = (target.headline.of_deviance(d) for d in (total / weight, without))
        named = [
            f"{worst['line'][k]} (its target is {short(worst['actual'][k])}, and its prediction "
            f"{short(worst['predicted'][k])})"
            for k in range(rows)
        ]
        which = "held-out" if accuracy.split == "test" else "out-of-fold"
        message = (
            f"{unit.capitalize()}{'s' * (rows > 1)} {listing(named)} alone "
            f"make{'s' * (rows == 1)} {share:.0%} of "
            f"the {which} {target.wording.loss}: the {target.headline.label} is {number(now, 3)}, "
            f"and would otherwise be {number(otherwise, 3)}. Check for a slip there, or for a kind "
            "of row that the model should not be used on."
        )
        yield Finding("dominant_row", [], message)


def worse_than_guessing(where: str, study: Study, ours: float, guess: float) -> Finding:
    message = (
        f"{where}, the model does worse than guessing {study.target.baseline}: "
        f"{study.target.headline.label} {number(ours)} against {number(guess)}. Either it does not "
        "carry over to new rows, or a few extreme ones decide; cv/worst_rows.csv lists those."
    )
    return Finding("fails_test", [], message, None, "serious")


def nearly_exact_fit(contest: Contest, accuracy: Accuracy) -> Iterator[Finding]:
    """The data check tries three columns at a time; this catches what more of them give away."""
    study, scores, null = contest.study, contest.selected.scores, contest.search.null
    named = any(finding.kind.endswith("exact_fit") for finding in study.findings)
    # A label's own effects can be most of the variance, and that has a finding of its own.
    if named or accuracy.new_levels:
        return
    if (left := scores.value(DEVIANCE)[scores.best] / null.value(DEVIANCE)[0]) < 1e-3:
        fit, variables = contest.selected.fit(study.config.cv.rule), study.dataset.variables
        sizes = np.sqrt(np.bincount(fit.preparation.terms, fit.standardized[0] ** 2))
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= sizes.max() / 10)]
        columns = (j for term in largest for j in fit.preparation.basis.terms[term].columns)
        names = [variables[j].name for j in dict.fromkeys(columns)]
        message = (
            f"The columns give the target almost exactly, leaving {left:.0e} of the "
            f"{study.target.wording.loss} of {study.target.baseline}. The model leans most on "
            f"{listing(names)}. If some are worked out from the target, or with it, drop them: new "
            "rows will not have them."
        )
        yield Finding("nearly_exact_fit", names, message, None, "serious")


def curves_tried(contest: Contest) -> CurvesTried:
    if contest.no_curves is not None:
        return CurvesTried(None, contest.no_curves)
    if contest.curves is None or not contest.study.fitted_lines:
        return CurvesTried(None, "Curves and straight lines could not both be fitted.")
    chosen, headline = contest.selected, contest.study.target.headline
    won = chosen.path.penalty.own_basis
    additive = chosen if won else contest.search.best(Additive.name)
    gained = gain(additive.scores, contest.study.best_line.scores, headline)
    what = "Curves and pairs" if cast(Additive, additive.path.penalty).pairs else "Curves"
    cut = f"cut the straight lines' cross-validated {headline.label} by"
    if won:
        return CurvesTried(gained, f"{what} {cut} {percentage(gained)}.")
    if gained < 0.001:
        return CurvesTried(gained, "Curves were tried, and did no better than straight lines.")
    why = "which is within noise" if gained > LEAST_GAIN else "too little to give up the lines for"
    return CurvesTried(gained, f"{what} {cut} {percentage(gained)}, {why}.")
