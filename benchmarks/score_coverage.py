"""How often the 95% interval of a score, or of a paired difference, holds the truth.

Each draw is a new table of labelled rows, which two fixed models predict. The truth is their score
on two million. The code is that of `cv` and `evaluate`, without the reading of files.
"""

import argparse
from functools import cache

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from regx.engine.families.metrics import AUC, CONCORDANCE, LOG_LOSS, RMSE
from regx.engine.inference.influence import Clusters
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.experiments.cv.row_errors import RowErrors
from regx.targets.classes import Classes
from regx.targets.kinds.number import Number
from regx.targets.kinds.time_to_event import TimeToEvent
from regx.targets.kinds.yes_or_no import YesOrNo

GROUP = 10
# By name: the outcome, the number of rows, and how their errors are drawn.
DESIGNS = {
    "A number, 100 rows": ("number", 100, "normal"),
    "A number, 1,000 rows": ("number", 1000, "normal"),
    "A number with heavy tails, 300 rows": ("number", 300, "heavy"),
    "A number in 60 groups of 10": ("number", 600, "groups"),
    "A number at 400 times": ("number", 400, "time"),
    "A yes or no, 200 rows": ("class", 200, "normal"),
    "A rare yes, 1,000 rows": ("rare", 1000, "normal"),
    "A yes or no in 60 groups of 10": ("class", 600, "groups"),
    "A time to an event, 300 rows": ("event", 300, "normal"),
}


def noise(rng, rows, kind):
    """Errors of unit variance. A group shares half of it; neighbours in time correlate at 0.7."""
    if kind == "heavy":
        return rng.standard_t(5, rows) * np.sqrt(3 / 5)
    if kind == "groups":
        return (rng.normal(size=rows) + rng.normal(size=rows // GROUP).repeat(GROUP)) / np.sqrt(2)
    if kind == "time":
        return lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], rng.normal(size=rows + 50))[50:]
    return rng.normal(size=rows)


def draw(rng, outcome, rows, kind):
    """Return the errors of a model and of a worse one, and the rows' clusters."""
    dependence = "normal" if kind == "heavy" else kind
    signal, flaw = (noise(rng, rows, dependence) for _ in range(2))
    error = noise(rng, rows, kind)
    block = Block(np.empty((rows, 0)), signal + error)
    target = Number("y")
    if outcome in ("class", "rare"):
        signal = 1.5 * signal - 3.5 * (outcome == "rare")
        block = block._replace(y=1.0 * (rng.random(rows) < expit(signal + error)))
        target = YesOrNo(name="y", classes=Classes(("0", "1")))
    if outcome == "event":
        times = rng.exponential(np.exp(-signal))
        block = block._replace(y=1.0 * (times < 1), duration=np.minimum(times, 1))
        target = TimeToEvent(name="y", duration="time")
    both = []
    for eta in (signal, signal + 0.5 * flaw):
        both.append(RowErrors(0, target.family, target.scale()))
        both[-1].add(Predicted.of(block, np.zeros(rows, int), eta[:, None], np.ones(rows)))
    order = np.arange(rows)
    return *both, Clusters(
        order // GROUP if kind == "groups" else None, order if kind == "time" else None
    )


def metrics_of(outcome):
    """The score, and the metric in which two models are compared."""
    return {"number": (RMSE, RMSE), "event": (CONCORDANCE, CONCORDANCE)}.get(
        outcome, (AUC, LOG_LOSS)
    )


@cache
def truth(outcome, kind, rows):
    score, compared = metrics_of(outcome)
    model, rival, _ = draw(np.random.default_rng(1), outcome, rows, kind)
    ours, theirs = (errors.scores([score, compared], errors) for errors in (model, rival))
    return ours[score.name], ours[compared.name] - theirs[compared.name]


def coverage(design, draws):
    outcome, rows, kind = DESIGNS[design]
    score, compared = metrics_of(outcome)
    true_score, true_difference = truth(outcome, kind, 1000 * draws)
    rng = np.random.default_rng(0)
    held = {"score": 0, "difference": 0}
    for _ in range(draws):
        model, rival, clusters = draw(rng, outcome, rows, kind)
        low, high = model.intervals([score], model, clusters).values()
        held["score"] += low <= true_score <= high
        (ours, of_ours), (theirs, of_theirs) = model.score(compared), rival.score(compared)
        below, above = clusters.margins(of_ours - of_theirs)
        held["difference"] += below <= true_difference - (ours - theirs) <= above
    return {name: count / draws for name, count in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    draws = parser.parse_args().draws
    print("| Rows | Score | Held | Difference in | Held |\n|---|---|---|---|---|")
    for design, (outcome, _, _) in DESIGNS.items():
        shares = zip(metrics_of(outcome), coverage(design, draws).values(), strict=True)
        cells = " | ".join(f"{metric.label} | {share:.1%}" for metric, share in shares)
        print(f"| {design} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
