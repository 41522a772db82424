"""Views of `regx paths`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from regx.output.views.base import LEARNED_ALPHA, Screen, View, as_text, cell, model_label, view
from regx.phrases import short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.paths.outcome import PathsOutcome, ShownPath


def paths_screen(paths: PathsOutcome) -> Screen:
    return [_paths_view(paths), _events_view(paths), _test_scores_view(paths)]


def _paths_view(paths: PathsOutcome) -> View:
    columns: dict[str, Callable[[ShownPath], str]] = {
        "model": lambda path: model_label(path.model),
        "alphas": lambda path: f"{len(path.alphas):,}",
        "from": lambda path: short(path.alphas[0]),
        "to": lambda path: short(path.alphas[-1]),
        "non-zero": lambda path: f"{path.nonzero[0]:,} to {path.nonzero[-1]:,}",
    }
    note = LEARNED_ALPHA if any(path.model.has_terms for path in paths.models.values()) else ""
    return view("Paths", list(paths.models.values()), columns, note)


def _events_view(paths: PathsOutcome) -> View:
    """For each feature, the alphas at which each sparse model takes it in and drops it."""
    history: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for event in records(paths.tables["events"]):
        history[event["feature"]][event["model"]].append(event["alpha"])

    def story(alphas: list[float]) -> str:
        steps = [f"{'out' if k % 2 else 'in'} {short(alpha, 3)}" for k, alpha in enumerate(alphas)]
        return ", ".join(steps if len(steps) <= 3 else [*steps[:2], "...", steps[-1]]) or "never"

    rows = [
        {"feature": name} | {model: story(by_model[model]) for model in paths.models}
        for name, by_model in history.items()
    ]
    columns = as_text("feature")
    for name, path in paths.models.items():
        if name in paths.tables["events"]["model"]:
            columns[model_label(path.model)] = cell(name, str)
    note = "The first alpha of the grid, going down, at which each feature is in or out."
    return view(
        "Where features enter and leave", rows, columns, note, left=len(columns), rest="events.csv"
    )


def _test_scores_view(paths: PathsOutcome) -> View:
    """The training and held-out errors at a few alphas of each model, if they were asked for."""
    rows = records(paths.tables["points"]) if "test_deviance" in paths.tables["points"] else []
    shown = []
    for name in paths.models:
        points = [row for row in rows if row["model"] == name]
        # At most eight evenly spaced rows for each model.
        shown += points[:: math.ceil(len(points) / 8) or 1]

    def label(row: dict[str, Any]) -> str:
        model = paths.models[row["model"]].model
        return model_label(replace(model, options={name: row[name] for name in model.options}))

    loss = paths.overview.target.loss
    columns = {
        "model": label,
        "alpha": cell("alpha", short),
        f"train {loss.label}": cell("train_deviance"),
        f"test {loss.label}": cell("test_deviance"),
        "test R2": cell("test_r2"),
        "non-zero": cell("nonzero", str),
    }
    note = "Every alpha is in points.csv." if len(shown) < len(rows) else ""
    return view("Held-out scores", shown, columns, note, most=50)
