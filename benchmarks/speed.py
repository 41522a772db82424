"""regx beside every peer that is installed under .peers, on the same folds, grids and threads.

Prints the tables of docs/performance.md. A time is the best of up to five runs, without imports,
compilation or reading the data.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import commands
import group_lasso
import large_files
import numpy as np
import scipy.sparse
import workloads

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"
RATIOS = {"lasso": 1.0, "elastic net": 0.5, "ridge": 0.0}
CONTENDERS = {
    "regx": [sys.executable, HERE / "contender.py"],
    "sklearn": [sys.executable, HERE / "contender.py"],
    "glmnet": [PEERS / "r/bin/Rscript", HERE / "contender.R"],
    "adelie": [PEERS / "adelie/bin/python", HERE / "contender.py"],
    "skglm": [PEERS / "skglm/bin/python", HERE / "contender.py"],
    "glum": [PEERS / "glum/bin/python", HERE / "contender.py"],
    "stabs": [PEERS / "r/bin/Rscript", HERE / "contender.R"],
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def contend(name, folder, setting, cap, threads=1):
    """The contender's result file, or the reason why there is none."""
    if not Path(CONTENDERS[name][0]).exists():
        return "not installed"
    command = [*CONTENDERS[name], name, folder, str(setting), str(threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD) as process:
        process.stdout.readline()
        try:
            process.wait(cap)
        except subprocess.TimeoutExpired:
            process.kill()
            return f"over {cap:g}"
    return "failed" if process.returncode else np.fromfile(folder / "result")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def paths(options, folder):
    peers = [name for name in options.peers if name != "glum"]
    print("Seconds on one thread, with the optimality violation of the chosen fit in brackets.\n")
    row("Model", "Table", "regx", *peers, "Lead", "Two threads")
    row(*["---"] * (len(peers) + 5))
    for name in options.tables:
        x, y, folds, fall = workloads.table(name, options.seed)
        for model, ratio in RATIOS.items():
            write(folder, x, y, folds, alphas := workloads.grid(x, y, ratio, fall))

            def violation(best, coef, x=x, y=y, alphas=alphas, ratio=ratio):
                return workloads.violation(x, y - x @ coef, coef, alphas[best], ratio)

            cells = timed(folder, ratio, peers, options.cap, violation)
            two = contend("regx", folder, ratio, options.cap, threads=2)[0]
            row(model, name, *cells, f"{float(cells[0].split()[0]) / two:.2f}")


def families(options, folder):
    """The lasso of the other families. glmnet alone has regx's multinomial and Cox models."""
    peers = [name for name in ("glmnet", "adelie", "glum") if name in options.peers]
    print("\nThe lasso of other families, likewise.\n")
    row("Family", "Table", "regx", *peers, "Lead")
    row(*["---"] * (len(peers) + 4))
    for family, name in (key for key in workloads.OTHER_FAMILIES if key[1] in options.tables):
        if family in options.families:
            absent = ("adelie", "glum") if family in ("multinomial", "cox") else ()
            table = workloads.family_table(family, name, options.seed)
            row(family, name, *lasso_row(folder, family, table, peers, options.cap, absent))


def sparse(options, folder):
    """These take longer, so a peer has three times as long."""
    peers = [name for name in ("glmnet", "sklearn", "skglm") if name in options.peers]
    print("\nThe lasso on sparse matrices.\n")
    row("Family", "Columns", "regx", *peers, "Lead")
    row(*["---"] * (len(peers) + 4))
    for family, name in product(("gaussian", "binomial"), ("even", "words")):
        table = workloads.sparse_table(family, name, options.seed)
        row(family, name, *lasso_row(folder, family, table, peers, 3 * options.cap))


def levels(options, folder):
    peers = [name for name in ("sklearn", "glum") if name in options.peers]
    numbers, level, y = workloads.levels_table(options.seed)
    one_hot = scipy.sparse.eye_array(level.max() + 1, format="csr")[level]
    x, alphas = scipy.sparse.hstack([numbers, one_hot], "csr"), np.geomspace(1e4, 0.1, 100) / len(y)
    write(folder, x, y, np.arange(len(y)) % 5, alphas)

    def violation(best, coef):
        return workloads.violation(x, y - x @ coef - np.mean(y - x @ coef), coef, alphas[best], 0)

    print("\nRidge on many levels.\n")
    row("regx", *peers, "Lead")
    row(*["---"] * (len(peers) + 2))
    row(*timed(folder, 0.0, peers, 3 * options.cap, violation))


def lasso_row(folder, family, table, peers, cap, absent=()):
    """A contender's result has its intercepts first."""
    x, y, folds, fall = table
    write(folder, x, y, folds, alphas := workloads.family_grid(family, x, y, fall))

    def violation(best, point):
        point = point.reshape(x.shape[1] + 1, -1)
        residuals = workloads.residuals(family, y, x @ point[1:] + point[0])
        return workloads.violation(x, residuals, point[1:], alphas[best], 1.0)

    return timed(folder, family, peers, cap, violation, absent)


def write(folder, x, y, folds, alphas):
    parts = {"x": x, "y": y, "folds": folds, "alphas": alphas}
    (folder / "columns").unlink(missing_ok=True)
    if scipy.sparse.issparse(x):
        parts |= {"x": x.data, "columns": x.indices, "starts": np.append(x.indptr, x.shape[1])}
    for name, values in parts.items():
        values.astype(float).tofile(folder / name)


def timed(folder, setting, peers, cap, violation, absent=()):
    """A cell for regx and for each peer, and then the lead."""
    cells, seconds = [], []
    for contender in ("regx", *peers):
        result = "" if contender in absent else contend(contender, folder, setting, cap)
        if not isinstance(result, str):
            seconds.append(result[0])
            result = f"{result[0]:.3g} ({violation(int(result[1]), result[2:]):.0e})"
        cells.append(result)
    return [*cells, _lead(seconds[0], seconds[1:], cells, cap)]


def _lead(ours, theirs, cells, cap):
    if theirs:
        return f"{min(theirs) / ours:.1f}"
    return f"over {cap / ours:.0f}" if any(cell.startswith("over") for cell in cells) else ""


def stability(options, folder):
    if not workloads.riboflavin_file():
        print("\nriboflavin was left out: it needs the folder that REGX_TEST_DATA names.")
        return
    x, y, _, _ = workloads.table("riboflavin", options.seed)
    write(folder, x, y, np.zeros(0), np.zeros(0))
    # Both sides are brief, so they take turns, lest one slow spell of the machine hit only one.
    theirs, ours = [], []
    for _ in range(5):
        theirs.append(contend("stabs", folder, commands.STABILITY_Q, options.cap))
        ours.append(commands.stability_seconds(workloads.riboflavin_file()))
    best = min((result[0] for result in theirs if not isinstance(result, str)), default=None)
    print("\nStability on riboflavin, 100 fits: stabs", f"{best:.3g} s." if best else theirs[0])
    for part, seconds in zip(("The whole experiment", "Its fits"), np.min(ours, 0), strict=True):
        print(f"{part}: regx {seconds:.3g} s" + (f", {best / seconds:.1f} times." if best else "."))


def main():
    tables = [*workloads.SIMULATED, *(["riboflavin"] if workloads.riboflavin_file() else [])]
    parts = {part.__name__: part for part in (paths, families, sparse, levels, stability)}
    parts |= {
        "groups": lambda *_: group_lasso.main(),
        "commands": lambda *_: commands.main(),
        "files": lambda _, folder: large_files.main(folder),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    parser.add_argument(
        "--families", nargs="*", default={key[0] for key in workloads.OTHER_FAMILIES}
    )
    parser.add_argument("--tables", nargs="*", default=tables)
    parser.add_argument(
        "--peers", nargs="*", default=["sklearn", "glmnet", "adelie", "skglm", "glum"]
    )
    parser.add_argument("--cap", type=float, default=40, help="seconds before a peer is stopped")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            parts[part](options, Path(folder))


if __name__ == "__main__":
    main()
