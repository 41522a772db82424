"""Views of `regx predict`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.views.base import Screen, View, cell, view
from regx.phrases import count, listing, number
from regx.result import ResultTable, records

if TYPE_CHECKING:
    from regx.model.prediction import PredictOutcome

SHOWN_ROWS = 10


def prediction_screen(outcome: PredictOutcome) -> Screen:
    return [list(_prediction_sentences(outcome)), _prediction_errors_view(outcome)]


def _prediction_sentences(outcome: PredictOutcome) -> Iterator[str]:
    if outcome.ahead:
        yield _forecast_sentence(**outcome.ahead)
    yield f"Scored {count(outcome.rows, 'row')}; {outcome.flagged:,} flagged."
    yield from outcome.target.prediction_sentences()
    if outcome.decision:
        yield outcome.decision.sentence(outcome.target.positive)
    for flag, columns in outcome.flags.items():
        if ranked := sorted(columns, key=lambda name: -columns[name]):
            yield f"  {flag}: {listing([f'{name} ({columns[name]:,})' for name in ranked])}"
    if outcome.drift:
        yield f"Drift: {listing(outcome.drift, 10)}."
    elif not outcome.ahead:
        yield "No column has drifted."


def _forecast_sentence(times: int, units: int, first: str, last: str) -> str:
    span = first if times == 1 else f"from {first} to {last}"
    for_units = f", for each of {units:,} units" if units > 1 else ""
    return f"Forecast {count(times, 'step')} ahead, {span}{for_units}."


def _prediction_errors_view(outcome: PredictOutcome) -> View:
    """Tabulate the errors on the new rows beside the expected ones, if the rows have a target."""
    errors = outcome.errors
    expected = outcome.expected
    if errors is None:
        return View("", [], [])
    target = outcome.target
    cells = []
    for metric in target.row_metrics:
        stated = expected.get(f"test_{metric.name}")
        # Cross-validation measures its error on the fitted scale.
        if stated is None and not target.transform.multiplies:
            stated = expected.get(f"cv_{metric.name}")
        cells.append([metric.label, number(errors[metric.name]), number(stated)])
    if "log_rmse" in errors:
        cells.append(["RMSE of the log", number(errors["log_rmse"]), number(expected["cv_rmse"])])
    if "coverage" in errors:
        shares = (f"{scores['coverage']:.0%}" for scores in (errors, expected))
        cells.append(["within low to high", *shares])
    title = f"Error on the {count(int(errors['rows']), 'row')} with {target.asked_for}"
    if outcome.weights:
        title += f", weighted by {outcome.weights}"
    return View(title, ["", "here", "expected"], cells)


def scored_rows_view(predictions: ResultTable) -> View:
    columns = {
        name: cell(name, number if values.dtype.kind == "f" else str)
        for name, values in predictions.items()
    }
    first = records({name: values[:SHOWN_ROWS] for name, values in predictions.items()})
    note = f'The first rows of tables["predictions"], which has {len(predictions["line"]):,}.'
    return view("Predictions", first, columns, note, left=0)
