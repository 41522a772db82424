"""An automatic run goes on without a model that cannot be fitted. A listed model must be."""

import numpy as np
import pandas as pd
import pytest

import regx
from regx.data import survey
from regx.engine.fitter import Fitter
from regx.errors import FitError

from support import run_on

FEW = {"stability.pairs": 4, "stability.shuffles": 1, "duplicates.resamples": 4}
LINES = ("ridge", "lasso", "elastic_net")


def bent(rows=400):
    rng = np.random.default_rng(0)
    u, a, b = rng.uniform(-2, 2, (3, rows))
    return pd.DataFrame({"u": u, "a": a, "b": b, "y": u**2 + a * b + a + rng.normal(0, 0.3, rows)})


@pytest.fixture
def fail(monkeypatch):
    """Makes every fit fail for which `when(penalty, alphas)` holds."""
    fit = Fitter.fit

    def install(when):
        def failing(self, penalty, alphas, *more, **named):
            if when(penalty, alphas):
                raise FitError("it ran away.")
            return fit(self, penalty, alphas, *more, **named)

        monkeypatch.setattr(Fitter, "fit", failing)

    return install


def notes(result):
    findings = result.summary["findings"]
    return [finding["message"] for finding in findings if finding["kind"] == "model_left_out"]


@pytest.mark.parametrize("command", ["cv", "report"])
@pytest.mark.parametrize(
    ("when", "named"),
    [
        (lambda penalty, _: penalty.name == "lasso", ["lasso"]),
        (lambda penalty, _: penalty.name == "additive", ["additive model"]),
        (lambda penalty, _: penalty.name in LINES, ["ridge", "lasso", "elastic net"]),
    ],
    ids=["a line", "curves", "every line"],
)
def test_an_automatic_run_names_what_it_left_out(fail, tmp_path, command, when, named):
    fail(when)
    result = regx.run(command, bent(), {"data.target": "y"} | FEW, out=tmp_path / "out")
    for name, note in zip(named, notes(result), strict=True):
        assert name in note
        assert note.endswith("it ran away.")


def test_the_best_of_the_rest_is_selected(fail):
    fail(lambda penalty, _: penalty.name in ("lasso", "additive"))
    summary = run_on("cv", bent()).summary
    assert set(summary["models"]) == {"ridge", "elastic_net"}
    assert summary["selected"]["model"] in summary["models"]


def test_a_model_that_fails_as_its_grid_grows_is_left_out(fail):
    frame = bent().assign(y=lambda table: table.a + 1e-4 * table.y)
    fail(lambda penalty, alphas: penalty.name == "lasso" and len(alphas) > 100)
    (note,) = notes(run_on("cv", frame, data__allow_exact_fit=True))
    assert "lasso" in note


def test_curves_that_fail_on_a_long_tables_sample_are_not_said_to_have_lost(fail, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 500)
    fail(lambda penalty, _: penalty.name == "additive")
    (note,) = notes(run_on("cv", bent(3000)))
    assert "additive model" in note


def test_a_run_with_no_model_left_fails(fail):
    fail(lambda penalty, _: True)
    with pytest.raises(FitError, match="ran away"):
        run_on("cv", bent())


@pytest.mark.parametrize("name", ["lasso", "additive"])
def test_a_listed_model_fails_loudly(fail, name):
    fail(lambda penalty, _: penalty.name == name)
    with pytest.raises(FitError, match="ran away"):
        run_on("cv", bent(), models=["ridge", name])
