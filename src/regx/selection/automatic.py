"""What a run that lists no models tries: curves, pairs and a log link, on a sample if long."""

from dataclasses import replace
from typing import NamedTuple

from regx.engine import plan
from regx.engine.families.metrics import RMSE
from regx.engine.selection.parsimony import LEAST_GAIN, clearly_better, gain
from regx.engine.selection.predictions import predicted_rows
from regx.errors import ConstantTarget, FitError, NotApplicable
from regx.phrases import count
from regx.selection.additive import obstacle_to_curves
from regx.selection.contest import Contest
from regx.selection.trainer import Trainer

# Curves or pairs are tried on all of a long table's rows if they gain this much on its sample.
PROMISING_GAIN = LEAST_GAIN / 2
# A log link that gains this much without pairs is taken to win with them.
WIDE_MARGIN = 0.05


class Choice(NamedTuple):
    """The contest that selects the model. If a log link won, its trainer has that target."""

    contest: Contest
    # The share by which the log link cut the cross-validated RMSE; None if the link is unchanged.
    link_gain: float | None = None


def hold_contest(trainer: Trainer) -> Choice:
    """Return the contest of the listed models, or of all that an automatic run should try."""
    if not trainer.settings.automatic:
        return Choice(Contest(trainer))
    obstacle = obstacle_to_curves(trainer)
    contest = _not_trying_curves(trainer, obstacle) if obstacle else Contest(trainer)
    training = trainer.training
    if plan.runs_pilot(len(training.train), len(training.sampled)):
        return _narrowed_by_pilot(contest)
    return _with_better_link(contest)


def _not_trying_curves(trainer: Trainer, obstacle: str) -> Contest:
    return Contest(trainer, no_curves=f"Curves were not tried: {obstacle}.")


def _narrowed_by_pilot(contest: Contest) -> Choice:
    """Run a pilot contest on the sample, to choose the link and the stages for all the rows."""
    training = contest.trainer.training
    try:
        pilot, link_gain = _with_better_link(contest.on(training.on_sample()))
        stages = [stage for stage in (pilot.curves, pilot.pairs) if stage]
        gains_over_lines = [pilot.gain(stage, pilot.trainer.best_line) for stage in stages]
    except (NotApplicable, ConstantTarget):
        obstacle = "a sample of the rows could not be split into folds"
        return Choice(_not_trying_curves(contest.trainer, obstacle))
    except FitError:
        # A failure on the sample says nothing of what all the rows can bear.
        return Choice(contest)
    if link_gain is not None:
        contest = pilot.on(training)
    if pilot.curves is None or pilot.failures:
        return Choice(contest, link_gain)
    if max(gains_over_lines) < PROMISING_GAIN:
        sample = count(len(training.sampled), "row")
        no_curves = f"On a sample of {sample}, curves did no better than straight lines."
        return Choice(replace(contest, no_curves=no_curves), link_gain)
    pairs_promise = pilot.gain(pilot.pairs, pilot.curves) > PROMISING_GAIN
    return Choice(replace(contest, with_pairs=pairs_promise), link_gain)


def _with_better_link(contest: Contest) -> Choice:
    """Change to a log link if least squares predicts below zero, and the link is clearly better.

    The rival's pairs would take most of a run's time, so it is judged without them. Pairs make up
    for some of what a wrong link misses, so a narrow win must also hold against least squares with
    its pairs.
    """
    trainer = contest.trainer
    settings = trainer.settings
    unchanged = Choice(contest)
    others = trainer.target.with_other_links(trainer.training.values)
    with_log_link = next((target for target in others if target.link == "log"), None)
    if with_log_link is None or not settings.may_change_link or settings.metric:
        return unchanged
    holder = contest.without_pairs
    predicted = predicted_rows(trainer.family, holder.fit(settings.rule), trainer.training.sample)
    if predicted.eta.min() >= 0:
        return unchanged
    rival = replace(contest, trainer=trainer.with_target(with_log_link))
    try:
        # The curves include straight lines, and are much sooner fitted than every penalty.
        challenger = rival.curves or rival.trainer.best_line
    except FitError:
        return unchanged
    if not clearly_better(challenger.scores, holder.scores, RMSE):
        return unchanged
    link_gain = gain(challenger.scores, holder.scores, RMSE)
    if link_gain >= WIDE_MARGIN or clearly_better(challenger.scores, contest.selected.scores, RMSE):
        return Choice(rival, link_gain)
    return unchanged
