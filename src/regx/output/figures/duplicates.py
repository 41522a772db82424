"""Charts of `regx duplicates`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.outcome import ModelSettings
from regx.output.charts.axes import Axis, span
from regx.output.charts.chart import Chart, Panel, Row, elided
from regx.output.charts.colours import BLUE, GREY, INK, colour_of
from regx.output.charts.marks import RING, Mark, bar, dots, horizontal_rule, vertical_rule
from regx.output.figures.common import fitted_scale, standardized_axis
from regx.output.views.trust import order_sensitivity_rows, sort_by_group_maximum
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.duplicates.outcome import DuplicatesOutcome

MOST_MEMBERS = 14
# A row of a table with a row for each model and each member of a group.
Record = dict[str, Any]


def correlations_chart(outcome: DuplicatesOutcome) -> Chart | None:
    rows = [
        Row(
            f"{elided(pair['first'], 24)} / {elided(pair['second'], 24)}",
            [bar(0, abs(pair["correlation"]), BLUE)],
        )
        for pair in records(outcome.tables["pairs"])
    ]
    if not rows:
        return None
    rules = [vertical_rule(0), vertical_rule(outcome.threshold, "near-copies from here")]
    panel = Panel(Axis("|r| on the training rows", ends=(0, 1)), marks=rules, rows=rows)
    return Chart("The most closely correlated pairs of features", [panel])


def resamples_chart(outcome: DuplicatesOutcome) -> Chart | None:
    """How much each member's effect varies between half-samples, beside its whole group's."""
    if not outcome.groups:
        return None

    def marks(model: ModelSettings, member: Record) -> list[Mark]:
        return [
            bar(0, member["spread"], colour_of(model), f"member alone, {model.label}"),
            dots(member["group_spread"], 0, INK, "its whole group", pen=RING),
        ]

    members = sort_by_group_maximum(records(outcome.tables["resamples"]), "spread")
    title = "How far an effect moves between half-samples: member against group"
    return _by_model(outcome, title, f"deviation ({fitted_scale(outcome)})", members, marks)


def order_chart(outcome: DuplicatesOutcome) -> Chart | None:
    """Each member's coefficient with its group's columns as given, and reversed."""
    if not outcome.groups:
        return None

    def marks(model: ModelSettings, member: Record) -> list[Mark]:
        return [
            bar(0, member["standardized"], colour_of(model)),
            dots(member["standardized_reversed"], 0, INK, "reversed (bars: as given)", pen=RING),
        ]

    title = "Coefficients with each group's columns in reverse order"
    x_title = standardized_axis(outcome).title
    return _by_model(outcome, title, x_title, order_sensitivity_rows(outcome), marks)


def _by_model(
    outcome: DuplicatesOutcome,
    title: str,
    x_title: str,
    members: list[Record],
    marks: Callable[[ModelSettings, Record], list[Mark]],
) -> Chart:
    """Chart a panel for each model, on one scale, with a row of `marks` for each group member."""
    shown = list(dict.fromkeys((row["group"], row["feature"]) for row in members))[:MOST_MEMBERS]
    lookup = {(row["model"], row["group"], row["feature"]): row for row in members}
    rows_by_model: dict[str, list[Row]] = {}
    for name in dict.fromkeys(row["model"] for row in members):
        model = outcome.models[name].model
        rows = rows_by_model[model.label] = []
        for k, (group, feature) in enumerate(shown):
            starts_group = k > 0 and group != shown[k - 1][0]
            divider = [horizontal_rule(0.5, colour=GREY)] if starts_group else []
            rows.append(Row(feature, [*divider, *marks(model, lookup[name, group, feature])]))
    ends = span(*(mark.x for rows in rows_by_model.values() for row in rows for mark in row.marks))
    panels = [
        Panel(Axis(x_title, ends=ends), marks=[vertical_rule(0)], rows=rows, title=label)
        for label, rows in rows_by_model.items()
    ]
    return Chart(title, panels, columns=min(len(panels), 3))


def injection_chart(outcome: DuplicatesOutcome) -> Chart | None:
    if (injection := outcome.injection) is None:
        return None
    rows = []
    for fit in injection.fits:
        column = fit.column or 0.0
        copy = fit.copy or 0.0
        # Coefficients of one sign are stacked.
        start = column if column * copy > 0 else 0.0
        bars = [bar(0, column, INK, "the column"), bar(start, start + copy, GREY, "its copy")]
        rows.append(Row(f"{fit.model.label}, {fit.stage}", bars))
    axis = Axis(f"coefficient ({fitted_scale(outcome)} per unit)")
    panel = Panel(axis, marks=[vertical_rule(0)], rows=rows)
    return Chart(f"Before and after adding a copy of {injection.column}", [panel])
