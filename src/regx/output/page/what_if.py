"""The "what if" section: the model, and all else that `templates/what_if.js` needs, as data."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from regx.output.page.blocks import Block, Section, WhatIf
from regx.phrases import percentage
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

# A model that takes more characters than this is left off the page.
MOST_CHARACTERS = 2_000_000


def survival_times(report: ReportOutcome) -> dict[float, str]:
    """Return the round times that the saved model can give survival to, each with its words."""
    baseline = report.cv.model.baseline
    rows = records(report.cv.tables.get("survival_at", {}))
    return {r["time"]: r["label"] for r in rows if baseline and r["time"] <= baseline.times[-1]}


def what_if_section(report: ReportOutcome, model: dict[str, Any] | None) -> Iterator[Section]:
    """Yield the section, if there is a `model` from `export/panel`, and it reads some column."""
    if not model or not model["inputs"]:
        return
    ranked = [name for driver in report.terms.drivers for name in driver.columns]
    rank = {name: k for k, name in enumerate(ranked)}
    page = {
        # Dates, texts and exposures have no rank of their own, and come first.
        "inputs": sorted(model["inputs"], key=lambda column: rank.get(column["name"], -1)),
        "examples": [[label, list(cells.items())] for label, cells in report.examples],
        "results": list(_results(report)),
        "reasonUnit": _unit(report),
    }
    text = json.dumps(model | page, separators=(",", ":"), allow_nan=False)
    data = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
    blocks: list[Block] = ["The model is too large for this page. regx predict scores any row."]
    if len(data) <= MOST_CHARACTERS:
        introduction = (
            "Change a row, and see what the saved model predicts. The numbers are those of regx "
            "predict, and say how the model responds, which need not be what would happen."
        )
        blocks = [introduction, WhatIf(data)]
    yield Section("what-if", "What if", blocks)


def _unit(report: ReportOutcome) -> str:
    """Return the unit of what the reasons explain."""
    is_chance = report.units.is_chance and not report.overview.target.trials
    return "%" if is_chance else report.units.unit


def _results(report: ReportOutcome) -> Iterator[dict[str, str]]:
    """Describe each of `predict`'s columns that the panel shows, with any interval's columns."""
    target = report.overview.target
    saved = report.cv.model
    is_for_each_unit = target.exposure or target.trials
    label = target.name if is_for_each_unit else report.units.subject.removeprefix("the ")
    prediction = {"key": "prediction", "label": label, "unit": _unit(report)}
    if saved.baseline:
        prediction["label"] = report.units.measure
    if saved.interval:
        interval = f"{percentage(saved.interval.coverage)} interval"
        prediction |= {"low": "low", "high": "high", "interval": interval}
    yield prediction
    if saved.decision:
        yield {"key": "decision", "label": "decision"}
    for name in filter(None, target.output_names):
        yield {"key": f"probability={name}", "label": f"chance of {name}", "unit": "%"}
    for time, words in survival_times(report).items():
        keys = {end: f"survival_{end}={time:.15g}" for end in ("low", "high")}
        label = f"still without {target.outcome} at {words}"
        survival = {"key": f"survival={time:.15g}", "label": label, "unit": "%"}
        yield survival | keys | {"interval": "95% interval"}
