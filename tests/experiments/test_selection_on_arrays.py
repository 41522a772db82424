"""Model selection needs only arrays, a splitter and a target: no config, and no table."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

from regx.engine.fitter import Design
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.splits import Splitter
from regx.engine.selection.parsimony import simplest
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable
from regx.selection.automatic import hold_contest
from regx.selection.settings import SearchSettings
from regx.selection.trainer import Trainer
from regx.selection.training import Training
from regx.targets.kinds.number import Number

from support import run_on

NAMES = ["a", "b", "c"]


def simulate(truth, rows=500):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    a, b, c = x.T
    if truth == "multiplied":
        return x, rng.poisson(np.exp(1 + 0.8 * (a - b + c))).astype(float)
    signal = {"straight": a - b, "curved": a**2 + c, "paired": a * b + c}[truth]
    return x, signal + rng.normal(0, 0.3, rows)


def trainer_on(x, y, sampled_rows=None):
    training = Training.in_memory(Block(x, y), Splitter(len(y)), Pool())
    first = slice(sampled_rows)
    training = training._replace(sample=training.sample.take(first), sampled=training.train[first])
    design = Design.of(Basis([Variable(name) for name in NAMES]))
    return Trainer(Number("y"), design, training, SearchSettings(), Pool())


@pytest.mark.parametrize(
    ("truth", "link", "has_curves", "has_pairs"),
    [
        ("straight", "identity", False, False),
        ("curved", "identity", True, False),
        ("paired", "identity", True, True),
        ("multiplied", "log", False, False),
    ],
)
def test_arrays_get_the_commands_choice_and_numbers(truth, link, has_curves, has_pairs):
    x, y = simulate(truth)
    contest = hold_contest(trainer_on(x, y)).contest
    fit = contest.selected.fit("min")
    command = run_on("cv", pd.DataFrame(x, columns=NAMES).assign(y=y))
    selected = command.summary["selected"]

    assert contest.trainer.target.link == command.summary["link"] == link
    assert fit.penalty.name == selected["model"]
    assert fit.penalty.own_basis == has_curves
    assert getattr(fit.penalty, "pairs", False) == bool(selected["pairs"]) == has_pairs
    assert fit.alphas[0] == pytest.approx(selected["alpha"], rel=1e-9)
    assert fit.intercepts[0] == pytest.approx(selected["intercept"], rel=1e-9)
    headline = contest.trainer.target.headline
    errors = [scored.scores.value(headline) for scored in contest.search.scored_paths]
    assert_allclose(np.concatenate(errors), command.tables["curves"][f"cv_{headline.name}"], 1e-9)


@pytest.mark.parametrize(
    ("truth", "link", "tries_curves"),
    [
        ("straight", "identity", False),
        ("curved", "identity", True),
        ("paired", "identity", True),
        ("multiplied", "log", False),
    ],
)
def test_a_pilot_on_the_sample_settles_what_all_the_rows_try(truth, link, tries_curves):
    contest = hold_contest(trainer_on(*simulate(truth, 1500), sampled_rows=500)).contest
    assert contest.trainer.target.link == link
    assert (contest.no_curves is None) == tries_curves
    assert contest.selected.path.preparation.centre.rows == 1500


@pytest.mark.parametrize(("truth", "neighbours_win"), [("straight", False), ("paired", True)])
def test_any_model_that_fits_and_predicts_can_be_a_candidate(truth, neighbours_win):
    x, y = simulate(truth)
    trainer = trainer_on(x, y)
    errors = []
    for fold in trainer.folds.folds:
        train, valid = (side.holds(trainer.training.train) for side in fold)
        predicted = KNeighborsRegressor().fit(x[train], y[train]).predict(x[valid])
        errors.append(np.mean((y[valid] - predicted) ** 2))
    neighbours = SimpleNamespace(scores=trainer.lines.null.with_errors(np.tile(errors, (2, 1, 1))))
    winner = simplest([trainer.best_line, neighbours], trainer.target.headline)
    assert (winner is neighbours) == neighbours_win
