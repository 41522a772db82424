"""The group lasso, judged from the raw rows."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from regx.engine import plan
from regx.engine.fitter import Fitter
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.solvers import block_model
from regx.errors import FitError, RegxError

from raw_rows import FAMILIES, worst_violation
from support import LASSO, awkward_data, correlated_data, fitter_for

GROUP_LASSO = GroupLasso()


def grouped(family, x, y, groups, **settings):
    plain = fitter_for(x, y, **settings)
    constraints = replace(plain.design.constraints, blocks=groups)
    design = replace(plain.design, family=FAMILIES[family], constraints=constraints)
    return Fitter(design, plain.sample)


def target(family, signal):
    rng = np.random.default_rng(0)
    eta = (signal - signal.mean()) / signal.std()
    draws = {"binomial": rng.random(len(eta)) < expit(2 * eta), "poisson": rng.poisson(np.exp(eta))}
    return draws.get(family, signal).astype(float)


@pytest.mark.parametrize("shape", ["tall", "wide", "square", "duplicated", "collinear"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_every_fit_is_optimal_on_the_raw_rows(family, shape):
    x, signal = awkward_data(shape, 0)
    y = target(family, signal)
    rng = np.random.default_rng(0)
    groups = rng.integers(0, x.shape[1] // 3, x.shape[1])
    weights = rng.uniform(0.2, 3, len(y))
    fitter = grouped(family, x, y, groups, weights=weights)
    top = GROUP_LASSO.alpha_max(fitter.objective())
    path = fitter.fit(GROUP_LASSO, top * np.array([1.0001, 0.999, 0.5, 0.2, 0.1, 0.003]))
    assert path.nonzero[0] == 0 < path.nonzero[1]
    assert worst_violation(family, x, y, path, weights=weights, group=groups) <= 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_groups_of_one_are_the_lasso_with_its_factors(family):
    x, signal = correlated_data(200, 6, seed=0)
    fitter = grouped(family, x, target(family, signal), np.arange(6), factor=[0, 1, 2, 1, 0.5, 1])
    ours, lasso = (fitter.fit(penalty, [0.2, 0.02]) for penalty in (GROUP_LASSO, LASSO))
    assert_allclose(ours.coefficients, lasso.coefficients, atol=1e-6)
    objective = fitter.objective()
    assert GROUP_LASSO.alpha_max(objective) == pytest.approx(LASSO.alpha_max(objective))


def test_streamed_rows_give_the_same_path(monkeypatch):
    x, signal = correlated_data(3000, 9, seed=0)
    arguments = ("poisson", x, target("poisson", signal), np.arange(9) // 3)
    alphas = [0.3, 0.03, 0.001]
    held = grouped(*arguments).fit(GROUP_LASSO, alphas)
    monkeypatch.setattr(plan, "HELD_CELLS", 0)
    monkeypatch.setattr(plan, "SUBSAMPLE_ROWS", 300)
    with plan.recording() as routes:
        streamed = grouped(*arguments).fit(GROUP_LASSO, alphas)
    assert {plan.Route.STREAMED_TILES, plan.Route.GROUP_NEWTON} <= routes
    assert_allclose(streamed.coefficients, held.coefficients, atol=1e-6)


def test_a_fit_that_stops_early_is_never_returned(monkeypatch):
    monkeypatch.setattr(block_model, "MOST_SWEEPS", 1)
    x, y = correlated_data(100, 9, seed=0, rho=0.95)
    with pytest.raises(FitError, match="cannot be certified"):
        grouped("gaussian", x, y, np.arange(9) // 3).fit(GROUP_LASSO, [0.001])


def test_bounds_are_refused():
    x, y = correlated_data(50, 2, seed=0)
    with pytest.raises(RegxError, match="takes no bounds"):
        grouped("gaussian", x, y, np.arange(2), low=[0, 0]).fit(GROUP_LASSO, [0.1])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_many_correlated_groups_of_hinges_are_solved_on_few_rows(family):
    rng = np.random.default_rng(1)
    z = rng.normal(size=(150, 80)) + 0.6 * rng.normal(size=(150, 1))
    x = np.maximum(z[:, :, None] - np.linspace(-2, 1, 6), 0).reshape(len(z), -1)
    y = target(family, np.sin(2 * z[:, 0]) + z[:, 1] ** 2 / 2 + rng.normal(size=len(z)))
    groups = np.arange(x.shape[1]) // 6
    fitter = grouped(family, x, y, groups)
    top = GROUP_LASSO.alpha_max(fitter.objective())
    path = fitter.fit(GROUP_LASSO, top * np.geomspace(1, 0.01, 6))
    assert path.nonzero[-1] > len(y)
    assert worst_violation(family, x, y, path, group=groups) <= 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_large_category_and_a_large_correlated_group_are_optimal(family):
    """The category's block is only bounded by a diagonal, and the other is rotated."""
    size = block_model.SMALL_BLOCK + 2
    rng = np.random.default_rng(0)
    levels = np.eye(size)[np.arange(600) % size]
    correlated = rng.normal(size=(600, size)) + rng.normal(size=(600, 1))
    x = np.column_stack([levels, correlated, rng.normal(size=(600, 3))])
    y = target(family, x @ rng.normal(size=x.shape[1]) + rng.normal(size=600))
    groups = np.arange(x.shape[1]) // size
    fitter = grouped(family, x, y, groups)
    alphas = GROUP_LASSO.alpha_max(fitter.objective()) * np.geomspace(0.9, 0.01, 6)
    path = fitter.fit(GROUP_LASSO, alphas)
    assert path.coefficients[-1].all()
    assert worst_violation(family, x, y, path, group=groups) <= 1e-6
