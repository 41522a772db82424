"""Data, short cuts into the engine, and oracles that share no code with it."""

import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import regx
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Sample
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable

CLASSES = np.array(["gold", "silver", "tin"])
ROOT = Path(__file__).parent.parent
LASSO = PENALTIES["lasso"]()
RIDGE = PENALTIES["ridge"]()
OLS = PENALTIES["ols"]()


def net(ratio):
    return ElasticNet(l1_ratio=ratio, l2_ratio=1 - ratio)


def real_table(name):
    folder = os.environ.get("REGX_TEST_DATA")
    if not folder:
        pytest.skip("REGX_TEST_DATA does not name the folder of real tables")
    return Path(folder) / name


def correlated_data(rows, columns, seed, rho=0.5, informative=3, noise=1.0):
    """Return columns that each correlate by `rho` with the last, and a target made of a few."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    truth = np.zeros(columns)
    chosen = rng.choice(columns, min(informative, columns), replace=False)
    truth[chosen] = rng.uniform(0.5, 2, len(chosen)) * rng.choice([-1, 1], len(chosen))
    return x, x @ truth + noise * rng.standard_normal(rows)


def awkward_data(shape, seed):
    """Return tall, wide, duplicated or nearly collinear columns, of mixed sizes and offsets."""
    rng = np.random.default_rng(seed)
    rows, columns = {"wide": (40, 500), "square": (40, 45)}.get(shape, (120, 20))
    x, y = correlated_data(rows, columns, seed, rho=rng.choice([0, 0.5, 0.95]))
    if shape == "duplicated":
        x[:, 10:15] = x[:, :5]
        x[:, 15] = x[:, 5] + 2 * x[:, 6]
    if shape == "collinear":
        x[:, 10:] = x[:, :10] + 10.0 ** rng.uniform(-9, -2, 10) * rng.standard_normal((rows, 10))
    return (x + rng.normal(0, 3, columns)) * 10.0 ** rng.uniform(-2, 2, columns), y


def fitter_for(x, y, weights=None, scale=True, factor=None, low=None, high=None, degree=1):
    """Return a least-squares fitter of these rows, with any penalty factors and bounds."""
    basis = Basis([Variable(f"x{j}") for j in range(x.shape[1])], degree)
    design = Design.of(basis, scale)
    limits = {"factor": factor, "low": low, "high": high}
    limits = {key: np.asarray(value, float) for key, value in limits.items() if value is not None}
    design = replace(design, constraints=replace(design.constraints, **limits))
    return Fitter(design, Sample.of(Rows.of(Block(x, y, weights), Pool()), basis))


def kkt_from_rows(x, y, coef, intercept, l1, l2, weights=None, scale=True, factor=1, bounds=None):
    """Return least squares' worst optimality violation over its penalty, in extended precision."""
    x = x.astype(np.longdouble)
    y = y.astype(np.longdouble)
    weights = np.ones(len(y)) if weights is None else weights
    share = weights / weights.sum()
    centred = x - share @ x
    deviation = np.sqrt(share @ centred**2) if scale else np.ones(x.shape[1])
    residual = y - intercept - x @ coef
    assert abs(share @ residual) < 1e-9 * (np.abs(y).max() + np.abs(x).max(axis=0) @ np.abs(coef))
    w = coef * deviation
    pull = (share * residual) @ centred / deviation - l2 * factor * w
    low, high = bounds or (-np.inf, np.inf)
    assert np.all((low <= coef) & (coef <= high))
    up = np.where(coef < high, pull - l1 * factor * np.where(w >= 0, 1, -1), 0)
    down = np.where(coef > low, -pull - l1 * factor * np.where(w <= 0, 1, -1), 0)
    return float(np.maximum(up, down).max() / (l1 or l2 * np.abs(w).max()))


def write_csv(path, **columns):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))
    return path


def _cell(value):
    """Return a plain Python value, with an empty cell for NaN."""
    if value != value:
        return ""
    return value.item() if hasattr(value, "item") else value


def write_arrays(path, x, y, **more):
    return write_csv(path, **{f"x{j}": x[:, j] for j in range(x.shape[1])}, y=y, **more)


def run_on(command, table, **settings):
    """Run a command, by default on y with no holdout. `cv__folds=3` sets cv.folds."""
    keys = {key.replace("__", "."): value for key, value in settings.items()}
    return regx.run(command, table, {"data.target": "y", "holdout.size": 0} | keys)


def kinds(result):
    """Return a run's findings by their kind."""
    return {finding["kind"]: finding for finding in result.summary["findings"]}


def coefficients(result):
    return np.array(list(result.summary["selected"]["coefficients"].values()))


def mixed_columns(rows=400, seed=0):
    """Return numbers with gaps, a category with rare and missing levels, and a two-level one."""
    rng = np.random.default_rng(seed)
    size = rng.normal(50, 10, rows)
    age = rng.uniform(0, 30, rows)
    shares = [0.4, 0.3, 0.2, 0.086, 0.005, 0.005, 0.004]
    town = rng.choice(["north", "south", "NA", "", "isle", "cape", "moor"], rows, p=shares)
    pool = rng.choice(["no", "yes"], rows)
    y = 20 + 0.5 * size - 0.3 * age + 4 * (town == "south") + 3 * (pool == "yes")
    age[rng.random(rows) < 0.15] = np.nan
    return {"size": size, "age": age, "town": town, "pool": pool, "y": y + rng.normal(0, 2, rows)}


def family_columns(family, rows, seed=0):
    """Return columns with a target of this family. Counts and costs grow with `years`.

    The column `c` has no effect, and Cox's times have ties.
    """
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    town = rng.choice(["north", "south", "east"], rows)
    years = rng.uniform(0.2, 2, rows)
    eta = 0.7 * a - 0.5 * b + 0.3 * (town == "south")
    counts = rng.poisson(years * np.exp(eta))
    y = {
        "binomial": 1 * (rng.logistic(size=rows) < 2 * eta - 1),
        "poisson": counts,
        "gamma": rng.gamma(3 * years, 30 * np.exp(eta)),
        "tweedie": rng.gamma(3 * counts, 100),
        "multinomial": CLASSES[np.argmax(rng.gumbel([2 * eta, b, 0 * b]), axis=0)],
        "cox": np.ceil(20 * rng.exponential(np.exp(-eta))),
    }[family]
    if family == "cox":
        seen = np.ceil(20 * years)
        return {"a": a, "b": b, "c": c, "town": town, "ended": y <= seen, "y": np.minimum(y, seen)}
    return {"a": a, "b": b, "c": c, "town": town, "years": years, "y": y}
