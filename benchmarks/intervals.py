"""How often the intervals of `regx effects` hold the truth, on simulated tables.

Beside them: statsmodels' classical intervals on all the columns, the same on the columns that a
cross-validated lasso keeps, and on the wide design hidimstat's, if `.peers/hidimstat` has it.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, special
from sklearn.linear_model import LassoCV

HIDIMSTAT_PYTHON = Path(__file__).parent.parent / ".peers/hidimstat/bin/python"
PEER_TABLES = {"lasso": 100, "hidimstat": 5}
TALL = (
    "even",
    "uneven",
    "clusters",
    "autocorrelation",
    "near-copies",
    "weak",
    "logistic",
    "poisson",
)
# These are run with no settings, and x0 confounds the effects of the columns that go with it.
CONFOUNDED = ("gaps", "scattered-gaps", "slight-bend")
DESIGNS = (*TALL, *CONFOUNDED, "panel", "curved", "wide")


def bend(x):
    return np.sin(1.5 * x)


def simulate(design, seed):
    """Return the features, the target, the true slopes, and any column that splits the rows."""
    rng = np.random.default_rng(seed)
    rows, width = (100, 200) if design == "wide" else (500, 10)
    x = signal.lfilter([0.75**0.5], [1, -0.5], rng.standard_normal((rows, width)))
    noise = rng.standard_normal(rows)
    split_columns = {}
    slopes = np.zeros(width)
    slopes[[0, 3, 6]] = np.array([1, -0.7, 0.5]) * {"weak": 0.1, "poisson": 0.3}.get(design, 1)
    if design == "uneven":
        noise *= np.exp(x[:, 0] / 2)
    if design == "clusters":
        group = np.arange(rows) % 50
        split_columns["group"] = group
        x += rng.standard_normal((50, width))[group]
        noise += rng.normal(size=50)[group]
    if design == "autocorrelation":
        split_columns["time"] = np.arange(rows)
        x, noise = (signal.lfilter([1], [1, -0.7], shocks, axis=0) for shocks in (x, noise))
    if design == "near-copies":
        x[:, 1] = x[:, 0] + 0.2 * rng.standard_normal(rows)
    if design == "panel":
        split_columns = {
            "firm": [f"firm {k}" for k in np.arange(rows) // 5],
            "year": 2020 + np.arange(rows) % 5,
        }
        x, noise = (
            steps.reshape(100, 5, -1).cumsum(axis=1).reshape(steps.shape) for steps in (x, noise)
        )
    if design == "slight-bend":
        x[:, 1] += 0.7 * x[:, 0] ** 2
        noise += 0.12 * (x[:, 0] ** 2 - 0.75)
    if design.endswith("gaps"):
        slopes *= 3
    y = x @ slopes + noise + (bend(x[:, 0]) if design == "curved" else 0)
    if design == "gaps":
        x[rng.random(rows) < 0.3, 0] = np.nan
    if design == "scattered-gaps":
        x[rng.random(x.shape) < 0.07] = np.nan
    if design == "logistic":
        y = rng.random(rows) < special.expit(x @ slopes)
    if design == "poisson":
        y = rng.poisson(np.exp(1 + x @ slopes) * rng.gamma(2, 0.5, rows))
    return x, y.astype(float), slopes, split_columns


def ours(design, x, y, split_columns, file):
    """Return the tables of `regx effects`, as frames."""
    import regx

    pd.DataFrame(x).add_prefix("x").assign(y=y, **split_columns).to_csv(file, index=False)
    settings = {"data.target": "y", "cv.detect_time": False}
    settings |= {f"cv.{name}": name for name in split_columns}
    settings["data.family"] = {"logistic": "binomial", "poisson": "poisson"}.get(design, "gaussian")
    settings["models"] = {"additive": {"pairs": 0}} if design == "curved" else "lasso"
    if design in (*CONFOUNDED, "panel"):
        settings = {"data.target": "y"}
    tables = regx.run("effects", file, settings, jobs=1).tables
    return {name: pd.DataFrame(table) for name, table in tables.items()}


def classical(design, x, y):
    """Return the low and high ends of statsmodels' intervals."""
    import statsmodels.api as sm

    family = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}.get(design)
    model = sm.GLM(y, sm.add_constant(x), family) if family else sm.OLS(y, sm.add_constant(x))
    return model.fit().conf_int()[1:].T


def hidimstat(seed):
    """Print the ends of hidimstat's intervals. This runs in its environment, which has no regx."""
    from hidimstat import DesparsifiedLasso

    x, y, _, _ = simulate("wide", seed)
    lasso = DesparsifiedLasso()
    lasso.fit_importance(x, y)
    print(*lasso.confidence_bound_min_, *lasso.confidence_bound_max_)


def held(ends, truth):
    """Return which intervals hold the truth."""
    return (ends[0] <= truth) & (truth <= ends[1])


def measure(design, seed, file):
    """Return a list of values for each column of the printed table, from one simulated table."""
    x, y, slopes, split_columns = simulate(design, seed)
    tables = ours(design, x, y, split_columns, file)
    names = [f"x{j}" for j in range(len(slopes))]
    effects = tables["effects"].set_index("feature").loc[names]
    ends = effects[["low", "high"]].to_numpy().T
    covered = held(ends, true_effects(design, slopes, effects))
    real = slopes != 0
    claimed = tables["tests"].set_index("name").p_adjusted[names].to_numpy() <= 0.05
    columns = {
        "All": covered,
        "Real": covered[real],
        "Width": np.diff(ends, axis=0)[0],
        "False discoveries": [(claimed & ~real).sum() / max(claimed.sum(), 1)],
    }
    if design in CONFOUNDED:
        columns["Confounded"] = covered[[1]]
    if design == "curved":
        band = tables["bands"].query("column == 'x0'")
        curve = slopes[0] * band["at"] + bend(band["at"])
        columns["Along the curve"] = held((band.low, band.high), curve - curve.mean())
    # Gaps are filled with the mean, as the peer is usually given them.
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    peer = peer_intervals(design, seed, x, y)
    if peer is not None:
        columns |= {"Peer": held(peer, slopes), "Its width": np.diff(peer, axis=0)[0]}
    if design != "curved" and seed < PEER_TABLES["lasso"]:
        kept = LassoCV(alphas=20, eps=0.03).fit(x, y).coef_ != 0
        if 0 < kept.sum() < len(y) - 2:
            columns["After the lasso"] = held(classical(design, x[:, kept], y), slopes[kept])
    return columns


def true_effects(design, slopes, effects):
    """Return what each effect estimates: a slope, or the change between a curve's two ends."""
    truth = slopes * (effects["to"] - effects["from"]).fillna(1).to_numpy()
    start, end = effects.loc["x0", ["from", "to"]]
    if design == "slight-bend":
        # The bend is even, so it adds nothing to a slope.
        truth[0] += np.nan_to_num(0.12 * (end**2 - start**2))
    if design == "curved":
        truth[0] += bend(end) - bend(start)
    return truth


def peer_intervals(design, seed, x, y):
    """Return the low and high ends of another tool's intervals, or None if no tool suits."""
    if design in (*TALL, *CONFOUNDED):
        return classical(design, x, y)
    if design == "wide" and seed < PEER_TABLES["hidimstat"] and HIDIMSTAT_PYTHON.exists():
        command = [HIDIMSTAT_PYTHON, __file__, "--hidimstat", str(seed)]
        printed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]
        return np.array(printed.split(), float).reshape(2, -1)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="*", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--hidimstat", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.hidimstat is not None:
        sys.exit(hidimstat(arguments.hidimstat))
    headers = ["All", "Real", "Confounded", "Along the curve", "Width", "False discoveries"]
    headers += ["Peer", "Its width", "After the lasso"]
    print(f"| Design | {' | '.join(headers)} |\n" + "| --- " * (len(headers) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for design in arguments.designs:
            runs = [
                measure(design, seed, Path(folder, "t.csv")) for seed in range(arguments.tables)
            ]
            columns = ([value for run in runs for value in run.get(name, ())] for name in headers)
            cells = (f"{np.mean(values):.3f}" if values else "" for values in columns)
            print(f"| {design} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
