"""Views of `regx evaluate`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from regx.output.views.base import MOST_ROWS, Screen, View, as_text, cell, view
from regx.output.views.outcomes import averages_note, groups_view, score_text, share_below_column
from regx.phrases import count, listing, number, percentage
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.evaluate.outcome import Difference, Evaluation

# The terminal shows so many levels. One with fewer rows than the second says little.
SHOWN_LEVELS = 8
FEWEST_IN_A_LEVEL = 10
_VERDICTS = {
    "better": "The model is better than {}.",
    "worse": "The model is worse than {}.",
    "unclear": "These rows cannot tell the model from {}.",
}
_RESCALED = {
    "better": "it is better once both have the right total",
    "worse": "it is worse once both have the right total",
    "unclear": "not clearly so once both have the right total",
}


def evaluation_heading(evaluation: Evaluation) -> str:
    rows = count(evaluation.rows, "row")
    return f"Predicting {evaluation.target.predicted}, on {rows} of {evaluation.source}"


def evaluation_screen(evaluation: Evaluation) -> Screen:
    screen: Screen = [
        list(comparison_sentences(evaluation)),
        scores_view(evaluation),
        [*calibration_sentences(evaluation), *further_sentences(evaluation)],
        deciles_view(evaluation),
        furthest_levels_view(evaluation, SHOWN_LEVELS),
    ]
    return list(filter(None, screen))


def scores_view(evaluation: Evaluation) -> View:
    """Each stated score with its interval, beside what the model's own held-out rows gave."""
    scores = evaluation.scores
    rows = []
    for metric in evaluation.target.stated_metrics:
        name = metric.name
        low, high = (scores[f"{name}_{end}"] for end in ("low", "high"))
        before = evaluation.expected.get(f"test_{name}")
        # A deviance of risk sets grows with their size, so that two tables' cannot be compared.
        if (
            evaluation.target.family.has_risk_sets
            and metric is not evaluation.target.ranking_metric
        ):
            before = None
        rows.append(
            {
                "": metric.label,
                "here": score_text(metric, scores[name]),
                "95% interval": ""
                if math.isnan(low)
                else " to ".join(score_text(metric, end) for end in (low, high)),
                "when trained": "" if before is None else score_text(metric, before),
            }
        )
    roles = evaluation.roles
    notes = [f"Rows weigh by {roles['weights']}."] if roles["weights"] else []
    dependent = [f"of one {roles['group']}"] if roles["group"] else []
    dependent += [f"near each other in {roles['time']}"] if roles["time"] else []
    if dependent and any(row["95% interval"] for row in rows):
        notes.append(f"The intervals allow for alike errors in rows {', or '.join(dependent)}.")
    return view("Scores", rows, as_text(*rows[0]), " ".join(notes))


def comparison_sentences(evaluation: Evaluation) -> Iterator[str]:
    """Yield the verdict on the rival, if there is one, and the figures behind it."""
    comparison = evaluation.comparison
    if comparison is None:
        return
    errors = comparison.errors
    rescaled = comparison.rescaled
    verdict = _VERDICTS[errors.verdict].format(comparison.against)
    if rescaled and rescaled.verdict != errors.verdict:
        verdict = f"{verdict.removesuffix('.')}, but {_RESCALED[rescaled.verdict]}."
    yield verdict
    yield f"On the same {count(comparison.rows, 'row')}, {_scores_and_gap(errors)}."
    yield from comparison.notes
    if rescaled:
        yield (
            f"{comparison.against} adds up to {comparison.total_ratio:.0%} of the actual total, "
            f"which counts against it. With both totals put right, {_scores_and_gap(rescaled)}."
        )


def _scores_and_gap(errors: Difference) -> str:
    metric = errors.metric
    text = (
        f"the model's {metric.label} is {score_text(metric, errors.model)}, against "
        f"{score_text(metric, errors.rival)}"
    )
    if not errors.low < errors.high:
        return text
    sign = 1 if errors.difference >= 0 else -1
    way = "higher" if errors.model >= errors.rival else "lower"
    gap, low, high = (number(sign * end, 3) for end in (errors.difference, errors.low, errors.high))
    ends = f"{low} to {high}" if sign > 0 else f"{high} to {low}"
    return f"{text}: {way} by {gap} (95% interval {ends})"


def calibration_sentences(evaluation: Evaluation) -> Iterator[str]:
    calibration = evaluation.calibration
    target = evaluation.target
    predicted, actual = map(target.average_text, (calibration.predicted, calibration.actual))
    if target.link == "log" and calibration.actual:
        ratio = calibration.predicted / calibration.actual
        yield f"The model expects {ratio:.0%} of the actual total of {target.outcome}."
    elif target.family.fits_the_mean:
        yield f"On average it predicts {predicted}, against {actual} ({target.average_name})."
    if math.isnan(calibration.slope_low):
        return
    meaning = "which does not rule out the ideal of 1"
    if calibration.slope_high < 1:
        meaning = "so the predictions differ from row to row more than the outcomes bear out"
    elif calibration.slope_low > 1:
        meaning = "so the outcomes differ from row to row more than the predictions say"
    yield (
        f"The calibration slope is {calibration.slope:.2f} (95% interval "
        f"{calibration.slope_low:.2f} to {calibration.slope_high:.2f}), {meaning}."
    )


def further_sentences(evaluation: Evaluation) -> Iterator[str]:
    """Yield how the prediction interval and the decision fare, and what has drifted."""
    if "coverage" in evaluation.scores:
        promised = percentage(evaluation.expected["coverage"] or 0)
        held = evaluation.scores["coverage"]
        yield f"The {promised} prediction interval holds {held:.0%} of the rows."
    if evaluation.decision:
        yield from evaluation.decision.sentences(evaluation.target.positive, "these rows")
    yield (
        f"Drift: {listing(evaluation.drift, 10)}." if evaluation.drift else "No column has drifted."
    )


def deciles_view(evaluation: Evaluation) -> View:
    return groups_view(evaluation.tables["deciles"], evaluation.target, "The rows")


def furthest_levels_view(evaluation: Evaluation, most: int = MOST_ROWS) -> View:
    levels = [
        level
        for level in records(evaluation.tables.get("levels", {}))
        if level["standard_error"] and level["rows"] >= FEWEST_IN_A_LEVEL
    ]
    levels.sort(
        key=lambda level: -abs(level["actual"] - level["predicted"]) / level["standard_error"]
    )
    note = (
        f"Of {count(len(levels), 'level')} with {FEWEST_IN_A_LEVEL} or more rows. By chance, one "
        "in twenty is off by two standard errors, and more in a forecast."
    )
    return levels_view(evaluation, "The levels that are furthest off", levels[:most], note)


def levels_view(
    evaluation: Evaluation, title: str, levels: list[dict[str, Any]], note: str
) -> View:
    target = evaluation.target
    columns = {
        **as_text("column", "level"),
        "rows": cell("rows", "{:,}".format),
        "predicted": cell("predicted", target.average_text),
        "actual": cell("actual", target.average_text),
        "± SE": cell("standard_error", target.average_text),
        target.headline.label: cell(target.headline.name),
    }
    columns |= share_below_column(evaluation.tables["deciles"])
    note = f"{note} {averages_note(target)}".strip()
    return view(title, levels, columns, note, left=2, most=1000, rest="levels.csv")
