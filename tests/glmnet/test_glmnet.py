"""regx against R's glmnet 5.0; reference.R made the values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

import regx

from support import write_csv

HERE = Path(__file__).parent
FITS = pd.read_csv(HERE / "reference.csv", keep_default_na=False)
FRAME = load_diabetes(as_frame=True, scaled=False).frame
NAMES = list(FRAME.columns[:10])
WEIGHTS = 1 + (np.arange(1, 443) % 5) / 2
FACTORS = np.array([0, 1, 2, 0.5, 1, 1, 3, 1, 0.25, 1])
BOUNDS = {
    "age": [0, None],
    "sex": [-10, None],
    "bmi": [None, 5],
    "s1": [-0.1, None],
    "s2": [None, 0],
    "s3": [0, None],
    "s5": [None, 40],
}


@pytest.mark.parametrize(
    ("settings", "mix", "gamma"), list(FITS.groupby(["settings", "mix", "gamma"]).groups)
)
def test_coefficients_match_glmnet(tmp_path, settings, mix, gamma):
    expected = FITS.query("settings == @settings and mix == @mix and gamma == @gamma")
    weights = WEIGHTS if "weights" in settings else np.ones(442)
    deviation = np.sqrt(np.cov(FRAME.target, aweights=weights, ddof=0))
    # glmnet divides its L2 term by the target's deviation.
    per_lambda = mix + (1 - mix) / deviation
    alphas = (expected["lambda"] * per_lambda).tolist()
    if mix == 1 and gamma == 1:
        models = {"lasso": {"alphas": alphas}}
    elif mix == 1:
        models = {"relaxed_lasso": {"alphas": alphas, "gamma": gamma}}
    elif mix == 0:
        models = {"ridge": {"alphas": [alpha * weights.sum() for alpha in alphas]}}
    else:
        models = {"elastic_net": {"alphas": alphas, "l1_ratio": mix / per_lambda}}
    features = {"bounds": BOUNDS} if "bounds" in settings else {}
    if "factors" in settings:
        # glmnet rescales the factors to sum to their number.
        features["penalty_factors"] = dict(zip(NAMES, FACTORS * 10 / FACTORS.sum(), strict=True))
    table = write_csv(tmp_path / "diabetes.csv", **FRAME, w=weights)
    data = {"path": str(table), "target": "target", "weights": "w"}
    config = {"data": data, "features": features, "holdout": {"size": 0}, "models": models}
    tables = regx.run("paths", config).tables
    ours = tables["coefficients"]["coefficient"].reshape(4, 10)
    assert_allclose(ours, expected[NAMES], rtol=1e-6, atol=1e-6)
    assert_allclose(tables["points"]["intercept"], expected["(Intercept)"], rtol=1e-6)
    assert np.array_equal(ours == 0, expected[NAMES] == 0)


@pytest.mark.parametrize("row", list(pd.read_csv(HERE / "reference_cv.csv").itertuples()))
def test_the_lasso_chooses_cv_glmnets_lambdas(tmp_path, row):
    table = write_csv(tmp_path / "diabetes.csv", **FRAME, fold=np.arange(442) % int(row.folds))
    settings = {"data.target": "target", "holdout.size": 0, "cv.fold_column": "fold"}
    settings["models"] = {"lasso": {"alphas": {"min": 0.01, "max": 50, "count": 60}}}
    lasso = regx.run("cv", table, settings).summary["models"]["lasso"]
    assert lasso["alpha"] == pytest.approx(row.lambda_min, rel=1e-10)
    assert lasso["alpha_1se"] == pytest.approx(row.lambda_1se, rel=1e-10)
    assert lasso["cv_mse"] == pytest.approx(row.mse, rel=1e-8)
