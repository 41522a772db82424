"""How a default run's time grows with the rows, columns, levels and classes, and with the cores.

The tables are simulated, with three curves, an interaction and some slopes. A cliff is a table that
takes over 1.5 times as long as a larger one, or whose time grows faster than its limit.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

USUAL = {"rows": 3000, "columns": 10, "levels": 5, "classes": 0}
SIZES = {
    "rows": (300, 1000, 3000, 10_000, 30_000, 100_000, 300_000),
    "columns": (10, 30, 100, 300, 900, 3000),
    "levels": (15, 50, 150, 250, 500, 800, 1500, 5000),
    "classes": (2, 3, 5, 10, 20, 30),
}
# What a series holds at other than its usual size.
HELD = {"levels": {"rows": 20_000}}
# The most that ten times the size may multiply the time by.
LIMITS = {"rows": 12, "columns": 100, "levels": 12, "classes": 12}
SMALLER_OVER_LARGER = 1.5


def table(rows, columns, levels, classes, seed):
    """With no classes the target is a number. Otherwise it is that number cut into equal parts."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)).round(3)
    level = rng.integers(levels, size=rows)
    y = np.sin(2 * x[:, 0]) + np.abs(x[:, 1]) + x[:, 2] ** 2 / 2 + x[:, 3] * x[:, 4] / 2
    y += x[:, 5:8].sum(axis=1) / 2 + rng.normal(0, 0.5, levels)[level] + rng.normal(size=rows)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=[f"k{k}" for k in level], y=y.round(3))
    if classes:
        frame["y"] = pd.qcut(y, classes, labels=[f"c{k}" for k in range(classes)])
    return frame


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: int


def run(command, file, jobs, flags=("--target", "y")):
    arguments = [command, file, *flags, "--out", file.with_name("out"), "--jobs", jobs]
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "regx", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"regx {command} failed on {file}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - began, cpu_seconds, usage.ru_maxrss // 1024)


def cliffs(axis, seconds):
    """Yield a sentence for each pair of sizes that breaks a limit."""
    for (small, of_small), (large, of_large) in combinations(seconds.items(), 2):
        allowed = LIMITS[axis] ** max(math.log10(large / small), 1)
        if of_small > SMALLER_OVER_LARGER * of_large or of_large > allowed * of_small:
            yield f"{small:,} {axis} take {of_small:.1f} s, and {large:,} take {of_large:.1f} s."


def series(command, axis, options, file):
    """Print a row for each size, and then any cliffs."""
    seconds = {}
    for size in options.sizes or SIZES[axis]:
        shape = USUAL | HELD.get(axis, {}) | options.hold | {axis: size}
        table(**shape, seed=options.seed).to_csv(file, index=False)
        clock, seconds[size], megabytes = run(command, file, jobs=1)
        gain = ""
        if options.cores and clock >= 10:
            gain = f"{clock / run(command, file, jobs=2).seconds:.2f}"
        cells = command, f"{size:,} {axis}", f"{seconds[size]:.1f}", megabytes, gain
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    for sentence in cliffs(axis, seconds):
        print("A cliff:", sentence)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="*", default=["cv", "report"])
    parser.add_argument("--axes", nargs="*", default=list(SIZES), choices=SIZES)
    parser.add_argument("--sizes", nargs="*", type=int, help="in place of each axis's usual ones")
    parser.add_argument("--hold", type=json.loads, default={}, help='such as {"classes": 2}')
    parser.add_argument("--cores", action="store_true", help="time long runs on two cores too")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Command | Size | CPU seconds | MB | Gain from a second core |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        # A first run compiles the solvers that it needs.
        for classes in (0, 2, 3):
            table(300, 10, 5, classes, options.seed).to_csv(file, index=False)
            run(options.commands[-1], file, jobs=1)
        for command in options.commands:
            for axis in options.axes:
                series(command, axis, options, file)


if __name__ == "__main__":
    main()
