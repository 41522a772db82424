"""What the scores of `regx cv` amount to: ties, and findings."""

from collections.abc import Iterator

import numpy as np

from regx.engine.search import Curve, Scores
from regx.experiments.accuracy import Accuracy
from regx.experiments.study import Study
from regx.phrases import MODEL_NAMES, flag, listing, number, short
from regx.result import Finding


def tied(study: Study, scores: Scores) -> bool:
    """Whether a model's best is within one standard error of the winner's."""
    winner = study.selected.scores
    return not _better(winner, scores) and not _better(scores, winner)


def _better(scores: Scores, other: Scores) -> bool:
    return bool(scores.within_noise < other.loss[other.best])


def beats_the_mean(study: Study, scores: Scores) -> bool:
    """Folds of groups or times can differ so much that everything ties, so a large gain that shows
    fold by fold counts too."""
    mean, folds = study.search.mean, len(study.folding.labels.validated)
    gains = ((mean.mse - scores.mse[scores.best]) / mean.divisor)[:, :folds]
    average = mean.average.one_repeat
    clear = average.mean(gains)[0] > max(3 * average.standard_error(gains)[0], 0.25 * mean.loss[0])
    return bool(clear) or _better(scores, mean)


def of_search(study: Study, curves: list[Curve]) -> Iterator[Finding]:
    search = study.search
    winner, ols = study.selected.scores, search.best("ols").scores
    gain = (winner.loss[winner.best] - ols.loss[ols.best]) / search.mean.loss[0]
    if gain > 1e-3 and _better(ols, winner) and beats_the_mean(study, ols):
        message = (
            f"Plain OLS, with CV RMSE {number(ols.rmse[ols.best])}, beats every "
            "listed model by more than a standard error, so their penalties are too strong."
        )
        yield Finding(
            "ols_is_better", [], message, flag("model", "ols", *study.config.models), "serious"
        )
    elif not beats_the_mean(study, winner):
        mean, best = (s.rmse[s.best] for s in (search.mean, study.selected.scores))
        message = (
            f"The mean is as good as any model: guessing it has CV RMSE {number(mean)}, and the "
            f"best model's {number(best)} is not better by a standard error."
        )
        yield Finding("no_signal", [], message, None, "serious")
    if search.pooled and study.config.cv.metric == "r2":
        message = (
            "R2 is not defined in a fold of one row or of one target value, so each fold's error "
            "is set against the variance of all the training rows."
        )
        yield Finding("pooled_r2", [], message, None, "note")
    for curve in curves:
        model, alphas, point = curve.path.penalty.model, curve.path.alphas, curve.scores.best
        name, key = MODEL_NAMES[model], f"--set models.{model}.alphas="
        given = study.config.models[model].alphas is not None
        if len(alphas) > 1 and point == len(alphas) - 1:
            message = f"The {name} is best at its smallest alpha, {short(alphas[-1])}: "
            message += "no penalty needed, or less than this grid offers."
            yield Finding("grid_edge", [], message, key if given else None, "note")
        elif len(alphas) > 1 and point == 0 and given:
            message = f"The {name} is best at its largest alpha, {short(alphas[0])}, "
            more = curve.path.nonzero[0] > 0
            message += "so a stronger penalty may do better." if more else "which keeps no feature."
            yield Finding("grid_edge", [], message, key if more else None)


def of_test(accuracy: Accuracy) -> Iterator[Finding]:
    ours, guess = accuracy.test["test_rmse"], accuracy.mean["test_rmse"]
    if ours is not None and guess is not None and ours > guess * (1 + 1e-9):
        yield loses("On the held-out rows", ours, guess)
    yield from _dominant_rows(accuracy)
    for name, errors in accuracy.new_levels.items():
        message = (
            f"The model leans on {name}. For a level of it that was never seen, expect an RMSE of "
            f"{number(errors.rmse, 3)} (mean absolute error {number(errors.mae, 3)}); predict "
            "gives such rows a wider interval."
        )
        yield Finding("unseen_levels", [name], message, flag("group", name), "note")
    if accuracy.log_correction != 1:
        message = (
            f"Predictions are exp of the fit times {number(accuracy.log_correction)}, so that "
            "they add up to the actual total; plain exp gives the typical value."
        )
        undo, treatment = "--set data.log_correction=false", {"data.log_correction": True}
        yield Finding("log_correction", [], message, undo, "note", treatment)


def _dominant_rows(accuracy: Accuracy) -> Iterator[Finding]:
    """The rows that each make over a quarter of the squared error, and are far beyond the rest."""
    scored, worst = accuracy.scored, accuracy.tables["worst_rows"]
    rows = int(np.count_nonzero(worst["share_of_error"] > 0.25))
    if not rows or scored.rows < 5 + rows:
        return
    share, weight = worst["share_of_error"][:rows].sum(), scored.worst[3, :rows].sum()
    without = np.sqrt(scored.squares * max(1 - share, 0.0) / (scored.weight - weight))
    if np.abs(worst["residual"][:rows]).min() > 5 * without:
        named = [
            f"{worst['line'][k]} (it has {short(worst['actual'][k])}, and is predicted at "
            f"{short(worst['predicted'][k])})"
            for k in range(rows)
        ]
        which = "held-out" if accuracy.split == "test" else "out-of-fold"
        message = (
            f"Line{'s' * (rows > 1)} {listing(named)} alone make{'s' * (rows == 1)} {share:.0%} of "
            f"the {which} squared error: the RMSE is {number(scored.rmse, 3)}, and would otherwise "
            f"be {number(without, 3)}."
        )
        yield Finding("dominant_row", [], message)


def loses(where: str, ours: float, guess: float) -> Finding:
    message = (
        f"{where}, the model does worse than guessing the mean: RMSE {number(ours)} against "
        f"{number(guess)}. Either it does not carry over to new rows, or a few extreme ones decide."
    )
    return Finding("fails_test", [], message, None, "serious")


def too_good(study: Study, accuracy: Accuracy) -> Iterator[Finding]:
    """The data check tries three columns at a time; this catches what more of them give away."""
    scores, mean = study.selected.scores, study.search.mean
    named = any(finding.kind.endswith("exact_fit") for finding in study.findings)
    # A label's own effects can be most of the variance, and that has a finding of its own.
    named |= bool(accuracy.new_levels)
    if not named and (left := (scores.rmse[scores.best] / mean.rmse[0]) ** 2) < 1e-3:
        message = (
            f"The columns give the target almost exactly, leaving {left:.0e} of its variance. If "
            "some are worked out from it, or with it, drop them: new rows will not have them."
        )
        yield Finding("nearly_exact_fit", [], message, None, "serious")
