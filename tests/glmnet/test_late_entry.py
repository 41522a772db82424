"""Cox fits with late entry and strata are R's. See late_entry.R."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from support import coefficients, run_on

EXPECTED = pd.read_csv(Path(__file__).with_name("late_entry.csv"), index_col=["case", "what"])
ROLES = {
    "entry": {"data__entry": "entry", "data__drop": ["site"]},
    "strata": {"data__strata": "site", "data__drop": ["entry"]},
    "both": {"data__entry": "entry", "data__strata": "site"},
}
pytestmark = pytest.mark.parametrize("case", ROLES)


def table():
    number = np.arange(1, 601)
    uniform = number**2 * np.sqrt([[2], [3], [5], [7], [11], [13]]) % 1
    a = ndtri(uniform[0])
    frame = pd.DataFrame({"a": a, "b": 0.6 * a + ndtri(uniform[1]), "flag": 1 * (uniform[2] < 0.3)})
    site = number % 3
    entry = np.floor(12 * uniform[5])
    lasts = -8 * np.log(uniform[3]) / np.exp(frame @ np.array([0.9, -0.5, 0.6]) + 0.5 * site)
    seen = 20 * uniform[4]
    y = entry + np.ceil(np.minimum(lasts, seen))
    return frame.assign(site=site, entry=entry, y=y, ended=lasts <= seen)


def run(command, case, *, weighted=True, **settings):
    frame = table()
    if weighted:
        frame["weight"] = 1 + (frame.index + 1) % 5 / 2
        settings["data__weights"] = "weight"
    return run_on(command, frame, **ROLES[case], **settings, data__event="ended", cv__folds=2)


@cache
def unpenalised(case):
    return run("cv", case, weighted=False, models="ols")


@pytest.mark.parametrize("alpha", ["0.1", "0.02"])
def test_the_elastic_net_is_glmnets(case, alpha):
    models = {"elastic_net": {"alphas": [float(alpha)], "l1_ratio": [0.5]}}
    assert_allclose(
        coefficients(run("cv", case, models=models)), EXPECTED.loc[case, alpha], atol=1e-5
    )


def test_effects_are_coxphs_with_about_its_robust_errors(case):
    effects = pd.DataFrame(run("effects", case, models="ols").summary["effects"])
    effects = effects.set_index("feature").loc[EXPECTED.columns]
    assert_allclose(effects.estimate, EXPECTED.loc[case, "estimate"], atol=1e-6)
    # They are widened for the coefficients that were fitted, and by Student's t.
    ratios = (effects.high - effects.low) / (2 * 1.96 * EXPECTED.loc[case, "error"])
    assert ratios.between(1, 1.05).all(), ratios


def test_the_concordance_and_the_test_of_proportional_hazards_are_survivals(case):
    result = unpenalised(case)
    scores = result.model.evaluate(table()).summary["scores"]
    assert scores["test_concordance"] == pytest.approx(EXPECTED.loc[case, "concordance"].a)
    p_values = pd.DataFrame(result.tables["proportional_hazards"]).set_index("column").p_value
    assert_allclose(p_values[EXPECTED.columns], EXPECTED.loc[case, "zph"], rtol=1e-3)


def test_survival_is_survfits_with_about_its_interval(case):
    row = {"a": 1, "b": -0.5, "flag": 1, "site": 2}
    scored = unpenalised(case).model.predict(row, times=[4, 8, 12]).tables["predictions"]
    survival, low, high = (
        np.ravel([scored[f"{name}={time}"] for time in (4, 8, 12)])
        for name in ("survival", "survival_low", "survival_high")
    )
    assert_allclose(survival, EXPECTED.loc[case, "surv"], rtol=1e-4)
    widths = np.log(np.log(low) / np.log(high))
    expected = np.log(np.log(EXPECTED.loc[case, "lower"]) / np.log(EXPECTED.loc[case, "upper"]))
    assert_allclose(widths, expected, rtol=0.1)
