"""Writes the models of one format, new rows for each, and what the model predicts for them.

Run `python make.py FORMAT` with the regx that wrote that format on the path: commit 4aa9d5f for
format 1, and 545eb55 for format 2. The files are a record, so a later regx must not rewrite them.
"""

import datetime
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
CURVES = ["--set", "models={additive: {pairs: [[size, age], [size, town]]}}"]
SQUARES = ["--model", "ridge", "--set", "features.polynomial=2"]
# Each model's target, its flags for `cv`, and its flags for `predict`.
MODELS = {
    1: {"times": ("y", ["--model", "ridge", "--categorical", "term,season"], [])},
    2: {
        "curves": ("amount", CURVES, []),
        "squares": ("amount", SQUARES, []),
        "log": ("cost", ["--model", "ridge", "--set", "data.transform=log"], []),
        "binomial": ("bought", CURVES, []),
        "poisson": ("count", [*CURVES, "--family", "poisson", "--exposure", "years"], []),
        "gamma": ("cost", ["--model", "lasso", "--family", "gamma"], []),
        "tweedie": ("claim", [*SQUARES, "--family", "tweedie", "--exposure", "years"], []),
        "multinomial": ("grade", ["--model", "ridge"], []),
        "cox": ("months", ["--model", "ridge", "--event", "ended"], ["--times", "3,12"]),
    },
}


def typed_times(rows, seed):
    rng = np.random.default_rng(seed)
    choices = rng.integers(0, 3, (5, rows))
    wait = rng.integers(60_000, 200_000_000, rows)
    starts = [datetime.time(7, 30), datetime.time(12), datetime.time(19, 45, 10, 500_000)]
    frame = pd.DataFrame(
        {
            "start": [starts[k] for k in choices[0]],
            "wait": pd.to_timedelta(wait, unit="ms"),
            "term": pd.to_timedelta(np.array([30, 90, 365])[choices[1]], unit="D"),
            "quarter": pd.PeriodIndex([f"2020Q{k + 1}" for k in choices[2]], freq="Q"),
            "month": pd.PeriodIndex([f"2021-0{k + 1}" for k in choices[3]], freq="M"),
            "season": pd.PeriodIndex([f"{2019 + k}" for k in choices[4]], freq="Y"),
            "y": wait / 5e7 + choices.sum(axis=0) + rng.normal(0, 0.3, rows),
        }
    )
    frame.loc[::7, ["start", "wait", "quarter"]] = None
    return frame


def mixed(rows, seed):
    """Features with gaps, a placeholder and booleans; and a target for each family."""
    rng = np.random.default_rng(seed)
    size, age = rng.integers(0, 9, rows) / 2 - 2, rng.integers(0, 7, rows) / 2 - 1.5
    town, member = rng.choice(["north", "south", "east", ""], rows), rng.random(rows) < 0.4
    years = rng.uniform(0.5, 2, rows).round(2)
    eta = 0.3 * size**2 + 0.4 * age + 0.4 * size * age + 0.6 * member - 0.5
    eta += (town == "south") * (0.5 + 0.6 * size)
    count = rng.poisson(years * np.exp(eta))
    months = np.ceil(12 * rng.exponential(np.exp(-eta)))
    features = {
        "size": np.where(rng.random(rows) < 0.1, np.nan, size),
        "age": np.where(rng.random(rows) < 0.1, -999, age),
        "town": town,
        "member": member,
    }
    grades = np.argmax(rng.gumbel([eta, age, 0 * age]), axis=0)
    targets = {
        "amount": (20 + 3 * eta + rng.normal(0, 0.5, rows)).round(2),
        "cost": rng.gamma(8, 10 * np.exp(eta)).round(2),
        "bought": np.where(rng.logistic(size=rows) < 2 * eta, "yes", "no"),
        "count": count,
        "claim": rng.gamma(3 * count, 100).round(2),
        "grade": np.array(["gold", "silver", "tin"])[grades],
        "months": np.minimum(months, 24),
    }
    return pd.DataFrame(features | {"years": years, "ended": months <= 24} | targets)


def regx(*arguments):
    subprocess.run([sys.executable, "-m", "regx", *map(str, arguments)], check=True)


def main(version, scratch):
    folder = HERE / f"format_{version}"
    folder.mkdir(exist_ok=True)
    features = ["size", "age", "town", "member"]
    new = folder / ("new.parquet" if version == 1 else "new.csv")
    if version == 1:
        typed_times(12, seed=1).to_parquet(new)
    else:
        mixed(24, seed=1)[[*features, "years"]].to_csv(new, index=False)
    for name, (target, fitting, scoring) in MODELS[version].items():
        if version == 1:
            table = scratch / "train.parquet"
            typed_times(200, seed=0).to_parquet(table)
        else:
            table = scratch / "train.csv"
            roles = [column for column in ("years", "ended") if column in fitting]
            mixed(800, seed=0)[[*features, *roles, target]].to_csv(table, index=False)
        out = scratch / name
        regx("cv", table, "--target", target, "--out", out, *fitting)
        regx("predict", out / "cv/model.json", new, "-o", out / "scored.csv", *scoring)
        model = json.loads((out / "cv/model.json").read_text())
        (folder / f"{name}.json").write_text(json.dumps(model) + "\n")
        shutil.copy(out / "scored.csv", folder / f"{name}.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]), Path(scratch))
