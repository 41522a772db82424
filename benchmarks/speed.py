"""regx beside every peer that is installed under .peers, on the same folds, grids and threads.

Prints the tables of docs/performance.md. A time is the best of up to five runs, without imports,
compilation or reading the data.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import commands
import numpy as np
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
        for part, values in (("x", x), ("y", y), ("folds", folds.astype(float))):
            values.tofile(folder / part)
        for model, ratio in RATIOS.items():
            (alphas := workloads.grid(x, y, ratio, fall)).tofile(folder / "alphas")
            cells, seconds = [], {}
            for contender in ("regx", *peers):
                result = contend(contender, folder, ratio, options.cap)
                if not isinstance(result, str):
                    seconds[contender], best, coef = result[0], int(result[1]), result[2:]
                    violation = workloads.violation(x, y - x @ coef, coef, alphas[best], ratio)
                    result = f"{seconds[contender]:.3g} ({violation:.0e})"
                cells.append(result)
            ours = seconds.pop("regx")
            lead = _lead(ours, list(seconds.values()), cells, options.cap)
            two = contend("regx", folder, ratio, options.cap, threads=2)[0]
            row(model, name, *cells, lead, f"{ours / two:.2f}")


def families(options, folder):
    """The lasso of the other families. A contender's result has its intercept first."""
    peers = [name for name in ("glmnet", "adelie", "glum") if name in options.peers]
    print("\nThe lasso of other families, likewise.\n")
    row("Family", "Table", "regx", *peers, "Lead")
    row(*["---"] * (len(peers) + 4))
    for family, name in (key for key in workloads.OTHER_FAMILIES if key[1] in options.tables):
        x, y, folds, fall = workloads.family_table(family, name, options.seed)
        alphas = workloads.grid(x, y, 1.0, fall)
        for part, values in (("x", x), ("y", y), ("folds", folds * 1.0), ("alphas", alphas)):
            values.tofile(folder / part)
        cells, seconds = [], []
        for contender in ("regx", *peers):
            result = contend(contender, folder, family, options.cap)
            if not isinstance(result, str):
                took, best, intercept, coef = *result[:3], result[3:]
                residual = y - workloads.MEANS[family](x @ coef + intercept)
                violation = workloads.violation(x, residual, coef, alphas[int(best)], 1.0)
                seconds.append(took)
                result = f"{took:.3g} ({violation:.0e})"
            cells.append(result)
        row(family, name, *cells, _lead(seconds[0], seconds[1:], cells, options.cap))


def _lead(ours, theirs, cells, cap):
    if theirs:
        return f"{min(theirs) / ours:.1f}"
    return f"over {cap / ours:.0f}" if any(cell.startswith("over") for cell in cells) else ""


def stability(options, folder):
    x, y, _, _ = workloads.table("riboflavin", options.seed)
    x.tofile(folder / "x")
    y.tofile(folder / "y")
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=tables)
    parser.add_argument(
        "--peers", nargs="*", default=["sklearn", "glmnet", "adelie", "skglm", "glum"]
    )
    parser.add_argument("--cap", type=float, default=40, help="seconds before a peer is stopped")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths(options, Path(folder))
        families(options, Path(folder))
        if "riboflavin" in options.tables:
            stability(options, Path(folder))
        else:
            print("\nriboflavin was left out: it needs the folder that REGX_TEST_DATA names.")
    print()
    commands.main()


if __name__ == "__main__":
    main()
