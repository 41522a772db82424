"""Coordinate descent on a large sparse table, and L-BFGS behind it."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from regx.engine.solvers.quasi_newton import path, sweeps

from raw_rows import SPARSE_HUGE, falling_alphas, fit, make_case, violation


@pytest.fixture
def calls(monkeypatch):
    """Count the rounds of sweeps, and the batches that L-BFGS takes."""
    calls = Mock(swept=Mock(wraps=path.swept), Rounds=Mock(wraps=path.Rounds))
    monkeypatch.setattr(path, "swept", calls.swept)
    monkeypatch.setattr(path, "Rounds", calls.Rounds)
    return calls


def sparse_case(family):
    case = make_case(family, rows=800, numbers=400, density=0.006)
    rng = np.random.default_rng(0)
    return replace(case, weights=rng.uniform(0.3, 3, 800), factor=rng.uniform(0.5, 2, 400))


def assert_optimal(case, model):
    alphas = falling_alphas(case, model, 9)
    coefficients, intercepts = fit(case, model, alphas, SPARSE_HUGE)
    assert np.count_nonzero(coefficients[-1]) > 10
    for point in zip(alphas, coefficients, intercepts, strict=True):
        assert violation(case, model, *point) <= 1e-6


@pytest.mark.parametrize("model", ["lasso", "elastic_net"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "cox"])
def test_swept_fits_are_optimal_on_the_raw_rows(calls, family, model):
    assert_optimal(sparse_case(family), model)
    assert calls.swept.called


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sweeps_need_no_help_on_independent_columns(calls, family):
    assert_optimal(sparse_case(family), "lasso")
    assert not calls.Rounds.called


def test_lbfgs_finishes_what_sweeps_do_not(calls, monkeypatch):
    monkeypatch.setattr(sweeps, "FIRST_ROUND_STEPS", 1)
    assert_optimal(sparse_case("binomial"), "lasso")
    assert calls.swept.called and calls.Rounds.called


def test_common_columns_that_are_nearly_copies_are_not_swept(calls):
    case = sparse_case("binomial")
    case.x[:, 1] = case.x[:, 0] / case.x[:, 0].std() + 0.1 * case.x[:, 1] / case.x[:, 1].std()
    assert_optimal(case, "lasso")
    assert not calls.swept.called
