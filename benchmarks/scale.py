"""Time and peak memory of whole commands on tall files, and how soon Ctrl-C is obeyed.

Writes up to 7 GB to a temporary folder.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

COLUMNS, BATCH = 30, 200_000
COMMANDS = ("cv", "paths", "duplicates", "stability", "report", "predict")
SIZES = {"parquet": (2_000_000, 20_000_000), "csv": (200_000, 2_000_000)}
CLASS_SIZES = {"parquet": (5_000_000,)}


def write(path, rows, classes=False):
    rng, names = np.random.default_rng(0), [*(f"x{j}" for j in range(COLUMNS - 1)), "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    opened = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with opened(path, schema) as writer:
        for _ in range(rows // BATCH):
            values = rng.standard_normal((COLUMNS, BATCH))
            values[-1] += np.linspace(0.2, 1, 8) @ values[:8]
            values[-1] = values[-1] > 1 if classes else values[-1]
            writer.write_table(pa.table(list(values), schema=schema))


def start(command, table):
    arguments = [sys.executable, "-m", "regx", command]
    if command == "predict":
        arguments += [Path("outputs", table.stem, "cv", "model.json"), table, "-o", "scored.csv"]
    else:
        arguments += [table, "--target", "y"]
    return subprocess.Popen(
        arguments, cwd=table.parent, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def measure(command, table):
    began = time.perf_counter()
    _, status, usage = os.wait4(start(command, table).pid, 0)
    if status:
        raise SystemExit(f"regx {command} failed on {table.name}")
    # Linux counts in kilobytes.
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def interrupt(command, table, after):
    process = start(command, table)
    time.sleep(after)
    began = time.perf_counter()
    process.send_signal(signal.SIGINT)
    if process.wait() != 130:
        raise SystemExit("regx did not report the interruption")
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="*", default=COMMANDS, help="predict needs cv first")
    parser.add_argument("--classes", action="store_true", help="a yes/no target, on 5 million rows")
    given = parser.parse_args()
    # A shell hands its background jobs an ignored Ctrl-C, and they would hand it on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("| Command | File | Rows | Seconds | Peak MB | Ctrl-C, seconds |\n" + "| --- " * 6 + "|")
    for kind, sizes in (CLASS_SIZES if given.classes else SIZES).items():
        for rows in sizes:
            with tempfile.TemporaryDirectory() as folder:
                # A child's peak starts from its parent's size, so the parent must not grow.
                with ProcessPoolExecutor(1) as writer:
                    table = Path(folder, f"table.{kind}")
                    writer.submit(write, table, rows, given.classes).result()
                for command in given.commands:
                    seconds, peak = measure(command, table)
                    delay = max(interrupt(command, table, seconds * s) for s in (0.2, 0.5))
                    cells = f"{rows:,} | {seconds:.1f} | {peak:.0f} | {delay:.2f}"
                    print(f"| {command} | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
