"""What `cv` reports, against scikit-learn and the definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import model_selection as sk
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regx

from support import coefficients, correlated_data, kinds, run_on, write_arrays

X, Y = correlated_data(150, 12, seed=0, noise=2.0)
ALPHAS = np.geomspace(1e3, 0.1, 9)
RIDGE = {"ridge": {"alphas": ALPHAS.tolist()}}
FOLDS = sk.KFold(5, shuffle=True, random_state=7)
MSE = "neg_mean_squared_error"


@pytest.fixture
def table(tmp_path):
    return write_arrays(tmp_path / "t.csv", X, Y)


def ridge_search(cv=FOLDS, scoring=MSE):
    steps = make_pipeline(StandardScaler(), Ridge())
    return sk.GridSearchCV(steps, {"ridge__alpha": ALPHAS}, cv=cv, scoring=scoring)


@pytest.mark.parametrize(("metric", "scoring"), [("mse", MSE), ("r2", "r2")])
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_both_metrics_and_both_rules_follow_their_definitions(table, metric, scoring, rule):
    results = ridge_search(scoring=scoring).fit(X, Y).cv_results_
    scores = np.array([results[f"split{k}_test_score"] for k in range(5)])
    mean, best = scores.mean(axis=0), scores.mean(axis=0).argmax()
    error = scores[:, best].std(ddof=1) / np.sqrt(5)
    one_se = ALPHAS[mean >= mean[best] - error].max()
    summary = run_on("cv", table, models=RIDGE, cv__metric=metric, cv__rule=rule).summary
    ridge = summary["models"]["ridge"]
    assert (ridge["alpha"], ridge["alpha_1se"]) == (ALPHAS[best], one_se)
    assert (ridge[f"cv_{metric}"], ridge[f"cv_{metric}_se"]) == pytest.approx(
        (abs(mean[best]), error)
    )
    assert summary["selected"]["alpha"] == (one_se if rule == "1se" else ALPHAS[best])
    assert one_se > ALPHAS[best]


@pytest.mark.parametrize("transform", ["none", "log"])
def test_test_scores_are_in_the_targets_own_units(tmp_path, transform):
    y = np.exp(Y / 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    table = write_arrays(tmp_path / "t.csv", X, y, w=weights)
    settings = {"holdout__size": 0.2, "data__transform": transform, "data__weights": "w"}
    selected = run_on("cv", table, models=["ols"], **settings).summary["selected"]
    train, test = sk.train_test_split(np.arange(150), test_size=0.2, random_state=42)
    forth, back = (np.log, np.exp) if transform == "log" else (np.asarray, np.asarray)
    model = LinearRegression().fit(X[train], forth(y[train]), weights[train])
    predicted = back(model.predict(X[test]))
    if transform == "log":
        given = {"cv": FOLDS, "params": {"sample_weight": weights[train]}}
        folded = sk.cross_val_predict(LinearRegression(), X[train], np.log(y[train]), **given)
        predicted *= (weights[train] @ y[train]) / (weights[train] @ np.exp(folded))
    for key, score in (
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ):
        assert selected[f"test_{key}"] == pytest.approx(
            score(y[test], predicted, sample_weight=weights[test])
        )
    if transform == "log":
        assert_allclose(list(selected["percent"].values()), 100 * np.expm1(model.coef_))


def test_the_held_out_rows_have_no_say_in_the_selection(tmp_path, table):
    before = run_on("cv", table, holdout__size=0.2)
    test, x, y = (
        sk.train_test_split(np.arange(150), test_size=0.2, random_state=42)[1],
        X.copy(),
        Y.copy(),
    )
    x[test], y[test] = 100 * x[test], -y[test]
    after = run_on("cv", write_arrays(tmp_path / "u.csv", x, y), holdout__size=0.2)
    assert after.summary["models"] == before.summary["models"]
    assert after.model.to_dict()["terms"] == before.model.to_dict()["terms"]
    assert after.summary["selected"]["test_rmse"] > 10 * before.summary["selected"]["test_rmse"]


def test_leave_one_out_and_the_baselines(table):
    summary = run_on("cv", table, models={"ridge": {"alphas": 5}}, cv__folds="loo").summary
    steps = make_pipeline(StandardScaler(), Ridge(5))
    for ours, model in (
        (summary["selected"], steps),
        (summary["baselines"]["ols"], LinearRegression()),
    ):
        errors = sk.cross_val_score(model, X, Y, cv=sk.LeaveOneOut(), scoring=MSE)
        assert ours["cv_mse"] == pytest.approx(-errors.mean())
    assert summary["baselines"]["mean"]["cv_rmse"] == pytest.approx(Y.std() * 150 / 149)


def test_ols_competes_only_when_it_is_listed(table):
    useless = {"lasso": {"alphas": 100}}
    assert run_on("cv", table, models=useless).summary["selected"]["model"] == "lasso"
    assert run_on("cv", table, models=useless | {"ols": None}).summary["selected"]["model"] == "ols"


def test_ties_go_to_the_lasso_and_to_the_larger_alpha(table):
    models = {"elastic_net": {"alphas": [50, 100], "l1_ratio": 1}, "lasso": {"alphas": [50, 100]}}
    summary = run_on("cv", table, models=models).summary
    assert (summary["selected"]["model"], summary["selected"]["alpha"]) == ("lasso", 100)
    assert summary["models"]["elastic_net"]["tied"]


def test_default_mixes_are_reported_as_the_pairs_that_scikit_learn_takes(tmp_path):
    table = write_arrays(tmp_path / "t.csv", X, 1000 * Y)
    first = run_on("cv", table, models=["elastic_net"])
    pair = {
        "alphas": first.summary["selected"]["alpha"],
        "l1_ratio": first.summary["selected"]["l1_ratio"],
    }
    again = run_on("cv", table, models={"elastic_net": pair})
    assert_allclose(coefficients(again), coefficients(first), rtol=1e-8)
    assert again.summary["selected"]["cv_rmse"] == pytest.approx(
        first.summary["selected"]["cv_rmse"]
    )


def test_a_train_column_and_a_fold_column_decide_the_split_and_are_no_features(tmp_path):
    train, fold = np.arange(150) % 5 > 0, np.arange(150) % 3
    table = write_arrays(tmp_path / "t.csv", X, Y, part=np.where(train, "TRUE", "FALSE"), fold=fold)
    summary = run_on(
        "cv", table, models=RIDGE, holdout__train_column="part", cv__fold_column="fold"
    ).summary
    oracle = ridge_search(sk.PredefinedSplit(fold[train])).fit(X[train], Y[train])
    assert summary["selected"]["cv_mse"] == pytest.approx(-oracle.best_score_)
    assert summary["selected"]["test_mse"] == pytest.approx(-oracle.score(X[~train], Y[~train]))
    assert len(summary["selected"]["coefficients"]) == 12


def test_nested_cv_scores_the_whole_selection(table):
    nested = run_on("cv", table, models=RIDGE, cv__nested=True).summary["nested"]
    errors = sk.cross_val_score(ridge_search(), X, Y, cv=FOLDS, scoring=MSE)
    assert nested["cv_rmse"] == pytest.approx(np.sqrt(-errors.mean()))


def test_under_fifty_rows_nested_cv_takes_the_holdouts_place(tmp_path):
    for rows, held in ((49, 0), (50, 10)):
        table = write_arrays(tmp_path / f"{rows}.csv", X[:rows], Y[:rows])
        summary = regx.run("cv", table, {"data.target": "y"}).summary
        assert summary["rows"]["test"] == held
        assert ("nested" in summary) == (summary["selected"]["test_rmse"] is None) == (held == 0)


def test_repeats_show_each_repeats_own_choice(table):
    summary = run_on("cv", table, models=RIDGE, cv__repeats=4).summary
    folds = list(sk.RepeatedKFold(n_splits=5, n_repeats=4, random_state=7).split(X))
    expected = [
        ridge_search(folds[k : k + 5]).fit(X, Y).best_params_["ridge__alpha"]
        for k in range(0, 20, 5)
    ]
    assert summary["repeats"]["alphas"] == expected
    assert summary["selected"]["cv_mse"] == pytest.approx(
        -ridge_search(folds).fit(X, Y).best_score_
    )


def test_the_leaky_variant_scales_once_and_says_so(table):
    result = run_on("cv", table, models=RIDGE, cv__strict_pipeline=False)
    oracle = sk.GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=FOLDS, scoring=MSE)
    oracle.fit(StandardScaler().fit_transform(X), Y)
    assert result.summary["selected"]["cv_mse"] == pytest.approx(-oracle.best_score_, rel=1e-10)
    assert "leaky_pipeline" in kinds(result)


def test_the_cross_check_measures_scikit_learns_distance(table):
    result = run_on("cv", table, models={"lasso": {"alphas": 0.05}}, cv__cross_check=True)
    dedicated, sgd = result.summary["cross_check"]
    theirs = make_pipeline(StandardScaler(), Lasso(0.05)).fit(X, Y)[-1].coef_
    ours = np.array(list(result.summary["selected"]["standardized"].values()))
    assert dedicated["largest_difference"] == pytest.approx(np.abs(theirs - ours).max())
    assert (dedicated["estimator"], sgd["estimator"]) == ("Lasso", "SGDRegressor")
    assert dedicated["kkt"] < sgd["kkt"]
    assert "no_cross_check" in kinds(run_on("cv", table, cv__cross_check=True, features__keep="x0"))


@pytest.mark.parametrize("role", ["group", "time"])
def test_groups_and_time_are_split_as_scikit_learn_splits_them(tmp_path, role):
    unit = np.random.default_rng(0).permutation(150) // (6 if role == "group" else 1)
    table = write_arrays(tmp_path / "t.csv", X, Y, unit=unit)
    summary = run_on(
        "cv", table, models=RIDGE, holdout__size=0.2, **{f"cv__{role}": "unit"}
    ).summary
    if role == "group":
        train, test = next(
            sk.GroupShuffleSplit(test_size=0.2, random_state=42).split(X, groups=unit)
        )
        folds = sk.GroupKFold(5, shuffle=True, random_state=7).split(train, groups=unit[train])
    else:
        train, test = np.split(np.argsort(unit), [120])
        folds = sk.TimeSeriesSplit(5).split(train)
    oracle = ridge_search(list(folds)).fit(X[train], Y[train])
    assert summary["selected"]["cv_mse"] == pytest.approx(-oracle.best_score_)
    assert summary["selected"]["test_mse"] == pytest.approx(-oracle.score(X[test], Y[test]))


def test_the_worst_rows_carry_their_lines_and_identifiers(tmp_path):
    y = Y.copy()
    y[[40, 3]] = 500, np.nan
    table = write_arrays(tmp_path / "t.csv", X, y, row_id=[f"{k:04}" for k in range(150)])
    result = run_on("cv", table, data__target_range=[None, None])
    worst = result.tables["worst_rows"]
    assert kinds(result)["dominant_row"]["message"].startswith("Line 42 (its target is 500,")
    assert (worst["row_id"][0], worst["line"][0], worst["actual"][0]) == ("0040", 42, 500)
    assert worst["share_of_error"][0] > 0.9


def test_a_baseline_that_beats_the_winner_is_not_called_tied(table):
    result = run_on("cv", table, models={"lasso": {"alphas": 100}})
    assert not result.summary["baselines"]["ols"]["tied"]
    assert ("ols_is_better" in kinds(result), "no_signal" in kinds(result)) == (True, False)


def test_a_model_that_loses_to_the_mean_on_the_test_is_not_endorsed(tmp_path):
    train = np.arange(150) < 100
    table = write_arrays(tmp_path / "t.csv", X, np.where(train, Y, -Y), train=train)
    result = run_on("report", table, holdout__train_column="train", models=["lasso"])
    assert kinds(result)["fails_test"]["severity"] == "serious"
    assert result.summary["answer"][0] == "Do not use this model yet."


def test_a_target_that_many_columns_give_away_is_a_finding(tmp_path, table):
    assert "nearly_exact_fit" in kinds(
        run_on("cv", write_arrays(tmp_path / "u.csv", X, X.sum(axis=1)))
    )
    assert "nearly_exact_fit" not in kinds(run_on("cv", table))


def test_a_choice_between_copies_that_the_penalty_settles_is_not_called_arbitrary(tmp_path):
    table = write_arrays(tmp_path / "t.csv", X, Y, twin=X[:, np.abs(Y @ X).argmax()])
    assert "identical_columns" in kinds(run_on("cv", table, models=["lasso"]))
    assert "identical_columns" not in kinds(
        run_on("cv", table, models=["lasso"], features__keep="twin")
    )


def test_the_answer_names_the_row_behind_a_bad_test_score(tmp_path):
    y, row = (
        Y[:140].copy(),
        sk.train_test_split(np.arange(140), test_size=0.2, random_state=42)[1][0],
    )
    y[row] = 300
    result = run_on(
        "report",
        write_arrays(tmp_path / "t.csv", X[:140], y),
        holdout__size=0.2,
        data__target_range=[None, None],
    )
    assert f" Line {row + 2} (its target is 300," in " ".join(result.summary["answer"])


def test_folds_weigh_as_their_rows_do(tmp_path):
    heavy = np.arange(150) % 5 == 0
    weights, y = (
        np.where(heavy, 100.0, 1.0),
        Y + ~heavy * np.random.default_rng(0).normal(0, 9, 150),
    )
    table = write_arrays(tmp_path / "t.csv", X, y, w=weights)
    settings = {"data__weights": "w", "cv__folds": "loo", "features__scale": False}
    selected = run_on("cv", table, models=RIDGE, **settings).summary["selected"]
    oracle = RidgeCV(ALPHAS).fit(X, y, weights)
    assert selected["alpha"] == oracle.alpha_
    assert selected["cv_mse"] == pytest.approx(-oracle.best_score_ / weights.mean())


def test_a_large_group_weighs_more_than_a_small_one(tmp_path):
    group = np.maximum(np.arange(150) - 140, 0)
    table = write_arrays(tmp_path / "t.csv", X[:, :2], Y, g=group)
    selected = run_on("cv", table, models=["ols"], cv__group="g", cv__folds="loo").summary[
        "selected"
    ]
    folded = sk.cross_val_predict(
        LinearRegression(), X[:, :2], Y, groups=group, cv=sk.LeaveOneGroupOut()
    )
    assert selected["cv_mse"] == pytest.approx(np.mean((Y - folded) ** 2))


def test_repeats_do_not_shrink_the_standard_error(table):
    summary = run_on("cv", table, models=["ols"], cv__repeats=30).summary
    folds = sk.RepeatedKFold(n_splits=5, n_repeats=30, random_state=7)
    errors = sk.cross_val_score(LinearRegression(), X, Y, cv=folds, scoring=MSE)
    assert summary["selected"]["cv_mse_se"] == pytest.approx(errors.std() / np.sqrt(5 - 1))


@pytest.mark.parametrize("factor", [1e78, 1e-90, 1e130, 1e-130])
def test_the_targets_units_change_nothing(tmp_path, table, factor):
    plain = run_on("report", table, holdout__size=0.2)
    scaled = run_on("report", write_arrays(tmp_path / "u.csv", X, factor * Y), holdout__size=0.2)
    assert set(kinds(scaled)) == set(kinds(plain))
    ours, theirs = (result.summary["cv"]["selected"] for result in (scaled, plain))
    assert (ours["model"], ours["nonzero"]) == (theirs["model"], theirs["nonzero"])
    for key in ("cv_rmse", "cv_rmse_se", "test_rmse"):
        assert ours[key] / factor == pytest.approx(theirs[key], rel=1e-6)


@pytest.mark.parametrize(("rows", "coverage"), [(12, 11 / 13), (19, 0.9), (150, 0.9)])
def test_the_interval_claims_what_its_ranks_support(tmp_path, rows, coverage):
    result = run_on("cv", write_arrays(tmp_path / "t.csv", X[:rows, :2], Y[:rows]))
    assert result.model.to_dict()["interval"]["coverage"] == pytest.approx(coverage)
