"""The default `regx cv` beside CatBoost, histogram boosting and the Explainable Boosting Machine.

The tables are those of `suite` in the folder that REGX_TEST_DATA names. Its index.csv gives each
one's target, and the errors that were recorded for the peers and for regx 0.2.0. Row i is held out
if i mod 4 is 0; a small table is averaged over all four remainders. Times are of the first split.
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

PEER_PYTHON = Path(__file__).parent.parent / ".peers/boosting/bin/python"
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SMALL_ROWS = 1100
SETTINGS = ("holdout.size=0", "cv.detect_time=false", "cv.detect_group=false", "cv.nested=false")
# By the names of their columns in index.csv.
PEERS = {"catboost": "CatBoost", "hist_boosting": "Histogram boosting", "ebm": "EBM"}
RELEASED = "regx_545eb55"


def held_out_rows(rows):
    """Return a mask of the held-out rows for each split."""
    return [np.arange(rows) % 4 == k for k in range(4 if rows < SMALL_ROWS else 1)]


def error_of(actual, predicted):
    """Return the RMSE of numbers, or the log loss of a frame with a chance for each class."""
    if isinstance(predicted, pd.DataFrame):
        chances = predicted.to_numpy()[
            np.arange(len(actual)), predicted.columns.get_indexer(actual)
        ]
        return -np.log(np.maximum(chances, 1e-15)).mean()
    return np.sqrt(np.mean((np.asarray(actual, float) - np.asarray(predicted)) ** 2))


def timed_cv(folder, target, settings=()):
    """Run `regx cv` on a folder's train.csv. Return its summary and its CPU seconds."""
    command = [sys.executable, "-m", "regx", "cv", folder / "train.csv", "--target", target]
    command += ["--out", folder / "out", "--jobs", "1"]
    command += [part for setting in settings for part in ("--set", setting)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"regx failed to predict {target}")
    summary = json.loads((folder / "out/cv/summary.json").read_text())
    return summary, usage.ru_utime + usage.ru_stime


def run_regx(table, entry, is_held, folder):
    """Return regx's held-out error, its CPU seconds, and what it chose."""
    import regx

    table[~is_held].to_csv(folder / "train.csv", index=False)
    table[is_held].to_csv(folder / "test.csv", index=False)
    summary, seconds = timed_cv(folder, entry.target, SETTINGS)
    scored = regx.load_model(folder / "out/cv/model.json").predict(folder / "test.csv")
    scored = pd.DataFrame(scored.tables["predictions"])
    actual = table[entry.target][is_held]
    predicted = scored.prediction
    if summary["family"] == "binomial":
        actual = actual == summary["positive"]
        predicted = pd.DataFrame({False: 1 - predicted, True: predicted})
    elif summary["family"] == "multinomial":
        predicted = scored.filter(like="probability=")
        predicted.columns = predicted.columns.str.removeprefix("probability=")
    link = summary.get("link") if entry.error == "rmse" else None
    chosen = summary["selected"]["model"] + (f", {link}" if link in ("log", "logit") else "")
    return error_of(actual, predicted), seconds, chosen


def peer_model(name, is_class, categories):
    if name == "catboost":
        import catboost

        kind = catboost.CatBoostClassifier if is_class else catboost.CatBoostRegressor
        return kind(cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False)
    if name == "ebm":
        from interpret import glassbox

        kinds = glassbox.ExplainableBoostingRegressor, glassbox.ExplainableBoostingClassifier
        return kinds[is_class](outer_bags=2, n_jobs=1)
    from sklearn import ensemble

    kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    return kinds[is_class](random_state=0)


def fit_peer(name, file, target, error):
    """Return a peer's held-out error at its defaults, and the CPU seconds of its first fit."""
    x = pd.read_csv(file)
    y = x.pop(target)
    categories = list(x.select_dtypes(exclude="number").columns)
    x[categories] = x[categories].fillna("").astype(str).astype("category")
    is_class = error == "log_loss"
    errors = []
    seconds = []
    for is_held in held_out_rows(len(y)):
        model = peer_model(name, is_class, categories)
        began = time.process_time()
        model.fit(x[~is_held], y[~is_held])
        seconds.append(time.process_time() - began)
        if is_class:
            predicted = pd.DataFrame(model.predict_proba(x[is_held]), columns=model.classes_)
        else:
            predicted = model.predict(x[is_held])
        errors.append(error_of(y[is_held], predicted))
    return np.mean(errors), seconds[0]


def run_peer(name, file, entry):
    command = [PEER_PYTHON, __file__, "--fit", name, file, entry.target, entry.error]
    process = subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True)
    return json.loads(process.stdout)


def compare(file, entry, peers):
    """Return a table's row: regx's error over each other's, and the seconds of those that ran."""
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    with tempfile.TemporaryDirectory() as folder:
        splits = held_out_rows(len(table))
        runs = [run_regx(table, entry, is_held, Path(folder)) for is_held in splits]
    error = np.mean([error for error, _, _ in runs])
    _, seconds, chosen = runs[0]
    ratios = {}
    times = {"regx: s": seconds}
    for name, label in PEERS.items():
        peer_error = getattr(entry, name, np.nan)
        if name in peers:
            peer_error, times[f"{label}: s"] = run_peer(name, file, entry)
        ratios[f"Over {label}"] = error / peer_error
    ratios["Over 0.2.0"] = error / getattr(entry, RELEASED)
    return {"Table": entry.table, "regx chose": chosen, "Error": error} | ratios | times


def print_row(cells):
    """Print a row of a Markdown table, with the ratios on which regx loses in bold."""
    texts = []
    for name, cell in cells.items():
        if isinstance(cell, str):
            texts.append(cell)
        elif name.startswith("Over"):
            texts.append(f"**{cell:.3f}**" if cell >= 1.0005 else f"{cell:.3f}")
        else:
            texts.append(f"{cell:.1f}" if name.endswith(": s") else f"{cell:.4g}")
    print(f"| {' | '.join(texts)} |", flush=True)


def print_table(rows):
    """Print each table's row as it comes, and then the mean and the worst ratios."""
    printed = []
    for row in rows:
        if not printed:
            print(f"| {' | '.join(row)} |\n" + "| --- " * len(row) + "|")
        print_row(row)
        printed.append(row)
    results = pd.DataFrame(printed)
    ratios = results.filter(like="Over")
    blank = dict.fromkeys(results.columns, "")
    totals = results.filter(like=": s").sum().to_dict()
    means = np.exp(np.log(ratios).mean()).to_dict()
    print_row(blank | {"Table": "Geometric mean, and total time"} | means | totals)
    print_row(blank | {"Table": "Worst"} | ratios.max().to_dict())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="another folder of tables, with an index.csv")
    parser.add_argument("--tables", nargs="*", help="the tables to run; all by default")
    peers_help = "the peers to fit; the others' errors are those that the index records"
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS, help=peers_help)
    parser.add_argument("--fit", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        print(json.dumps(fit_peer(*arguments.fit)))
        return
    folder = arguments.folder or Path(os.environ["REGX_TEST_DATA"], "suite")
    index = pd.read_csv(folder / "index.csv")
    peers = arguments.peers if PEER_PYTHON.exists() else []
    entries = index[index.table.isin(arguments.tables or index.table)].itertuples()
    print_table(compare(folder / f"{entry.table}.csv", entry, peers) for entry in entries)


if __name__ == "__main__":
    main()
