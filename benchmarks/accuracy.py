"""The default `regx cv` beside gradient boosting and the Explainable Boosting Machine (EBM).

Each is trained on the rows that regx trains on, and scored on those that it holds out. The tables
are read from the folder that REGX_TEST_DATA names. EBM runs on the first split alone, and only if
`.peers/ebm` has it installed, as `make accuracy` sees to.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics

EBM_PYTHON = Path(__file__).parent.parent / ".peers/ebm/bin/python"
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SEEDS = (42, 1, 2)
# Each table's file, its target, and the columns that give the target away or only number the rows.
TABLES = {
    "california": ("california_housing.csv", "MedHouseVal", []),
    "bikes": ("bike_hour.csv", "cnt", ["instant", "dteday", "casual", "registered"]),
    "churn": ("churn.csv", "churn", []),
    "ames": ("ames.csv", "SalePrice", ["Order", "PID"]),
    "wage": ("wage.csv", "wage", ["logwage"]),
    "wine": ("winequality-red.csv", "quality", []),
    "energy": ("ENB2012_data.xlsx", "Y1", ["Y2"]),
}


def read(name):
    file, target, dropped = TABLES[name]
    path = Path(os.environ["REGX_TEST_DATA"], file)
    if path.suffix == ".xlsx":
        table = pd.read_excel(path).dropna(how="all").dropna(how="all", axis=1)
    else:
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
    table = table.drop(columns=dropped).rename(columns={target: "y"})
    if name == "ames":
        table["y"] = np.log(table.y)
    return table.drop_duplicates() if name == "wine" else table


def regx(file, seed, *more):
    """The held-out rows, the error on them, the model, and the run's CPU seconds and peak MB."""
    out = file.parent / "out"
    settings = (f"holdout.seed={seed}", "cv.detect_time=false")
    command = [sys.executable, "-m", "regx", "cv", file, "--target", "y", "--out", out, *more]
    command += ["--jobs", "1"]
    command += [part for setting in settings for part in ("--set", setting)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"regx failed on {file.name}")
    summary = json.loads((out / "cv/summary.json").read_text())
    selected = summary["selected"]
    model = selected["model"] + (" with pairs" if selected["pairs"] else "")
    model += ", log link" if summary["family"] == "poisson" else ""
    held_out = pd.read_csv(out / "cv/predictions.csv").line.to_numpy() - 2
    error = selected.get("test_log_loss") or selected["test_rmse"]
    return held_out, error, model, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def peer(name, file, held_out):
    """Its error and its CPU seconds, in a process of its own."""
    np.save(rows := file.with_suffix(".npy"), held_out)
    python = EBM_PYTHON if name == "ebm" else sys.executable
    command = [python, __file__, "--peer", name, file, rows]
    return json.loads(
        subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True).stdout
    )


def fit_peer(name, file, rows):
    x = pd.read_csv(file)
    y, held = x.pop("y"), x.index.isin(np.load(rows))
    classes, words = y.nunique() == 2, x.select_dtypes(exclude="number").columns
    x[words] = x[words].astype("category")
    if name == "ebm":
        from interpret import glassbox

        kinds = glassbox.ExplainableBoostingRegressor, glassbox.ExplainableBoostingClassifier
        model = kinds[classes](n_jobs=1)
    else:
        kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
        model = kinds[classes](random_state=0)
    began = time.process_time()
    model.fit(x[~held], y[~held])
    seconds = time.process_time() - began
    if classes:
        return metrics.log_loss(y[held], model.predict_proba(x[held])), seconds
    return metrics.root_mean_squared_error(y[held], model.predict(x[held])), seconds


def compare(name, folder, with_ebm):
    """Print the table's row; return regx's error over boosting's, and over its straight lines'."""
    read(name).to_csv(file := folder / f"{name}.csv", index=False)
    runs = [regx(file, seed) for seed in SEEDS]
    ours = np.mean([run[1] for run in runs])
    lines = np.mean([regx(file, seed, "--model", "ridge,lasso,elastic_net")[1] for seed in SEEDS])
    boosting, boosting_seconds = np.mean([peer("boosting", file, run[0]) for run in runs], axis=0)
    cells = [name, runs[0][2], *(f"{error:.4g}" for error in (lines, ours, boosting))]
    cells += [f"{ours / boosting:.3f}", f"{min(run[3] for run in runs):.1f} ({runs[0][4]:.0f})"]
    cells.append(f"{boosting_seconds:.1f}")
    if with_ebm:
        error, seconds = peer("ebm", file, runs[0][0])
        cells += [f"{runs[0][1] / error:.3f}", f"{seconds:.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ours / boosting, ours / lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=list(TABLES), choices=TABLES)
    parser.add_argument("--no-ebm", action="store_true", help="leave out EBM, which is slow")
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peer:
        print(json.dumps(fit_peer(*given.peer)))
        return
    with_ebm = EBM_PYTHON.exists() and not given.no_ebm
    headers = ["Table", "regx chose", "Lines", "regx", "Boosting", "Over boosting", "regx: s (MB)"]
    headers += ["Boosting: s", *["Over EBM", "EBM: s"] * with_ebm]
    print(f"| {' | '.join(headers)} |\n" + "| --- " * len(headers) + "|")
    with tempfile.TemporaryDirectory() as folder:
        ratios = np.array([compare(name, Path(folder), with_ebm) for name in given.tables])
    print(f"\nOver boosting: geometric mean {np.exp(np.log(ratios[:, 0]).mean()):.3f}, ", end="")
    print(f"worst {ratios[:, 0].max():.3f}. Over straight lines: worst {ratios[:, 1].max():.3f}.")


if __name__ == "__main__":
    main()
