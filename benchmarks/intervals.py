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
    """The features, the target, the true slopes, and any column that splits the rows."""
    rng, (rows, width) = np.random.default_rng(seed), (100, 200) if design == "wide" else (500, 10)
    x = signal.lfilter([0.75**0.5], [1, -0.5], rng.standard_normal((rows, width)))
    noise, slopes, more = rng.standard_normal(rows), np.zeros(width), {}
    slopes[[0, 3, 6]] = np.array([1, -0.7, 0.5]) * {"weak": 0.1, "poisson": 0.3}.get(design, 1)
    if design == "uneven":
        noise *= np.exp(x[:, 0] / 2)
    if design == "clusters":
        group = more["group"] = np.arange(rows) % 50
        x, noise = x + rng.standard_normal((50, width))[group], noise + rng.normal(size=50)[group]
    if design == "autocorrelation":
        more["time"] = np.arange(rows)
        x, noise = (signal.lfilter([1], [1, -0.7], own, axis=0) for own in (x, noise))
    if design == "near-copies":
        x[:, 1] = x[:, 0] + 0.2 * rng.standard_normal(rows)
    if design == "panel":
        more = {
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
    return x, y.astype(float), slopes, more


def ours(design, x, y, more, file):
    import regx

    pd.DataFrame(x).add_prefix("x").assign(y=y, **more).to_csv(file, index=False)
    settings = {"data.target": "y", "cv.detect_time": False} | {f"cv.{k}": k for k in more}
    settings["data.family"] = {"logistic": "binomial", "poisson": "poisson"}.get(design, "gaussian")
    settings["models"] = {"additive": {"pairs": 0}} if design == "curved" else "lasso"
    if design in (*CONFOUNDED, "panel"):
        settings = {"data.target": "y"}
    tables = regx.run("effects", file, settings, jobs=1).tables
    return {name: pd.DataFrame(table) for name, table in tables.items()}


def classical(design, x, y):
    import statsmodels.api as sm

    family = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}.get(design)
    model = sm.GLM(y, sm.add_constant(x), family) if family else sm.OLS(y, sm.add_constant(x))
    return model.fit().conf_int()[1:].T


def hidimstat(seed):
    from hidimstat import DesparsifiedLasso

    x, y, *_ = simulate("wide", seed)
    lasso = DesparsifiedLasso()
    lasso.fit_importance(x, y)
    print(*lasso.confidence_bound_min_, *lasso.confidence_bound_max_)


def held(ends, truth):
    return (ends[0] <= truth) & (truth <= ends[1])


def measure(design, seed, file):
    """A list of values for each column of the printed table."""
    x, y, slopes, more = simulate(design, seed)
    tables, real = ours(design, x, y, more, file), slopes != 0
    effects, tests = tables["effects"], tables["tests"].set_index("name")
    names = [f"x{j}" for j in range(len(slopes))]
    own = effects.set_index("feature").loc[names]
    ends, truth = own[["low", "high"]].to_numpy().T, slopes.copy()
    claimed = tests.p_adjusted[names].to_numpy() <= 0.05
    found = {"False discoveries": [(claimed & ~real).sum() / max(claimed.sum(), 1)]}
    truth *= (own["to"] - own["from"]).fillna(1).to_numpy()
    if design == "slight-bend":
        # The bend is even, so it adds nothing to a slope.
        truth[0] += np.nan_to_num(0.12 * (own["to"].iloc[0] ** 2 - own["from"].iloc[0] ** 2))
    if design in CONFOUNDED:
        found["Confounded"] = held(ends, truth)[[1]]
    if design == "curved":
        truth[0] += bend(own["to"].iloc[0]) - bend(own["from"].iloc[0])
        band = tables["bands"].query("column == 'x0'")
        curve = slopes[0] * band["at"] + bend(band["at"])
        found["Along the curve"] = held((band.low, band.high), curve - curve.mean())
    found |= {"All": held(ends, truth), "Real": held(ends, truth)[real]}
    found["Width"], peer = np.diff(ends, axis=0)[0], None
    # As the peer is usually given them.
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    if design in (*TALL, *CONFOUNDED):
        peer = classical(design, x, y)
    elif design == "wide" and seed < PEER_TABLES["hidimstat"] and HIDIMSTAT_PYTHON.exists():
        command = [HIDIMSTAT_PYTHON, __file__, "--hidimstat", str(seed)]
        printed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]
        peer = np.array(printed.split(), float).reshape(2, -1)
    if peer is not None:
        found |= {"Peer": held(peer, slopes), "Its width": np.diff(peer, axis=0)[0]}
    if design != "curved" and seed < PEER_TABLES["lasso"]:
        kept = LassoCV(alphas=20, eps=0.03).fit(x, y).coef_ != 0
        if 0 < kept.sum() < len(y) - 2:
            found["After the lasso"] = held(classical(design, x[:, kept], y), slopes[kept])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="*", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--hidimstat", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.hidimstat is not None:
        sys.exit(hidimstat(given.hidimstat))
    headers = ["All", "Real", "Confounded", "Along the curve", "Width", "False discoveries"]
    headers += ["Peer", "Its width", "After the lasso"]
    print(f"| Design | {' | '.join(headers)} |\n" + "| --- " * (len(headers) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for design in given.designs:
            runs = [measure(design, seed, Path(folder, "t.csv")) for seed in range(given.tables)]
            values = ([v for run in runs for v in run.get(name, ())] for name in headers)
            cells = (f"{np.mean(own):.3f}" if own else "" for own in values)
            print(f"| {design} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
