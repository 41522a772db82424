"""Whether the additive model is tried on some training rows, and with which terms."""

import numpy as np

from regx.engine import plan
from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import MOST_KNOTS, AdditiveDesigns, Pairs
from regx.engine.terms.term import count_levels
from regx.errors import RegxError
from regx.phrases import count
from regx.selection.trainer import Trainer

# With fewer training rows than these, an automatic run does not try curves.
FEWEST_ROWS = 100
ROWS_PER_COLUMN = 5
# How many pairs are looked for, unless the settings say.
MOST_PAIRS = 20
# A number is a trend if this share of the latest sixth of the rows is outside its earlier range.
TREND_SHARE = 0.2


def obstacle_to_curves(trainer: Trainer) -> str | None:
    """Return the reason that an automatic run does not try curves, or None if it may."""
    if setting := trainer.settings.lines_only:
        return f"{setting.name} is set, which the additive model does not take"
    variables = trainer.design.basis.variables
    rows = len(trainer.training.train)
    if rows < max(FEWEST_ROWS, ROWS_PER_COLUMN * len(variables)):
        return f"{count(rows, 'training row')} are too few for {count(len(variables), 'column')}"
    family = trainer.family
    numbers = sum(variable.levels is None for variable in variables)
    if numbers > plan.most_curves(family):
        return f"{count(numbers, 'number column')} are too many{trainer.target.class_count_words}"
    levels = count_levels(variables)
    if levels > plan.most_additive_levels(family):
        return f"{count(levels, 'level')} are too many{trainer.target.class_count_words}"
    if not plan.holds_additive_rows(family, rows, len(variables)):
        return "the rows would not fit in memory"
    folds = len(trainer.folds.folds)
    if folds > plan.MOST_ADDITIVE_FOLDS:
        return f"{folds:,} folds would take too long"
    return None


def additive_designs(trainer: Trainer, most_knots: int = MOST_KNOTS) -> AdditiveDesigns:
    """Return the factory of the trainer's additive designs, with knots from its training rows."""
    if setting := trainer.settings.lines_only:
        raise RegxError(
            f"{setting.citation}: this does not apply to the {Additive.label} model.",
            "remove one of the two. To name its pairs, use models.additive.pairs.",
        )
    training = trainer.training
    return AdditiveDesigns(
        trainer.design,
        training.sample,
        training.sampled,
        row_count=len(training.train),
        trends=trending_columns(trainer),
        most_knots=most_knots,
    )


def trending_columns(trainer: Trainer) -> list[int]:
    """Return the numbers that drift out of their earlier range over time.

    They stay straight lines, since a curve is flat beyond the values that it has seen.
    """
    training = trainer.training
    if training.splitter.kind != "time" or training.splitter.units is None:
        return []
    times = training.splitter.units[training.sampled]
    is_late = times >= np.quantile(times, 5 / 6, method="lower")
    if is_late.all():
        return []
    early = training.sample.x[~is_late]
    late = training.sample.x[is_late]
    share_outside = np.mean((late < np.fmin.reduce(early)) | (late > np.fmax.reduce(early)), axis=0)
    return [
        j
        for j, variable in enumerate(trainer.design.basis.variables)
        if variable.levels is None and share_outside[j] > TREND_SHARE
    ]


def wanted_pairs(trainer: Trainer) -> Pairs:
    """Return the pairs that the settings name, or else how many to look for."""
    if trainer.settings.pairs is not None:
        return trainer.settings.pairs
    levels = count_levels(trainer.design.basis.variables)
    return MOST_PAIRS if plan.looks_for_pairs(trainer.family, levels) else 0
