"""What `paths` reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import lasso_path
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import regx

from support import correlated_data, kinds, run_on, write_arrays


def test_the_path_is_fitted_to_the_training_rows_and_spends_no_test_row(tmp_path):
    x, y = correlated_data(100, 6, seed=0)
    result = run_on(
        "paths", write_arrays(tmp_path / "t.csv", x, y), holdout__size=0.2, models=["lasso"]
    )
    x, _, y, _ = train_test_split(x, y, test_size=0.2, random_state=42)
    alphas, theirs, _ = lasso_path(StandardScaler().fit_transform(x), y - y.mean(), tol=1e-14)
    rows = result.tables["coefficients"]
    assert list(rows)[:6] == [
        "model",
        "l1_ratio",
        "alpha",
        "feature",
        "coefficient",
        "standardized",
    ]
    assert_allclose(result.summary["models"]["lasso"]["alphas"], alphas)
    assert_allclose(rows["standardized"].reshape(100, 6), theirs.T, atol=1e-9)
    assert_allclose(rows["coefficient"].reshape(100, 6), theirs.T / x.std(axis=0), atol=1e-9)
    assert "test_mse" not in result.tables["points"]


def test_held_out_scores_say_what_they_cost():
    assert "test_rows_spent" in kinds(regx.run("paths", "retail", {"paths.test_scores": True}))
    with pytest.raises(regx.RegxError, match="no rows are held out"):
        regx.run("paths", "retail", {"paths.test_scores": True, "holdout.size": 0})


def test_the_lassos_choice_among_twins_is_called_arbitrary():
    for command in ("paths", "cv"):
        result = regx.run(command, "retail-twins", {"models": ["lasso"]})
        assert "arbitrary" in kinds(result)["identical_columns"]["message"]


def test_the_loss_touches_each_penalty_where_their_slopes_agree():
    result = regx.run("paths", "retail", {"paths.geometry": ["discount", "visits"]})
    geometry = result.summary["geometry"]
    loss = np.array([[1, geometry["correlation"]], [geometry["correlation"], 1]])
    ols, lasso, ridge = (np.array(geometry[name]) for name in ("ols", "lasso", "ridge"))
    assert_allclose(loss @ (ols - lasso), geometry["lasso_alpha"] * np.sign(lasso))
    assert_allclose(loss @ (ols - ridge), geometry["ridge_alpha"] / 576 * ridge)
    assert ols[1] > ols[0] > 10


def test_a_table_too_small_to_fold_still_has_paths(tmp_path):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(4, 2, seed=0))
    assert run_on("paths", table).summary["models"]["lasso"]["nonzero"][-1] == 2
