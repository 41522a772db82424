"""The public Python API."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as sk
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import regx
from regx import PenalizedRegressorCV

from support import coefficients, correlated_data, run_on, write_arrays

X, Y = correlated_data(90, 6, seed=0)
MODELS = ["lasso", "ridge", "elastic_net", "relaxed_lasso", "adaptive_lasso", "ols"]


@parametrize_with_checks([PenalizedRegressorCV(model) for model in MODELS])
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS)
def test_the_estimator_and_the_command_agree(tmp_path, model):
    table = write_arrays(tmp_path / "t.csv", X, Y)
    features = {"penalty_factors": {"x1": 0, "x2": 3}, "bounds": {"x3": [0, None]}}
    result = run_on(
        "cv", table, models=[model], cv__shuffle=False, cv__rule="1se", features=features
    )
    fit = PenalizedRegressorCV(
        model, rule="1se", penalty_factors={1: 0, 2: 3}, bounds={3: (0, None)}
    ).fit(X, Y)
    assert_allclose(fit.coef_, coefficients(result), rtol=1e-10)
    assert fit.alpha_ == pytest.approx(result.summary["selected"]["alpha"])
    assert fit.mse_path_.shape == (len(fit.alphas_), 5)


@pytest.mark.parametrize(
    "cv",
    [sk.GroupKFold(3), sk.LeaveOneGroupOut(), sk.GroupShuffleSplit(3, random_state=0)]
    + [
        list(splitter.split(X))
        for splitter in (sk.TimeSeriesSplit(3, gap=2), sk.RepeatedKFold(random_state=0))
    ],
)
def test_any_splitter_gives_its_own_folds(cv):
    groups, steps = np.arange(90) % 9, make_pipeline(StandardScaler(), Ridge(2))
    theirs = sk.cross_val_score(steps, X, Y, groups=groups, cv=cv, scoring="neg_mean_squared_error")
    assert_allclose(
        PenalizedRegressorCV("ridge", [2], cv=cv).fit(X, Y, groups=groups).mse_path_[0], -theirs
    )


def test_it_works_with_frames_pipelines_clones_and_pickles():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    fit = PenalizedRegressorCV(bounds={"c": (0.5, 0.5)}).fit(frame, pd.Series(Y))
    assert (list(fit.feature_names_in_), fit.coef_[2]) == (list("abcdef"), 0.5)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(frame), fit.predict(frame))
    assert_array_equal(clone(fit).fit(frame, Y).coef_, fit.coef_)
    steps = make_pipeline(SimpleImputer(), PenalizedRegressorCV("elastic_net"))
    assert sk.cross_val_score(steps, X, Y).mean() > 0.5


@pytest.mark.parametrize("shape", [(300, 60), (40, 500)])
def test_threads_do_not_change_a_bit(shape):
    x, y = correlated_data(*shape, seed=0)
    one, two = (
        PenalizedRegressorCV("elastic_net", 20, 0.5, n_jobs=jobs).fit(x, y) for jobs in (1, 2)
    )
    assert_array_equal(one.mse_path_, two.mse_path_)
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "laso"},
        {"rule": "best"},
        {"alphas": [-1]},
        {"l1_ratio": 0.5},
        {"model": "elastic_net", "l1_ratio": 2},
        {"bounds": {0: (1, 0)}},
        {"penalty_factors": {"age": 1}},
        {"penalty_factors": [1, 2]},
    ],
)
def test_bad_parameters_are_refused(settings):
    with pytest.raises(regx.RegxError):
        PenalizedRegressorCV(**settings).fit(X, Y)


def test_factors_and_bounds_may_be_given_as_glmnet_takes_them():
    mapped = PenalizedRegressorCV(penalty_factors={0: 0}, bounds=dict.fromkeys(range(6), (0, None)))
    listed = PenalizedRegressorCV(penalty_factors=np.sign(np.arange(6)), bounds=(0, None))
    assert_array_equal(listed.fit(X, Y).coef_, mapped.fit(X, Y).coef_)


def test_a_bad_weight_is_refused_with_its_row():
    with pytest.raises(ValueError, match="row 4"):
        PenalizedRegressorCV().fit(X, Y, np.where(np.arange(90) == 4, -1, 1))


def test_the_api_prints_nothing_writes_nothing_and_imports_only_what_it_needs(tmp_path):
    program = """
import sys, regx
assert "numpy" not in sys.modules
regx.run("report", "retail")
assert not {"matplotlib", "typer", "regx.cli", "sklearn", "dask"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (0, "", "", [])
