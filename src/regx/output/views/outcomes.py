"""Views of the tables that only some kinds of target have. Each is empty without its table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regx.output.views.base import View, cell, p_text, percent, view
from regx.phrases import percentage, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome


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
