"""Whether an automatic run tries the additive model on some training rows."""

from regx.engine import plan
from regx.engine.terms.term import count_levels
from regx.phrases import count
from regx.selection.trainer import Trainer


def obstacle_to_curves(trainer: Trainer) -> str | None:
    """Return the reason that an automatic run does not try curves, or None if it may."""
    if setting := trainer.settings.lines_only:
        return f"{setting.name} is set, which the additive model does not take"
    variables = trainer.design.basis.variables
    family = trainer.family
    classes = trainer.target.class_count_words
    rows = len(trainer.training.train)
    if len(variables) > plan.most_additive_columns(family, rows):
        columns = count(len(variables), "column")
        return f"{columns} are too many, with {count(rows, 'training row')}{classes}"
    levels = count_levels(variables)
    if levels > plan.most_additive_levels(family):
        return f"{count(levels, 'level')} are too many{classes}"
    folds = len(trainer.folds.folds)
    if folds > plan.MOST_ADDITIVE_FOLDS:
        return f"{folds:,} folds would take too long"
    return None
