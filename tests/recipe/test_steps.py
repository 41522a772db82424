"""A step that derives columns is learned, saved and applied with no other code of its own."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.engine.terms.term import Variable
from regx.recipe.steps import STEP_KINDS
from regx.recipe.steps.step import Step
from regx.table.table import Text

from support import run_on

SIDES = ("below", "above")


class FromMean(Step):
    """How far the weight is from its training mean, and on which side."""

    kind = "from_mean"
    mean: float

    @classmethod
    def learn(cls, training):
        assert "y" not in training.columns
        yield cls(
            mean=np.concatenate([part["weight"] for part in training.read(["weight"])]).mean()
        )

    @property
    def sources(self):
        return {"weight": "number"}

    @property
    def variables(self):
        return [Variable("distance"), Variable("side", SIDES)]

    def apply(self, values):
        excess = values["weight"] - self.mean
        return [np.abs(excess), Text(np.where(np.isnan(excess), -1, excess > 0), list(SIDES))]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(STEP_KINDS, FromMean.kind, FromMean)


@pytest.fixture
def frame():
    """y = 3 |weight - 5| + 2 (weight > 5), where the mean is 5 on the rows that train."""
    weight = np.r_[np.tile([1, 2, 4, 6, 8, 9], 20), np.tile([7, 8.5, 9], 10)]
    y = 3 * np.abs(weight - 5) + 2 * (weight > 5)
    cells = [f"{value:g} kg" for value in weight]
    return pd.DataFrame({"weight": cells, "train": np.arange(150) < 120, "y": y})


def fit(frame):
    settings = {"holdout__train_column": "train", "cv__refit": False, "cv__group_copies": False}
    return run_on("cv", frame, models=["ols"], data__allow_exact_fit=True, **settings).model


def test_a_saved_model_and_an_estimator_derive_the_same_columns(frame, tmp_path):
    document = fit(frame).to_dict()
    assert document["steps"] == [{"kind": "from_mean", "mean": 5}]
    (tmp_path / "model.json").write_text(json.dumps(document))
    model = regx.load_model(tmp_path / "model.json")
    training = frame[frame.train]
    estimator = regx.PenalizedRegressorCV("ols").fit(training[["weight"]], training.y)

    new = pd.DataFrame({"weight": [3, 7, np.nan]})
    scored = model.predict(new).tables["predictions"]
    assert_allclose(scored["prediction"], [6, 8, training.y.mean()])
    assert_allclose(estimator.predict(new), scored["prediction"])
    assert scored["flags"][2] == "imputed: weight; imputed: distance; unseen level: side"
    with pytest.raises(regx.RegxError, match="are in lb"):
        model.predict({"weight": ["3 lb"]})


def test_a_derived_column_may_not_take_the_name_of_another(frame):
    with pytest.raises(regx.RegxError, match='derives a column "side"'):
        fit(frame.assign(side=np.arange(150) % 7))


@pytest.mark.parametrize("step", [{"kind": "unknown"}, {"kind": "from_mean", "mean": "high"}])
def test_a_damaged_step_is_refused(frame, tmp_path, step):
    (tmp_path / "model.json").write_text(json.dumps(fit(frame).to_dict() | {"steps": [step]}))
    with pytest.raises(regx.RegxError, match="a step cannot be read"):
        regx.load_model(tmp_path / "model.json")
