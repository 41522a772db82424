"""The default `regx cv` beside two scikit-learn pipelines, on tables of a text and a target.

The tables are those of `text` in the folder that REGX_TEST_DATA names. Each has two columns, of
which the text has the longer cells. All train on three quarters of the rows, and the error is the
mean over the four choices of every fourth row as the rest: the log loss, or for a number the RMSE.
regx runs with no flags, and so holds a fifth of its own rows out. Times are the CPU seconds of a
whole process, imports included, for the last choice.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import ONE_THREAD, print_table, timed_cv

PIPELINES = {
    "words": {"min_df": 2},
    "pairs": {"min_df": 2, "ngram_range": (1, 2), "sublinear_tf": True},
}


def read(file):
    """Return a table as `text` and `y`. Two classes become 0 and 1."""
    table = pd.read_csv(file, keep_default_na=False)
    y, text = sorted(table, key=lambda name: table[name].astype(str).str.len().mean())
    is_class = table[y].nunique() == 2
    values = pd.factorize(table[y], sort=True)[0] if is_class else table[y]
    return pd.DataFrame({"text": table[text], "y": values})


def error_of(y, predicted):
    if y.nunique() > 2:
        return np.sqrt(np.mean((y - predicted) ** 2))
    return -np.mean(np.log(np.where(y == 1, predicted, 1 - predicted)))


def fit_pipeline(name, folder):
    """Print the error of a pipeline whose penalty is chosen on five folds."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV, RidgeCV
    from sklearn.pipeline import make_pipeline

    train, test = (read(Path(folder, f"{part}.csv")) for part in ("train", "test"))
    words = TfidfVectorizer(**PIPELINES[name])
    if train.y.nunique() > 2:
        ridge = RidgeCV(np.logspace(-2, 2, 10), cv=5, scoring="neg_mean_squared_error")
        predicted = make_pipeline(words, ridge).fit(train.text, train.y).predict(test.text)
    else:
        logistic = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        model = make_pipeline(words, logistic).fit(train.text, train.y)
        predicted = model.predict_proba(test.text)[:, 1]
    print(error_of(test.y, predicted))


def run_pipeline(name, folder):
    """Return a pipeline's error and its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, __file__, "--fit", name, folder]
    process = subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True)
    return float(process.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run_regx(folder, test):
    """Return regx's error and its CPU seconds."""
    import regx

    _, seconds = timed_cv(folder, "y")
    scored = regx.load_model(folder / "out/cv/model.json").predict(test[["text"]])
    return error_of(test.y, scored.tables["predictions"]["prediction"]), seconds


def compare(file, quarters):
    table = read(file)
    runs = []
    for quarter in range(4 - quarters, 4):
        is_held_out = np.arange(len(table)) % 4 == quarter
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            table[~is_held_out].to_csv(folder / "train.csv", index=False)
            table[is_held_out].to_csv(folder / "test.csv", index=False)
            peers = [run_pipeline(pipeline, folder) for pipeline in PIPELINES]
            runs.append([run_regx(folder, table[is_held_out]), *peers])
    error, *peer_errors = np.mean(runs, axis=0)[:, 0]
    seconds, *peer_seconds = np.array(runs[-1])[:, 1]
    better = int(np.argmin(peer_errors))
    return {
        "Table": file.stem,
        "Error": error,
        "Over the better pipeline": error / peer_errors[better],
        "regx: s": seconds,
        "That pipeline: s": peer_seconds[better],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="another folder of tables")
    parser.add_argument("--quarters", type=int, default=4, help="how many to hold out in turn")
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        fit_pipeline(*arguments.fit)
        return
    folder = arguments.folder or Path(os.environ["REGX_TEST_DATA"], "text")
    print_table([compare(file, arguments.quarters) for file in sorted(folder.glob("*.csv"))])


if __name__ == "__main__":
    main()
