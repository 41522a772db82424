"""A run names its stage, and counts the steps of the long ones."""

from contextlib import contextmanager

from regx.config import load_config
from regx.runner import run_all, workers


class Recorder:
    def __init__(self):
        self.open = []
        self.finished = []

    @contextmanager
    def task(self, label, total):
        steps = []
        self.open.append(label)
        yield lambda: steps.append(1)
        self.open.remove(label)
        self.finished.append((label, len(steps), total, list(self.open)))


def test_a_report_shows_each_stage_and_counts_folds_and_halves():
    settings = [("models", "lasso"), ("stability.pairs", 3), ("stability.shuffles", 0)]
    shown = Recorder()
    with workers(1, progress=shown) as pool:
        run_all(["report"], load_config("retail", [*settings, ("cv.folds", 4)]), pool)
    assert shown.open == []
    assert ("Checking the table", 0, None, []) in shown.finished
    assert ("Cross-validating", 5, 5, ["Running report"]) in shown.finished
    assert ("Resampling", 6, 6, ["Running report", "Running stability"]) in shown.finished
