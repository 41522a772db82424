"""Views of `regx duplicates` and `regx stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from regx.output.views.base import (
    MOST_ROWS,
    Screen,
    View,
    as_text,
    cell,
    digits,
    model_label,
    p_text,
    percent,
    view,
)
from regx.phrases import listing, number
from regx.result import records

if TYPE_CHECKING:
    from regx.engine.families.metrics import Metric
    from regx.experiments.duplicates.outcome import DuplicatesOutcome, Injection, RedundantGroup
    from regx.experiments.stability.outcome import StabilityOutcome


def duplicates_screen(duplicates: DuplicatesOutcome) -> Screen:
    tables = [redundancy_view(duplicates), _order_view(duplicates), _resamples_view(duplicates)]
    if duplicates.injection:
        tables.append(_injection_view(duplicates.injection, duplicates.overview.headline))
    return [duplicates.conclusions, *tables]


def stability_screen(stability: StabilityOutcome) -> Screen:
    return [stability.conclusions, _stability_view(stability)]


def redundancy_view(
    duplicates: DuplicatesOutcome, most: int = MOST_ROWS, members: int | None = 5
) -> View:
    """Tabulate the redundant groups, naming up to `members` features of each, or all if None."""

    def relation(group: RedundantGroup) -> str:
        if 0 < len(group.equations) <= 2:
            return "; ".join(group.equations)
        return listing(group.features, members or len(group.features))

    rows = [
        {
            "group": k,
            "kind": group.kind.replace("_", "-"),
            "features": relation(group),
            "least |r|": "" if group.correlation is None else f"{group.correlation:.3f}",
        }
        for k, group in enumerate(duplicates.groups, 1)
    ]
    if len(rows) > most:
        # Identities first, and then the groups that weigh most in the fits.
        order = duplicates.tables["order"]
        sizes = np.bincount(order["group"], np.abs(order["standardized"]))[1:]
        is_copy = np.array([group.kind != "identity" for group in duplicates.groups])
        rows = [rows[k] for k in np.lexsort((-sizes, is_copy))]
    columns = as_text("group", "kind", "features", "least |r|")
    return view("Redundant groups", rows, columns, left=3, most=most, rest="duplicates/groups.csv")


def order_sensitivity_rows(duplicates: DuplicatesOutcome) -> list[dict[str, Any]]:
    """The rows of order.csv, sorted by group: those sensitive to column order, then by size."""
    rows = records(duplicates.tables["order"])
    for row in rows:
        row["moved"] = row["feature"] in duplicates.models[row["model"]].moved_by_order
        row["size"] = (row["moved"], abs(row["standardized"]))
    return sort_by_group_maximum(rows, "size")


def _order_view(duplicates: DuplicatesOutcome) -> View:
    """Each group's coefficients under each model, and what reversing its columns does to them."""
    members: dict[tuple[int, str], dict[str, Any]] = {}
    for row in order_sensitivity_rows(duplicates):
        member = members.setdefault((row["group"], row["feature"]), dict(row))
        member[row["model"]] = number(row["standardized"], 5)
        if row["moved"]:
            member[row["model"]] += f" > {number(row['standardized_reversed'], 5)}"
    columns = as_text("group", "feature")
    columns |= {model_label(fit.model): cell(name, str) for name, fit in duplicates.models.items()}
    note = '"a > b": a becomes b when the group\'s columns are reversed.'
    rows = list(members.values())
    return view("Standardized coefficients", rows, columns, note, left=2, rest="order.csv")


def _resamples_view(duplicates: DuplicatesOutcome) -> View:
    columns = {
        **as_text("group", "feature"),
        "model": cell("model", lambda name: duplicates.models[name].model.label),
        "kept": cell("frequency", percent),
        "own spread": digits("spread", 3),
        "group's spread": digits("group_spread", 3),
    }
    rows = sort_by_group_maximum(records(duplicates.tables["resamples"]), "spread")
    note = "Spreads are deviations, between half-samples, of the effect on a prediction."
    title = f"Over {duplicates.resamples} half-samples"
    return view(title, rows, columns, note, left=3, rest="resamples.csv")


def sort_by_group_maximum(rows: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """Sort the rows by group, in falling order of each group's maximum of the column `key`."""
    largest: dict[int, Any] = {}
    for row in rows:
        largest[row["group"]] = max(largest.get(row["group"], row[key]), row[key])
    return sorted(rows, key=lambda row: (largest[row["group"]], -row["group"]), reverse=True)


def _injection_view(injection: Injection, headline: Metric) -> View:
    rows = [fit.columns(headline) | {"model": fit.model.label} for fit in injection.fits]
    columns = {
        **as_text("model", "stage"),
        f"CV {headline.label}": digits(f"cv_{headline.name}", 5),
        "column": cell("column"),
        "copy": cell("copy"),
        "column kept": cell("column_frequency", percent),
        "copy kept": cell("copy_frequency", percent),
    }
    note = "Coefficients are per unit; kept is the share of half-samples."
    return view(f"Adding {injection.copy}", rows, columns, note, left=2)


def _stability_view(stability: StabilityOutcome) -> View:
    def spread(row: dict[str, Any]) -> str:
        ends = row["spread_low"], row["spread_high"]
        return "" if None in ends else " to ".join(number(end, 3) for end in ends)

    columns = {
        "group": cell("name", str),
        "": cell("selected", lambda selected: "stable" if selected else ""),
        "frequency": cell("frequency", percent),
        "p": cell("p_value", p_text),
        "same sign": cell("sign_agreement", percent),
        "spread per unit": spread,
    }
    groups = stability.readable_groups()
    note = ""
    if any(map(spread, groups)):
        note = (
            "The spread is the middle 90% of the shrunken coefficient over half-samples, per unit "
            "of a group's first member. It shows steadiness; regx effects says where the true "
            "value lies."
        )
    file = "stability/groups.csv"
    return view("Stability", groups, columns, note, left=2, rest=file)
