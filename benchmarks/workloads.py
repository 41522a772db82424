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
        rows, columns, rho, true, fall = SIMULATED[name]
        x = rng.standard_normal((columns, rows))
        for j in range(1, columns):
            x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
        slopes = rng.uniform(0.5, 2, true) * rng.choice([-1, 1], true)
        signal = slopes @ x[rng.choice(columns, true, replace=False)]
        x, y = x.T, signal + rng.normal(0, signal.std() / np.sqrt(3), rows)
    x = np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0))
    return x, (y - y.mean()) / y.std(), rng.permutation(len(y)) % FOLDS, fall


def grid(x, y, ratio, fall):
    """Penalties per row. Ridge starts where glmnet's does, and falls twice as many decades."""
    top = np.abs(y @ x).max() / len(y) / (ratio or 1e-3)
    return top * np.geomspace(1, fall if ratio else fall**2, ALPHAS)


def violation(x, y, coef, alpha, ratio):
    """The largest violation of the optimality conditions, relative to the penalty."""
    l1, l2 = alpha * ratio, alpha * (1 - ratio)
    pull = (y - x @ coef) @ x / len(y) - l2 * coef
    excess = np.where(coef == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(coef)))
    return max(excess.max(), 0.0) / (l1 or l2 * np.abs(coef).max())
