"""Times that a user feels: the retail search, whole commands, start-up and first compilation."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import retail_sklearn

from regx.config import load_config
from regx.data.loading import load_dataset
from regx.experiments.stability.run import resample_unshuffled, run_stability
from regx.experiments.stability.scheme import choose_scheme
from regx.experiments.study import Study
from regx.runner import workers

STABILITY_Q = 17


def best_time(work, runs=5):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_process(config, experiment):
    """Return an experiment's seconds on one thread, on data that is already read."""
    with workers(1) as pool, load_dataset(config, pool) as dataset:
        return best_time(lambda: experiment(Study.of(dataset, pool)))


def stability_seconds(table):
    """Return the seconds of the whole experiment, and of its half-samples' fits alone."""
    settings = {"data.target": "y", "holdout.size": 0, "stability.shuffles": 0}
    settings |= {"stability.q": STABILITY_Q, "stability.cutoff": 0.75}
    config = load_config(table, list(settings.items()))
    with workers(1) as pool, load_dataset(config, pool) as dataset:
        study = Study.of(dataset, pool)
        scheme = choose_scheme(study)
        alphas = scheme.alphas(study.fitter)
        fits = best_time(lambda: resample_unshuffled(study, scheme, alphas))
    return in_process(config, run_stability), fits


def whole(*command, runs=5, **environment):
    """Return the seconds of a whole command, run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": os.environ | environment, "capture_output": True}
        return best_time(lambda: subprocess.run(command, check=True, **options), runs)


def main():
    regx = Path(sys.executable).with_name("regx")
    x, y = retail_sklearn.training_rows()
    theirs = best_time(lambda: retail_sklearn.strict_search(x, y), runs=3)
    ours = in_process(load_config(None), lambda study: study.trainer.lines)
    print(
        f"Retail search: regx {ours:.3g} s; GridSearchCV {theirs:.3g} s, {theirs / ours:.0f} times."
    )
    # They take turns, lest one slow spell of the machine hit only one.
    script = sys.executable, Path(retail_sklearn.__file__).resolve()
    turns = [(whole(*script, runs=1), whole(regx, "cv", runs=1)) for _ in range(5)]
    theirs, ours = map(min, zip(*turns, strict=True))
    print(f"Whole command: regx {ours:.3g} s; script {theirs:.3g} s, {theirs / ours:.2f} times.")
    with tempfile.TemporaryDirectory() as cache:
        first = min(whole(regx, "cv", runs=1, NUMBA_CACHE_DIR=f"{cache}/{k}") for k in range(3))
    print(f"First regx cv: {first:.3g} s, of which compiling is {first - ours:.2g} s.")
    print(f"regx --help: {whole(regx, '--help'):.2g} s.")


if __name__ == "__main__":
    main()
