"""A fit depends on neither the order of rows or columns, a number's units, nor the route."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import raw_rows
from raw_rows import FAMILIES, MODELS, falling_alphas, fit, make_case, with_options
from support import family_columns, mixed_columns, run_on

SEEDS = st.integers(0, 2**32 - 1)
# Two fits that each pass the certificate may differ by this much in a linear predictor.
CERTIFIED = 1e-4
OTHER_SETUPS = [
    raw_rows.SINGLE_PRECISION,
    raw_rows.VERY_WIDE,
    raw_rows.STREAMED,
    raw_rows.SPARSE,
    raw_rows.SPARSE_STREAMED,
    raw_rows.SPARSE_HUGE,
]


@st.composite
def problems(draw):
    """Draw a case, tall or wide, and a model to fit to it."""
    model = draw(st.sampled_from(MODELS))
    seed = draw(SEEDS)
    case = make_case(
        draw(st.sampled_from(list(FAMILIES))),
        rows=draw(st.integers(50, 120)),
        numbers=draw(st.sampled_from([5, 20, 140])),
        density=draw(st.sampled_from([1.0, 0.2])),
        levels=draw(st.sampled_from([(), (5,)])),
        seed=seed,
    )
    return with_options(case, model, seed) if draw(st.booleans()) else case, model


def predictors(case, model, setup=raw_rows.DENSE):
    """Return alphas by rows by linear predictors, which are unique even if coefficients are not."""
    coefficients, intercepts = fit(case, model, falling_alphas(case, model, 3), setup)
    x, _ = case.features()
    return x @ coefficients + intercepts[:, None]


@settings(max_examples=40)
@given(problems(), SEEDS)
def test_the_order_of_the_rows_changes_no_fit(problem, seed):
    case, model = problem
    order = np.random.default_rng(seed).permutation(len(case.y))
    expected = predictors(case, model)[:, order]
    assert_allclose(predictors(case.with_rows(order), model), expected, atol=CERTIFIED)


@settings(max_examples=40)
@given(problems(), SEEDS)
def test_the_order_of_the_columns_changes_no_fit(problem, seed):
    case, model = problem
    shuffled = case.with_columns(np.random.default_rng(seed).permutation(len(case.levels)))
    assert_allclose(predictors(shuffled, model), predictors(case, model), atol=CERTIFIED)


@settings(max_examples=40)
@given(problems(), SEEDS, st.sampled_from([raw_rows.DENSE, raw_rows.SPARSE]))
def test_the_units_of_the_numbers_change_no_fit(problem, seed, setup):
    case, model = problem
    rng = np.random.default_rng(seed)
    is_number = case.levels == 0
    unit = 10.0 ** (rng.uniform(-12, 12, len(is_number)) * is_number)
    zero = rng.normal(0, 1000, len(is_number)) * case.x.std(axis=0) * is_number
    converted = replace(case, x=(case.x - zero) / unit, low=case.low * unit, high=case.high * unit)
    assert_allclose(predictors(converted, model, setup), predictors(case, model), atol=CERTIFIED)


@settings(max_examples=60)
@given(problems(), st.sampled_from(OTHER_SETUPS))
def test_the_route_changes_no_fit(problem, setup):
    case, model = problem
    assert_allclose(predictors(case, model, setup), predictors(case, model), atol=CERTIFIED)


@settings(max_examples=14)
@given(st.sampled_from(list(FAMILIES)), SEEDS)
def test_a_shuffled_table_in_other_units_is_cross_validated_alike(family, seed):
    columns = mixed_columns(200) if family == "gaussian" else family_columns(family, 200)
    table = pd.DataFrame(columns).assign(fold=np.arange(200) % 3)
    rng = np.random.default_rng(seed)
    changed = table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])].copy()
    for name in table.columns.intersection(["size", "age", "a", "b"]):
        changed[name] *= 10.0 ** rng.uniform(-6, 6)
    keys = {"data__family": family, "cv__fold_column": "fold"}
    keys["models"] = {"lasso": {"alphas": {"count": 12}}}
    if family == "cox":
        keys["data__event"] = "ended"
    first, second = (run_on("cv", frame, **keys).summary["models"] for frame in (table, changed))
    for name in ("alpha", "alpha_1se", "cv_deviance"):
        assert second["lasso"][name] == pytest.approx(first["lasso"][name], rel=1e-6)
