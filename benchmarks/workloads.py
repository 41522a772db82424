"""The tables and grids on which every contender is timed."""

import os
from pathlib import Path

import numpy as np

FOLDS, ALPHAS = 10, 100
# Rows, columns, correlation of neighbours, true coefficients, and how far the grid falls.
SIMULATED = {
    "tall": (500_000, 100, 0.5, 20, 1e-3),
    "correlated": (5_000, 500, 0.95, 25, 1e-3),
    "wide": (200, 20_000, 0.5, 10, 1e-2),
}
# The same, for the lasso of the other families, which has five folds.
OTHER_FAMILIES = {
    ("binomial", "tall"): (100_000, 100, 0.5, 15, 1e-3),
    ("binomial", "correlated"): (5_000, 500, 0.9, 25, 1e-3),
    ("binomial", "wide"): (200, 20_000, 0.5, 10, 1e-2),
    ("poisson", "tall"): (100_000, 100, 0.5, 15, 1e-3),
}
MEANS = {"binomial": lambda eta: 1 / (1 + np.exp(-eta)), "poisson": np.exp}


def riboflavin_file():
    folder = os.environ.get("REGX_TEST_DATA")
    return Path(folder, "riboflavin.csv") if folder else None


def table(name, seed):
    """Standardised x and y, the folds' labels, and the grid's fall.

    Columns i and j correlate as rho^|i - j|, and the signal has three times the noise's variance.
    """
    rng = np.random.default_rng(seed)
    if name == "riboflavin":
        values = np.loadtxt(riboflavin_file(), delimiter=",", skiprows=1)
        x, y, fall = values[:, 1:], values[:, 0], 1e-2
    else:
        *shape, fall = SIMULATED[name]
        x, signal = _simulated(rng, *shape)
        y = signal + rng.normal(0, signal.std() / np.sqrt(3), len(x))
    return _standardised(x), _standardised(y), rng.permutation(len(y)) % FOLDS, fall


def family_table(family, name, seed):
    """As `table`. The linear predictor has deviation 2 if it is logistic, and 1 for counts."""
    rng, (*shape, fall) = np.random.default_rng(seed), OTHER_FAMILIES[family, name]
    x, signal = _simulated(rng, *shape)
    eta = _standardised(signal)
    y = (
        rng.binomial(1, MEANS[family](2 * eta))
        if family == "binomial"
        else rng.poisson(np.exp(eta))
    )
    return _standardised(x), y.astype(float), rng.permutation(len(y)) % 5, fall


def _simulated(rng, rows, columns, rho, true):
    x = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    slopes = rng.uniform(0.5, 2, true) * rng.choice([-1, 1], true)
    return x.T, slopes @ x[rng.choice(columns, true, replace=False)]


def _standardised(values):
    return np.ascontiguousarray((values - values.mean(axis=0)) / values.std(axis=0))


def grid(x, y, ratio, fall):
    """Penalties per row. Ridge starts where glmnet's does, and falls twice as many decades."""
    top = np.abs(y @ x).max() / len(y) / (ratio or 1e-3)
    return top * np.geomspace(1, fall if ratio else fall**2, ALPHAS)


def violation(x, residual, coef, alpha, ratio):
    """The largest violation of the optimality conditions, relative to the penalty."""
    l1, l2 = alpha * ratio, alpha * (1 - ratio)
    pull = residual @ x / len(x) - l2 * coef
    excess = np.where(coef == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(coef)))
    return max(excess.max(), 0.0) / (l1 or l2 * np.abs(coef).max())
