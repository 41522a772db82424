"""The time to score one row: by an exported module, by `Model.predict`, and by scikit-learn.

The table is simulated, with 14 numbers, 3 categories and 3 interactions, so that the model has 20
terms. Histogram boosting is fitted to the same frame at its defaults, and takes a frame of one row.
All run on one thread. A time is the best of seven means over the same 200 rows.
"""

import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import regx

ROWS = 5000
PAIRS = [["x0", "x1"], ["x2", "x3"], ["x4", "c0"]]


def simulated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 14))
    codes = rng.integers(0, 8, (ROWS, 3))
    y = np.sin(2 * x).sum(axis=1) + np.cos(codes).sum(axis=1) + rng.normal(size=ROWS)
    y += x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] + x[:, 4] * np.cos(codes[:, 0])
    features = pd.DataFrame(x).add_prefix("x")
    for j in range(3):
        features[f"c{j}"] = pd.Categorical.from_codes(
            codes[:, j], [f"kind {k}" for k in "abcdefgh"]
        )
    return features, y


def microseconds(score, rows):
    def mean():
        start = time.perf_counter()
        for row in rows:
            score(row)
        return 1e6 * (time.perf_counter() - start) / len(rows)

    return min(mean() for _ in range(7))


def main():
    features, y = simulated()
    settings = {"data.target": "y", "models": {"additive": {"pairs": PAIRS, "order": 2}}}
    model = regx.run("cv", features.assign(y=y), settings).model
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder) / "scorer.py")
        exported = runpy.run_path(str(Path(folder) / "scorer.py"))["predict"]
    boosting = HistGradientBoostingRegressor(random_state=0).fit(features, y)
    rows = features[:200].to_dict("records")
    frames = [features[k : k + 1] for k in range(200)]
    numbers = features.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy()
    on_numbers = HistGradientBoostingRegressor(random_state=0).fit(numbers, y)
    numeric = pd.DataFrame(numbers, columns=features.columns)
    on_frame = HistGradientBoostingRegressor(random_state=0).fit(numeric, y)
    jobs = {
        "The exported module, on a dict": (exported, rows),
        "`Model.predict`, on a dict": (model.predict, rows),
        "`Model.predict`, on a frame": (model.predict, frames),
        "Histogram boosting, on a frame": (boosting.predict, frames),
        "Histogram boosting, on a frame of numbers": (
            on_frame.predict,
            [numeric[k : k + 1] for k in range(200)],
        ),
        "Histogram boosting, on an array of numbers": (on_numbers.predict, numbers[:200, None]),
    }
    print(f"| One row, for a model of {len(model.saved.terms)} terms | Microseconds |\n|---|---|")
    with threadpool_limits(1):
        for name, (score, inputs) in jobs.items():
            print(f"| {name} | {microseconds(score, inputs):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
