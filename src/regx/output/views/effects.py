"""Views of `regx effects`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.output.views.base import View, cell, p_text, ratio_text, signed_percent, view
from regx.phrases import number, percentage, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome

MOST_EFFECTS, MOST_NOTES = 30, 8


def clearest(effects: EffectsOutcome, most: int = MOST_EFFECTS) -> list[dict[str, Any]]:
    """Those that are least like chance, for the number of levels that they have, in order."""
    rows = [row for row in records(effects.tables["effects"]) if row["estimate"] is not None]
    sizes = Counter(row["column"] for row in rows)
    ranked = sorted(rows, key=lambda row: row["p_value"] * sizes[row["column"]])
    shown = set(map(id, ranked[:most]))
    return [row for row in rows if id(row) in shown]


def comparison(row: dict[str, Any]) -> str:
    if row["kind"] == "curve":
        return f"{short(row['from'])} to {short(row['to'])}"
    return "one more" if row["kind"] == "slope" else f"against {row['reference']}"


def effects_view(effects: EffectsOutcome) -> View:
    overview, table = effects.overview, effects.tables["effects"]
    form: Callable[[Any], str] = _signed
    header, keys = "effect", ("estimate", "low", "high")
    if "ratio" in table:
        header, keys, form = overview.family.wording.ratio or "", _ends("ratio"), ratio_text
    elif "percent" in table:
        keys, form = _ends("percent"), signed_percent
    estimate, low, high = (cell(key, form) for key in keys)
    joint = {test["name"]: test["p_value"] for test in records(effects.tables["tests"])}
    columns = {
        "feature": cell("feature", str),
        f"class, against {overview.reference}": cell("class", str),
        "change": comparison,
        header: estimate,
        f"{percentage(effects.level)} interval": lambda row: f"{low(row)} to {high(row)}",
        "p": cell("p_value", p_text),
        "adjusted": cell("p_adjusted", p_text),
        "curve": lambda row: p_text(joint[row["column"]]) if row["kind"] == "curve" else "",
    }
    rows, stated = clearest(effects), int(sum(note == "" for note in table["note"]))
    note = "Adjusted p-values allow for the number of effects."
    if "bands" in effects.tables:
        note += " A curve's effect is between its quartiles; the last p is for all of it."
    if len(rows) < stated:
        note += f" The clearest {len(rows)} of {stated:,}; all are in effects.csv."
    return view(f"Effects on {overview.outcome}", rows, columns, note, left=3, most=MOST_EFFECTS)


def unstated_view(effects: EffectsOutcome) -> View:
    rows = [row for row in records(effects.tables["effects"]) if row["note"]]
    # A whole column matters more than one level.
    rows.sort(key=lambda row: row["kind"] in ("level", "gap"))
    columns = {
        "feature": cell("feature", str),
        "class": cell("class", str),
        "why": cell("note", str),
    }
    return view("Without a number", rows, columns, left=3, most=MOST_NOTES, rest="effects.csv")


def _ends(key: str) -> tuple[str, str, str]:
    return key, f"{key}_low", f"{key}_high"


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value, 3)
