"""Views of `regx effects`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.output.views.base import (
    Screen,
    View,
    as_text,
    cell,
    class_header,
    p_text,
    ratio_text,
    signed,
    signed_percent,
    view,
)
from regx.phrases import cell_value, percentage, readable
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome

MOST_EFFECTS = 30
MOST_NOTES = 8


def effects_screen(effects: EffectsOutcome) -> Screen:
    return [effects.conclusions, _effects_view(effects), _not_estimated_view(effects)]


def set_labels(effects: EffectsOutcome) -> dict[str, str]:
    """Return the name to show for each set of several columns, by its name in the tables."""
    names = effects.tables["tests"]["name"]
    singles = [names[one.test] for one in effects.column_sets if len(one.columns) == 1]
    sets = [names[several.test] for several in effects.column_sets if len(several.columns) > 1]
    return {name: readable(name, singles) for name in sets}


def _readable_rows(effects: EffectsOutcome) -> list[dict[str, Any]]:
    """Return the rows of effects.csv, with each set's `feature` as it is shown."""
    labels = set_labels(effects)
    rows = records(effects.tables["effects"])
    for row in rows:
        if row["column"] in labels:
            row["feature"] = readable(row["feature"], labels[row["column"]].split(" & "))
    return rows


def clearest(effects: EffectsOutcome, most: int = MOST_EFFECTS) -> list[dict[str, Any]]:
    """The `most` rows of effects.csv with the smallest p-values, in the table's order.

    For this ranking, each p-value is multiplied by the number of effects that its column has.
    """
    rows = [row for row in _readable_rows(effects) if row["estimate"] is not None]
    sizes = Counter(row["column"] for row in rows)
    ranked = sorted(rows, key=lambda row: row["p_value"] * sizes[row["column"]])
    shown = set(map(id, ranked[:most]))
    return [row for row in rows if id(row) in shown]


def comparison(row: dict[str, Any]) -> str:
    """Describe what a row of effects.csv compares: `2 to 5`, `one more` or `against north`."""
    if row["reference"]:
        return f"against {row['reference']}"
    if row["kind"] == "curve":
        return f"{cell_value(row['from'], 4)} to {cell_value(row['to'], 4)}"
    return "one more"


def _effects_view(effects: EffectsOutcome) -> View:
    target = effects.overview.target
    table = effects.tables["effects"]
    header = "effect"
    keys = ("estimate", "low", "high")
    form: Callable[[Any], str] = signed
    if "ratio" in table:
        header = target.wording.ratio or ""
        keys = ("ratio", "ratio_low", "ratio_high")
        form = ratio_text
    elif "percent" in table:
        keys = ("percent", "percent_low", "percent_high")
        form = signed_percent
    estimate, low, high = (cell(key, form) for key in keys)
    joint = {test["name"]: test["p_value"] for test in records(effects.tables["tests"])}
    columns = {
        "feature": cell("feature", str),
        class_header(effects.overview): cell("class", str),
        "change": comparison,
        header: estimate,
        f"{percentage(effects.level)} interval": lambda row: f"{low(row)} to {high(row)}",
        "p": cell("p_value", p_text),
        "adjusted": cell("p_adjusted", p_text),
        "curve": lambda row: p_text(joint[row["column"]]) if row["kind"] == "curve" else "",
    }
    rows = clearest(effects)
    stated = int(sum(note == "" for note in table["note"]))
    note = "Adjusted p-values allow for the number of effects."
    if any(row["kind"] == "curve" for row in rows):
        cycles = ", or from a cycle's trough to its peak" if effects.calendars else ""
        note += f" A curve's effect is between its quartiles{cycles}; the last p is for all of it."
    if len(rows) < stated:
        note += f" The clearest {len(rows)} of {stated:,}; all are in effects.csv."
    return view(f"Effects on {target.outcome}", rows, columns, note, left=3, most=MOST_EFFECTS)


def _not_estimated_view(effects: EffectsOutcome) -> View:
    """Tabulate the effects that could not be estimated, each with the reason."""
    rows = [row for row in _readable_rows(effects) if row["note"]]
    # A whole column matters more than one level.
    rows.sort(key=lambda row: row["kind"] in ("level", "gap"))
    columns = {**as_text("feature", "class"), "why": cell("note", str)}
    return view("Without a number", rows, columns, left=3, most=MOST_NOTES, rest="effects.csv")
