"""The charts that each command draws. The report's page shows some of their panels too."""

from collections.abc import Callable
from functools import partial
from typing import Any

from regx.outcome import Outcome
from regx.output.charts.chart import Chart
from regx.output.figures import (
    cv,
    duplicates,
    effects,
    forecast,
    interactions,
    paths,
    predictions,
    shapes,
    stability,
)

# By command and file name: what makes the chart from that command's outcome, if it has one.
CHARTS: dict[tuple[str, str], Callable[[Any], Chart | None]] = {
    ("paths", "paths"): paths.paths_chart,
    ("paths", "sweep"): paths.sweep_chart,
    ("paths", "test_scores"): paths.test_scores_chart,
    ("paths", "geometry"): paths.geometry_chart,
    ("cv", "curves"): cv.error_curves_chart,
    ("cv", "surface"): cv.surface_chart,
    ("cv", "degrees"): cv.degrees_chart,
    ("cv", "coefficients"): cv.coefficients_chart,
    ("cv", "shapes"): shapes.shapes_chart,
    ("cv", "pairs"): interactions.pairs_chart,
    **{
        ("cv", f"interaction_{rank + 1}"): partial(interactions.higher_chart, rank=rank)
        for rank in range(interactions.MOST_HIGHER)
    },
    ("cv", "history"): forecast.history_chart,
    ("cv", "horizons"): forecast.horizons_chart,
    ("cv", "predictions"): predictions.predictions_chart,
    ("cv", "calibration"): predictions.calibration_chart,
    ("cv", "gains"): predictions.gains_chart,
    ("cv", "survival"): predictions.survival_chart,
    ("duplicates", "pairs"): duplicates.correlations_chart,
    ("duplicates", "resamples"): duplicates.resamples_chart,
    ("duplicates", "order"): duplicates.order_chart,
    ("duplicates", "injection"): duplicates.injection_chart,
    ("stability", "frequencies"): stability.frequencies_chart,
    ("stability", "paths"): stability.paths_chart,
    ("effects", "effects"): effects.forest_chart,
    ("effects", "bands"): effects.bands_chart,
}


def charts_of(outcome: Outcome) -> dict[str, Chart]:
    """The charts that this outcome has, by the names of their files."""
    charts = {
        name: make(outcome)
        for (command, name), make in CHARTS.items()
        if command == outcome.command
    }
    return {name: chart for name, chart in charts.items() if chart}
