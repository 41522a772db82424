"""The public Python API."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

import regx
from regx import PenalizedClassifierCV, PenalizedRegressorCV

from support import (
    coefficients,
    correlated_data,
    family_columns,
    mixed_columns,
    run_on,
    write_arrays,
)

X, Y = correlated_data(90, 6, seed=0)
MODELS = ["lasso", "ridge", "elastic_net", "relaxed_lasso", "adaptive_lasso", "ols"]


@parametrize_with_checks(
    [
        *(PenalizedRegressorCV(model) for model in MODELS),
        *(PenalizedRegressorCV(alphas=10, family=name) for name in ("poisson", "gamma", "tweedie")),
        PenalizedClassifierCV(alphas=10),
        PenalizedClassifierCV("ridge", [0.1, 10]),
    ]
)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [PenalizedRegressorCV, PenalizedClassifierCV])
def test_the_additive_model_passes_scikit_learns_checks_of_its_inputs(estimator):
    """It passes the others too, but they take half a minute."""
    chosen = ("sparse_tag", "fit2d_1", "nan_inf", "pickle", "subset_invariance")
    checks = estimator_checks_generator(estimator("additive", cv=2))
    for instance, check in checks:
        if any(word in check.func.__name__ for word in chosen):
            check(instance)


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
    groups = np.arange(90) % 9
    steps = make_pipeline(StandardScaler(), Ridge(2))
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
        {"monotone": {0: "up"}},
        {"monotone": {"age": 1}},
        {"monotone": {0: 1}, "bounds": {0: (None, -1)}},
        {"max_columns": 0},
        {"model": "ridge", "max_columns": 2},
        {"order": 2},
        {"model": "additive", "order": 5},
        {"model": "additive", "scale": False},
        {"model": "additive", "cv": [([0, 0, *range(1, 60)], list(range(60, 90)))]},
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


def test_a_series_of_factors_or_bounds_is_applied_by_label():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    factors = pd.Series([0, 1, 1, 1, 1, 1], index=list("fedcba"))
    fit = PenalizedRegressorCV(alphas=[1e6], penalty_factors=factors).fit(frame, Y)
    assert_allclose(fit.coef_, [0, 0, 0, 0, 0, np.polyfit(X[:, 5], Y, 1)[0]])
    bounds = pd.Series({name: (k, k) for k, name in enumerate("fedcba")})
    assert_allclose(PenalizedRegressorCV(bounds=bounds).fit(frame, Y).coef_, [5, 4, 3, 2, 1, 0])


def test_columns_that_are_labelled_by_numbers_are_found_by_label():
    frame = pd.DataFrame(X, columns=[5, 4, 3, 2, 1, 0])
    fit = PenalizedRegressorCV(alphas=[1e6], penalty_factors=pd.Series({0: 0})).fit(frame, Y)
    assert np.flatnonzero(fit.coef_).tolist() == [5]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"penalty_factors": pd.Series([1, 2], index=["x0", "x0"])}, "two entries"),
        ({"penalty_factors": pd.Series(1, index=list("abcdef"))}, "no column 'a'"),
        ({"bounds": pd.Series({"x0": 1})}, r"must be \(low, high\)"),
        (
            {"model": "elastic_net", "alphas": 10_000, "l1_ratio": np.linspace(0.1, 1, 1000)},
            "10,000,000 candidates, and the limit is 200,000",
        ),
        ({"alphas": 10**10}, "the limit is 200,000"),
    ],
)
def test_a_refusal_says_what_is_wrong(settings, words):
    with pytest.raises(regx.RegxError, match=words):
        PenalizedRegressorCV(**settings).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "ratio"),
    [("lasso", None), ("relaxed_lasso", None), ("adaptive_lasso", None), ("elastic_net", 1)],
)
def test_select_from_model_keeps_every_feature_that_a_lasso_keeps(model, ratio):
    y = X[:, :3] @ [10, 1, 0.5] + np.random.default_rng(0).normal(0, 0.1, 90)
    selector = SelectFromModel(PenalizedRegressorCV(model, l1_ratio=ratio)).fit(X, y)
    assert selector.get_support()[:3].all()
    assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)


def test_select_from_model_cuts_a_ridge_at_its_mean_coefficient():
    selector = SelectFromModel(PenalizedRegressorCV("ridge")).fit(X, Y)
    assert selector.threshold_ == pytest.approx(np.abs(selector.estimator_.coef_).mean())


@pytest.mark.parametrize("inner", [sk.GroupKFold(3), 3])
def test_metadata_routing_gives_groups_to_a_splitter_that_asks_for_them(inner):
    groups = np.arange(90) % 9
    weights = 1 + np.arange(90) % 2
    train, _ = next(sk.GroupKFold(3).split(X, groups=groups))
    direct = PenalizedRegressorCV(cv=inner).fit(
        X[train], Y[train], weights[train], None if inner == 3 else groups[train]
    )
    with config_context(enable_metadata_routing=True):
        estimator = PenalizedRegressorCV(cv=inner).set_fit_request(sample_weight=True)
        routed = sk.cross_validate(
            estimator.set_score_request(sample_weight=False),
            X,
            Y,
            cv=sk.GroupKFold(3),
            params={"groups": groups, "sample_weight": weights},
            return_estimator=True,
        )
    assert_array_equal(routed["estimator"][0].mse_path_, direct.mse_path_)


def test_the_classifier_is_a_stratified_search_with_scaling_inside_each_fold():
    labels = np.where(np.quantile(Y, 0.7) < Y, "yes", "no")
    alphas = [30, 3, 0.3]
    ours = PenalizedClassifierCV("ridge", alphas).fit(X, labels)
    steps = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-12))
    grid = {"logisticregression__C": [1 / alpha for alpha in alphas]}
    theirs = sk.GridSearchCV(steps, grid, scoring="neg_log_loss").fit(X, labels)
    scores = theirs.cv_results_["mean_test_score"]
    assert_allclose(ours.deviance_path_.mean(axis=1), -2 * scores, rtol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("model", MODELS)
def test_a_poisson_model_predicts_the_total_that_it_was_fitted_to(model):
    counts = np.random.default_rng(0).poisson(np.exp(Y / 3))
    fit = PenalizedRegressorCV(model, family="poisson").fit(X, counts)
    # A blend of two fits is only near it.
    close = 0.05 if model == "relaxed_lasso" else 1e-5
    assert fit.predict(X).sum() == pytest.approx(counts.sum(), rel=close)
    assert not hasattr(fit, "mse_path_")


def test_a_target_that_a_family_cannot_fit_is_named():
    amounts = np.where(np.arange(90) == 7, 0, np.exp(Y))
    with pytest.raises(regx.RegxError, match="y is 0 in row 7; for the gamma family"):
        PenalizedRegressorCV(family="gamma").fit(X, amounts)
    with pytest.raises(regx.RegxError, match='the class "rare" has 1 row'):
        PenalizedClassifierCV().fit(X, np.where(amounts == 0, "rare", "usual"))


def test_the_additive_estimator_saves_the_commands_tables_from_a_frame_with_gaps():
    frame = pd.DataFrame(mixed_columns(200))
    frame["y"] += 5 * np.tanh(frame["size"] / 3 - 16)
    features = {"monotone": {"size": "increasing"}, "max_columns": 3}
    result = run_on(
        "cv", frame, models=["additive"], cv__shuffle=False, cv__folds=2, features=features
    )
    x = frame.drop(columns="y")
    fit = PenalizedRegressorCV("additive", cv=2, **features).fit(x, frame.y)
    fit = pickle.loads(pickle.dumps(fit))
    new = pd.DataFrame(mixed_columns(50, seed=1)).drop(columns="y")
    assert_allclose(fit.predict(new), result.model.predict(new).tables["predictions"]["prediction"])
    saved = result.model.to_dict()
    assert [term.keys() for term in fit.terms_] == [
        term.keys() - {"rows"} for term in saved["terms"]
    ]
    assert fit.intercept_ == pytest.approx(saved["intercept"])


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma", "tweedie"])
def test_the_additive_estimator_and_the_command_agree_in_every_family(family):
    frame = pd.DataFrame(family_columns(family, 150))[["a", "b", "town", "y"]]
    halves = np.arange(150) % 2
    settings = {"models": ["additive"], "data__family": family, "cv__fold_column": "half"}
    result = run_on("cv", frame.assign(half=halves), **settings)
    estimator = PenalizedRegressorCV("additive", family=family)
    if family.endswith("nomial"):
        estimator = PenalizedClassifierCV("additive")
    x = frame.drop(columns="y")
    fit = estimator.set_params(cv=sk.PredefinedSplit(halves)).fit(x, frame.y)
    theirs = result.model.predict(x).tables["predictions"]
    if family == "multinomial":
        expected = np.column_stack([theirs[f"probability={name}"] for name in fit.classes_])
        assert_allclose(fit.predict_proba(x), expected, atol=1e-5)
    elif family == "binomial":
        assert_allclose(fit.predict_proba(x)[:, 1], theirs["prediction"], atol=1e-5)
    else:
        assert_allclose(fit.predict(x), theirs["prediction"], rtol=1e-5)


@pytest.mark.parametrize("cv", [sk.GroupKFold(2), sk.GroupShuffleSplit(2, random_state=0)])
def test_each_additive_fold_is_scored_by_a_fit_to_its_own_rows(cv):
    groups = np.arange(90) % 9
    x = X[:, :2]
    y = np.sin(2 * x[:, 0]) + Y / 10
    estimator = PenalizedRegressorCV("additive", [1], cv=cv)
    errors = clone(estimator).fit(x, y, groups=groups).mse_path_[0]
    train, test = next(cv.split(x, groups=groups))
    predicted = estimator.fit(x[train], y[train], groups=groups[train]).predict(x[test])
    assert errors[0] == pytest.approx(np.mean((predicted - y[test]) ** 2))


def test_an_additive_estimator_has_tables_in_place_of_coefficients():
    x = X[:, :2]
    y = np.abs(x[:, 0]) + Y / 50
    fit = PenalizedRegressorCV(cv=2).fit(x, y).set_params(model="additive", order=1).fit(x, y)
    assert not hasattr(fit, "coef_")
    curves = [
        np.interp(x[:, int(term["column"][1:])], term["knots"], term["values"])
        for term in fit.terms_
    ]
    assert_allclose(fit.predict(x), fit.intercept_ + sum(curves))


def test_straight_lines_keep_to_directions_and_a_limit_on_columns():
    free = PenalizedRegressorCV().fit(X, Y).coef_
    strongest = np.abs(free).argmax()
    signs = np.where(np.arange(6) == strongest, -np.sign(free), 0)
    fit = PenalizedRegressorCV(monotone=signs, max_columns=2).fit(X, Y)
    assert fit.coef_[strongest] * free[strongest] <= 0
    assert np.count_nonzero(fit.coef_) == 2
    with pytest.raises(regx.RegxError, match="no monotone columns"):
        PenalizedClassifierCV("additive", monotone=signs).fit(X, np.arange(90) % 3)
