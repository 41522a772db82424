"""False selections and recall on simulated tables: `regx stability` beside LassoCV's non-zero list.

Both are scored on groups of near-copies: a group is real if any member has an effect, and is picked
if any member is. Exits 1 if mean false selections exceed the mean bound wherever one was stated.
"""

import argparse
import sys
import tempfile
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import regx

# Rows, groups, members of each group, and real groups.
DESIGNS = {
    "pure noise": (200, 100, 1, 0),
    "independent": (200, 500, 1, 5),
    "correlated groups": (200, 200, 4, 5),
    "many effects": (500, 40, 1, 15),
}


def simulate(design, seed):
    """Return the features, the target, the size of a group, and the groups that have an effect.

    Members correlate at 0.96, and effects are 0.3 to 1 times the noise's deviation.
    """
    rows, groups, members, real = DESIGNS[design]
    rng = np.random.default_rng([seed, groups])
    z = rng.standard_normal((rows, groups))
    x = np.repeat(z, members, axis=1) + 0.2 * rng.standard_normal((rows, groups * members))
    true = rng.choice(groups, real, replace=False)
    slopes = rng.uniform(0.3, 1, real) * rng.choice([-1, 1], real)
    return x, z[:, true] @ slopes + rng.standard_normal(rows), members, set(true.tolist())


def trial(design, seed):
    """Return how regx bounded its errors; and that bound, with each method's errors and recall."""
    x, y, members, true = simulate(design, seed)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.parquet")
        pyarrow.parquet.write_table(
            pa.table({str(j): c for j, c in enumerate(x.T)} | {"y": y}), table
        )
        summary = regx.run(
            "stability", table, {"data.target": "y", "holdout.size": 0}, jobs=1
        ).summary
    ours = [int(name) for g in summary["groups"] if g["selected"] for name in g["features"]]
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs = np.flatnonzero(LassoCV().fit(StandardScaler().fit_transform(x), y).coef_)
    scores = []
    for columns in (ours, theirs):
        picked = {int(column) // members for column in columns}
        scores += [len(picked - true), len(picked & true) / len(true) if true else np.nan]
    return summary["assumption"], [summary["error_bound"], *scores]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="for each design")
    tables = parser.parse_args().tables
    exceeded = False
    print("| Design | Tables | Bound | regx: false | Its recall | LassoCV: false | Its recall |")
    print("| --- " * 7 + "|")
    with ProcessPoolExecutor() as executor:
        for design in DESIGNS:
            modes = defaultdict(list)
            for assumption, scores in executor.map(partial(trial, design), range(tables)):
                mode = "joint tests" if assumption == "joint_tests" else "frequencies"
                modes[mode].append(scores)
            for source, rows in sorted(modes.items()):
                means = np.mean(rows, axis=0)
                exceeded |= means[1] > means[0]
                cells = ["none" if np.isnan(mean) else f"{mean:.2f}" for mean in means]
                print(f"| {design}, by {source} | {len(rows)} | {' | '.join(cells)} |", flush=True)
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
