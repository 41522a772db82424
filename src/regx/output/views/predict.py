"""Views of `regx predict`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.views.base import View
from regx.phrases import count, listing, number

if TYPE_CHECKING:
    from regx.model.prediction import PredictOutcome


def prediction_sentences(outcome: PredictOutcome) -> Iterator[str]:
    yield f"Scored {count(outcome.rows, 'row')}; {outcome.flagged:,} flagged."
    for mark, columns in outcome.flags.items():
        if ranked := sorted(columns, key=lambda name: -columns[name]):
            yield f"  {mark}: {listing([f'{name} ({columns[name]:,})' for name in ranked])}"
    yield f"Drift: {listing(outcome.drift, 10)}." if outcome.drift else "No column has drifted."


def prediction_errors_view(outcome: PredictOutcome) -> View:
    """The errors on the new rows, beside those that the model states; empty without a target."""
    errors, expected = outcome.errors, outcome.expected
    if errors is None:
        return View("", [], [])
    rmse = expected["test_rmse"]
    # Cross-validation measures its error on the fitted scale.
    if rmse is None and not outcome.transform.multiplies:
        rmse = expected["cv_rmse"]
    pairs = [("RMSE", errors.rmse, rmse), ("MAE", errors.mae, expected["test_mae"])]
    if errors.log_rmse is not None:
        pairs.append(("RMSE of the log", errors.log_rmse, expected["cv_rmse"]))
    cells = [[name, number(here), number(stated)] for name, here, stated in pairs]
    cells.append(["within low to high", f"{errors.coverage:.0%}", f"{expected['coverage']:.0%}"])
    title = f"Error on the {count(errors.rows, 'row')} with {outcome.target}"
    return View(title, ["", "here", "expected"], cells)
