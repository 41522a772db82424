"""Whole commands on a long CSV file, against one read of it, and on tables of many levels."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import scale
import workloads

# Rows and levels.
SHAPES = (
    (400_000, 2_000),
    (400_000, 20_000),
    (400_000, 200_000),
    (40_000, 20_000),
    (4_000_000, 20_000),
)


def write_levels(path, rows, levels):
    x, level, y = workloads.levels_table(0, (rows, levels, 10))
    columns = {f"x{j}": column.round(4) for j, column in enumerate(x.T)}
    columns |= {"product": np.char.add("p", level.astype(str)), "y": y.round(3)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def read_once(path):
    """The first read in a process also pays for fresh memory, so the second one counts."""
    for _ in range(2):
        began = time.perf_counter()
        pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False))
    return time.perf_counter() - began


def cv(path, *flags):
    """Seconds on one thread, and the peak in MB."""
    command, began = (
        [sys.executable, "-m", "regx", "cv", path, "--target", "y"],
        time.perf_counter(),
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": path.parent}
    _, status, usage = os.wait4(subprocess.Popen([*command, "--jobs=1", *flags], **quiet).pid, 0)
    if status:
        raise SystemExit(f"regx cv failed on {path.name}")
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def main(folder):
    path = folder / "table.csv"
    # A child's peak starts from its parent's size, so a small process starts each.
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:

        def run(task, *arguments):
            return pool.submit(task, path, *arguments).result()

        run(scale.write, 2_000_000)
        turns = [(run(read_once), run(cv, "--model=lasso")[0]) for _ in range(3)]
        read, ours = np.min(turns, axis=0)
        print(f"\nA CSV of 2 million rows: regx cv {ours:.1f} s, one read {read:.1f} s, ", end="")
        print(
            f"{ours / read:.1f} times as long.\n\n| Rows | Levels | regx cv | MB |\n"
            + "| --- " * 4
            + "|"
        )
        for shape in SHAPES:
            run(write_levels, *shape)
            print("| {:,} | {:,} | {:.1f} | {:.0f} |".format(*shape, *run(cv)), flush=True)
