"""Views of how predictions fare. One that only some targets have is empty without its table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.output.views.base import View, cell, p_text, percent, view
from regx.phrases import number, percentage, short
from regx.result import ResultTable, records

if TYPE_CHECKING:
    from regx.engine.families.metrics import Metric
    from regx.experiments.cv.outcome import CVOutcome
    from regx.targets.target import Target


def score_text(metric: Metric, score: float | None) -> str:
    return number(score, 3 if metric.higher_is_better else 5)


def groups_view(groups: ResultTable, target: Target, rows: str) -> View:
    """The actual and the predicted average in each tenth of some `rows`."""
    columns = {
        "group": cell("group", str),
        "rows": cell("rows", "{:,}".format),
        "predicted": cell("predicted", target.average_text),
        "actual": cell("actual", target.average_text),
        "± SE": cell("standard_error", target.average_text),
    }
    columns |= share_below_column(groups)
    note = f"{rows} in groups, from the lowest prediction to the highest. {averages_note(target)}"
    return view("Actual against predicted", records(groups), columns, note.strip(), left=0)


def share_below_column(groups: ResultTable) -> dict[str, Callable[[Any], str]]:
    """Return the column of shares at or below the prediction, which only a quantile has."""
    return {"at or below": cell("below", percentage)} if "below" in groups else {}


def averages_note(target: Target) -> str:
    """Say what the average of a group of rows is, if that is not plain."""
    if target.exposure:
        return f"Values are per unit of {target.exposure}."
    return target.wording.average_note


def thresholds_view(cv: CVOutcome) -> View:
    columns = {
        "probability at least": cell("threshold", short),
        "rows flagged": cell("flagged", percentage),
        "precision": cell("precision", percentage),
        "recall": cell("recall", percentage),
    }
    outcome = cv.overview.target.outcome
    rows = records(cv.tables.get("thresholds", {}))
    note = (
        f"Precision is the share of the flagged rows that have {outcome}. Recall is the share of "
        "all such rows that are flagged."
    )
    return view(f"Flagging {cv.scored_rows} rows", rows, columns, note, left=0)


def confusion_view(cv: CVOutcome) -> View:
    if "confusion" not in cv.tables:
        return View("", [], [])
    table = cv.tables["confusion"]
    names = list(dict.fromkeys(table["actual"]))
    rows = []
    for k, counts in enumerate(table["rows"].reshape(len(names), -1)):
        right = percentage(counts[k] / counts.sum()) if counts.any() else ""
        rows.append([names[k], *(f"{count:,}" for count in counts), right])
    note = f"Each line counts the {cv.scored_rows} rows of one actual class, by predicted class."
    return View("Which classes it confuses", ["actual class", *names, "right"], rows, note)


def hazards_view(cv: CVOutcome) -> View:
    columns = {
        "column": cell("column", str),
        "early": cell("early", percent),
        "late": cell("late", percent),
        "adjusted p": cell("p_adjusted", p_text),
    }
    note = (
        "Each effect's size on the log hazard, as a share of the fitted one, when a quarter and "
        "when three quarters of the events have happened. A small p says that the two differ."
    )
    rows = records(cv.tables.get("proportional_hazards", {}))
    return view("Whether effects change over time", rows, columns, note, most=30)
