"""Views that only the report has."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from regx.output.views.base import View, cell, percent, ratio_text, signed_percent, view
from regx.phrases import number
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.report.outcome import Driver, ReportOutcome

DRIVERS = 12
_SCORED = ("line", "actual", "predicted", "residual", "share_of_error")


def drivers_view(report: ReportOutcome, by_group: bool, most: int = DRIVERS) -> View:
    def largest_part(driver: Driver) -> str:
        rows = "" if driver.rows is None else f" ({driver.rows:,} rows)"
        return "" if driver.feature == driver.name and not rows else driver.feature + rows

    def per_unit(driver: Driver) -> str:
        if math.isnan(driver.coefficient):
            return "varies"
        if driver.ratio is not None:
            return ratio_text(driver.ratio)
        if not report.overview.transform.multiplies:
            return number(driver.coefficient)
        return "" if driver.percent is None else signed_percent(driver.percent)

    def steadiness(driver: Driver) -> str:
        if driver.frequency is None:
            return ""
        return f"{'yes' if driver.stable else 'no'}, {percent(driver.frequency)}"

    columns: dict[str, Callable[[Driver], str]] = {
        "group" if by_group else "column": lambda driver: driver.name,
        "largest part": largest_part,
        "effect": lambda driver: number(driver.effect, 3),
        report.overview.family.wording.ratio or "per unit": per_unit,
        "stable": steadiness,
    }
    title, drivers, file = (
        ("By redundant group", report.group_drivers, "report/group_drivers.csv")
        if by_group
        else ("By column", report.drivers, "report/drivers.csv")
    )
    return view(title, drivers, columns, left=2, most=most, rest=file)


def worst_rows_view(cv: CVOutcome) -> View:
    rows = records(cv.tables["worst_rows"])
    ids = [name for name in rows[0] if name not in _SCORED][:2]
    columns = {name: cell(name, str) for name in (*ids, "line")}
    columns |= {name: cell(name, number) for name in ("actual", "predicted")}
    columns["share of error"] = cell("share_of_error", "{:.1%}".format)
    share = sum(row["share_of_error"] for row in rows)
    note = f"Together these make {share:.0%} of the {cv.overview.family.wording.loss}."
    return view(f"The worst {cv.scored_rows} rows", rows, columns, note, left=len(ids) + 1)
