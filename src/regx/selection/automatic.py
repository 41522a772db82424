"""What a run that lists no models tries: the additive model, under the link that suits it."""

from typing import NamedTuple

from regx.engine import plan
from regx.engine.parts.part import Role
from regx.engine.penalties.additive import Additive
from regx.engine.selection.smoothing import smoothed_for_curves
from regx.errors import FitError
from regx.phrases import count
from regx.selection.additive import obstacle_to_curves
from regx.selection.contest import Contest
from regx.selection.quantiles import with_link_and_smoothing
from regx.selection.trainer import Trainer

# Curves are fitted to all of a long table's rows if they cut its sample's deviance by this share.
PROMISING_GAIN = 0.01


class Choice(NamedTuple):
    """The contest that selects the model. If another link won, its trainer has that target."""

    contest: Contest
    # The share by which that link cut the estimated RMSE in a trial; None if the link is unchanged.
    link_gain: float | None = None


def hold_contest(trainer: Trainer) -> Choice:
    """Return the contest of the listed models, or of all that an automatic run should try."""
    if not trainer.settings.automatic:
        if Additive.name in trainer.settings.models:
            trainer = trainer.with_family(smoothed_for_curves(trainer.learner))
        return Choice(Contest(trainer))
    if obstacle := obstacle_to_curves(trainer):
        return Choice(Contest(trainer, no_curves=f"Curves were not tried: {obstacle}."))
    with trainer.pool.stage("Trying links and first terms"):
        trainer, link_gain = with_link_and_smoothing(trainer)
    training = trainer.training
    is_long = plan.runs_pilot(len(training.train), len(training.sampled))
    needs_additive = trainer.time is not None or training.texts
    if is_long and not needs_additive and _is_nearly_straight(trainer):
        sample = count(len(training.sampled), "row")
        no_curves = f"On a sample of {sample}, curves did no better than straight lines."
        return Choice(Contest(trainer, no_curves), link_gain)
    return Choice(Contest(trainer), link_gain)


def _is_nearly_straight(trainer: Trainer) -> bool:
    """Return whether the model of the sample has next to nothing that straight lines lack."""
    try:
        model = trainer.learner.whole.finished().model
    except FitError:
        # A failure on the sample says nothing of what all the rows can bear.
        return False
    is_curved = [part.role not in (Role.LINE, Role.LEVELS, Role.GAPS) for part in model.parts]
    # Even on noise, each degree of freedom cuts the deviance by about the dispersion.
    by_chance = model.dispersion * model.freedom[is_curved].sum()
    gain = model.sizes[is_curved].sum() - by_chance
    sums = model.fit.sums
    deviance = min(sums.deviance, trainer.target.largest_chance_loss * sums.weight)
    return bool(gain < PROMISING_GAIN * deviance)
