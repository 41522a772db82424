"""The tables and grids on which every contender is timed."""

import os
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.special import expit, softmax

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
    ("multinomial", "tall"): (20_000, 100, 0.5, 15, 1e-3),
    ("multinomial", "wide"): (200, 20_000, 0.5, 10, 1e-2),
    ("cox", "tall"): (20_000, 100, 0.5, 15, 1e-3),
    ("cox", "wide"): (200, 20_000, 0.5, 10, 1e-2),
}
CLASSES = 4
# Rows and columns, entries in a row, true coefficients, and how far the grid falls.
SPARSE = 100_000, 50, 500, 1e-2
# Rows, levels and number columns.
LEVELS = 400_000, 10_000, 10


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
    """As `table`. The linear predictor has deviation 1 for counts, and otherwise 2.

    A censored time is negative.
    """
    rng, (*shape, fall) = np.random.default_rng(seed), OTHER_FAMILIES[family, name]
    x, signal = _simulated(rng, *shape, (CLASSES,) if family == "multinomial" else ())
    eta = _standardised(signal.T)
    if family == "multinomial":
        y = rng.gumbel(2 * eta).argmax(axis=1)
    elif family == "cox":
        event, seen = rng.exponential(np.exp(-2 * eta)), rng.exponential(2, len(eta))
        y = np.where(event < seen, event, -seen)
    else:
        y = rng.binomial(1, expit(2 * eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    return _standardised(x), y.astype(float), rng.permutation(len(y)) % 5, fall


def sparse_table(family, name, seed):
    """As `family_table`, and not centred. Columns are equally common, or as uneven as words."""
    rng, (size, entries, true, fall) = np.random.default_rng(seed), SPARSE
    chances = np.ones(size) if name == "even" else 1 / (np.arange(size) + 100)
    chances /= chances.sum()
    parts = rng.uniform(0.5, 1.5, size * entries), rng.choice(size, size * entries, p=chances)
    x = scipy.sparse.csr_array((*parts, entries * np.arange(size + 1)), (size, size))
    x.sum_duplicates()
    slopes = rng.uniform(0.5, 2, true) * rng.choice([-1, 1], true)
    eta = _standardised(x[:, rng.choice(size, true, replace=False, p=chances)] @ slopes)
    y = rng.normal(eta, 3**-0.5) if family == "gaussian" else rng.binomial(1, expit(2 * eta))
    deviations = np.sqrt((x * x).mean(axis=0) - x.mean(axis=0) ** 2)
    x.data /= deviations[x.indices]
    return x, y.astype(float), rng.permutation(size) % 5, fall


def levels_table(seed, shape=LEVELS):
    """Numbers, each row's level, and a target with twice a level's deviation in noise."""
    rng, (rows, levels, numbers) = np.random.default_rng(seed), shape
    x, level = rng.normal(size=(rows, numbers)), rng.integers(levels, size=rows)
    return x, level, rng.normal(x @ rng.normal(size=numbers) + rng.normal(size=levels)[level], 2)


def residuals(family, y, eta):
    """The slope of each row's log likelihood, with a column for each linear predictor."""
    if family == "multinomial":
        return np.eye(CLASSES)[y.astype(int)] - softmax(eta, axis=1)
    if family == "cox":
        # No times are tied.
        order, risks, hazards = np.argsort(np.abs(y)), np.exp(eta[:, 0]), np.empty(len(y))
        hazards[order] = np.cumsum((y[order] > 0) / risks[order][::-1].cumsum()[::-1])
        return ((y > 0) - risks * hazards)[:, None]
    return y[:, None] - {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}[family](eta)


def family_grid(family, x, y, fall):
    null = residuals(family, y, np.zeros((len(y), CLASSES if family == "multinomial" else 1)))
    top = np.linalg.norm(x.T @ (null - null.mean(axis=0)), axis=1).max() / len(y)
    return top * np.geomspace(1, fall, ALPHAS)


def _simulated(rng, rows, columns, rho, true, classes=()):
    x = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    slopes = rng.uniform(0.5, 2, (*classes, true)) * rng.choice([-1, 1], (*classes, true))
    return x.T, slopes @ x[rng.choice(columns, true, replace=False)]


def _standardised(values):
    return np.ascontiguousarray((values - values.mean(axis=0)) / values.std(axis=0))


def grid(x, y, ratio, fall):
    """Penalties per row. Ridge starts where glmnet's does, and falls twice as many decades."""
    top = np.abs(y @ x).max() / len(y) / (ratio or 1e-3)
    return top * np.geomspace(1, fall if ratio else fall**2, ALPHAS)


def violation(x, residual, coef, alpha, ratio):
    """The largest violation of the optimality conditions, relative to the penalty."""
    l1, l2, coef = alpha * ratio, alpha * (1 - ratio), coef.reshape(x.shape[1], -1)
    pull = x.T @ residual.reshape(x.shape[0], -1) / x.shape[0] - l2 * coef
    lengths = np.linalg.norm(coef, axis=1, keepdims=True)
    excess = np.linalg.norm(pull - l1 * coef / np.where(lengths > 0, lengths, 1), axis=1)
    return max((excess - l1 * (lengths[:, 0] == 0)).max(), 0.0) / (l1 or l2 * lengths.max())
