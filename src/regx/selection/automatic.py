"""What a run that lists no models tries: the additive model, under the link that suits it."""

from dataclasses import replace
from typing import NamedTuple

from regx.engine import plan
from regx.engine.selection.parsimony import LEAST_GAIN
from regx.errors import ConstantTarget, FitError, NotApplicable
from regx.phrases import count
from regx.selection.additive import obstacle_to_curves
from regx.selection.contest import Contest
from regx.selection.link import with_best_link
from regx.selection.trainer import Trainer

# Curves are fitted to all of a long table's rows if they gain this much on its sample.
PROMISING_GAIN = LEAST_GAIN / 2


class Choice(NamedTuple):
    """The contest that selects the model. If another link won, its trainer has that target."""

    contest: Contest
    # The share by which that link cuts the estimated RMSE; None if the link is unchanged.
    link_gain: float | None = None


def hold_contest(trainer: Trainer) -> Choice:
    """Return the contest of the listed models, or of all that an automatic run should try."""
    if not trainer.settings.automatic:
        return Choice(Contest(trainer))
    if obstacle := obstacle_to_curves(trainer):
        return Choice(Contest(trainer, no_curves=f"Curves were not tried: {obstacle}."))
    trainer, link_gain = with_best_link(trainer)
    return Choice(_narrowed_by_pilot(Contest(trainer)), link_gain)


def _narrowed_by_pilot(contest: Contest) -> Contest:
    """Return the contest without curves, if they gain nothing on a long table's sample."""
    training = contest.trainer.training
    if not plan.runs_pilot(len(training.train), len(training.sampled)):
        return contest
    pilot = contest.on(training.on_sample())
    try:
        if pilot.additive is None or pilot.gain(pilot.additive) >= PROMISING_GAIN:
            return contest
    except (NotApplicable, ConstantTarget, FitError):
        # A failure on the sample says nothing of what all the rows can bear.
        return contest
    sample = count(len(training.sampled), "row")
    no_curves = f"On a sample of {sample}, curves did no better than straight lines."
    return replace(contest, no_curves=no_curves)
