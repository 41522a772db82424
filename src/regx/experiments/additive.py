"""The additive model in a study: whether it can be fitted, and on which terms."""

from collections.abc import Mapping
from dataclasses import replace

from regx.config import Config
from regx.engine.families.cox import Cox
from regx.engine.fitter import Design
from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import (
    FEWEST_KNOTS,
    MOST_KNOTS,
    MOST_PAIRS,
    AdditiveDesigns,
    Pairs,
    trending_columns,
)
from regx.engine.terms.basis import MOST_DENSE_LEVELS, Basis
from regx.engine.terms.term import count_levels
from regx.errors import RegxError
from regx.experiments.settings import column_pairs
from regx.experiments.study import Study
from regx.phrases import count

# Short of these, an automatic run does not try curves.
FEWEST_ROWS, ROWS_PER_COLUMN = 100, 5
MOST_NUMBERS, MOST_LEVELS, MOST_FOLDS = 150, 5_000, 25
# A Cox model's Hessian takes every level of every row, zero or not.
MOST_COX_LEVELS = 400
# About what it takes to hold one column of one row, with its curve and its pairs.
CELLS_PER_COLUMN = 20


def conflicting_key(config: Config) -> str | None:
    """A setting that means something only for straight lines, if the config has one."""
    features = config.features
    given = {
        "features.scale": not features.scale,
        "features.polynomial": features.polynomial != (1,),
        "features.interactions": features.interactions,
        "features.keep": features.keep,
        "features.penalty_factors": features.penalty_factors,
        "features.bounds": features.bounds,
        "cv.strict_pipeline": not config.cv.strict_pipeline,
    }
    return next((key for key, value in given.items() if value), None)


def why_not_tried(study: Study) -> str | None:
    """Why an automatic run leaves curves out, if it does."""
    variables, rows = study.dataset.variables, len(study.training.train)
    numbers = sum(variable.levels is None for variable in variables)
    levels = count_levels(variables)
    if key := conflicting_key(study.config):
        return f"{key} is set, which the additive model does not take"
    if rows < max(FEWEST_ROWS, ROWS_PER_COLUMN * len(variables)):
        return f"{count(rows, 'training row')} are too few for {count(len(variables), 'column')}"
    # Each class has its own curves, and the fit has the square of all their coefficients.
    outputs = study.family.outputs
    most_levels = MOST_COX_LEVELS if study.dataset.reading.duration else MOST_LEVELS
    if (many := numbers * outputs > MOST_NUMBERS) or levels * outputs > most_levels:
        what = count(numbers, "number column") if many else count(levels, "level")
        return f"{what} are too many" + f" for {outputs} classes" * (outputs > 1)
    if study.dataset.reading.duration and not Cox.can_hold(
        rows * CELLS_PER_COLUMN * len(variables)
    ):
        return "the rows would not fit in memory"
    if (folds := len(study.folds.folds)) > MOST_FOLDS:
        return f"{folds:,} folds would take too long"
    return None


def designs_for(study: Study, most_knots: int = MOST_KNOTS) -> AdditiveDesigns:
    if key := conflicting_key(study.config):
        raise RegxError(
            f"{study.config.where(key)}: this does not apply to the {Additive.label} model.",
            "remove one of the two. To name its pairs, use models.additive.pairs.",
        )
    training = study.training
    return AdditiveDesigns(
        study.design,
        training.sampled,
        training.sample,
        len(training.train),
        _trends(study),
        most_knots,
    )


def on_all_rows(study: Study, basis: Basis, stand_ins: Mapping[int, int] | None = None) -> Design:
    """A fitted additive model's terms, with knots that span the held-out rows too."""
    numbers, sample = study.dataset.survey.sample()
    designs = AdditiveDesigns(
        study.design, numbers, sample, study.dataset.rows.count, _trends(study)
    )
    return designs.with_pairs_of(basis, stand_ins or {})


def nearly_straight(study: Study, basis: Basis, stand_ins: Mapping[int, int]) -> Design:
    """Curves on all the rows that can be exactly straight, with any pairs of the basis."""
    survey = study.dataset.survey
    numbers, sample = survey.sample()
    count, ends = study.dataset.rows.count, survey.ends.values
    designs = AdditiveDesigns(study.design, numbers, sample, count, [], FEWEST_KNOTS, ends)
    return designs.with_pairs_of(basis, stand_ins)


def _trends(study: Study) -> list[int]:
    training = study.training
    if training.splitter.kind != "time" or training.splitter.units is None:
        return []
    times = training.splitter.units[training.sampled]
    return trending_columns(study.dataset.variables, training.sample.x, times)


def wanted_pairs(study: Study) -> Pairs:
    model = study.config.contenders.get(Additive.name)
    given = "auto" if model is None else model.pairs
    if isinstance(given, tuple):
        where = study.config.where(f"models.{Additive.name}.pairs")
        pairs = column_pairs(study.dataset.variables, given, where)
        return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
    if given != "auto":
        return given
    # A pair's features would fill in the sparse moments of many levels.
    levels = count_levels(study.dataset.variables)
    return MOST_PAIRS if levels * study.family.outputs <= MOST_DENSE_LEVELS else 0


def on_curves(study: Study, most_knots: int = MOST_KNOTS) -> Study:
    """The study with curves in place of its straight lines, and with no pairs."""
    return replace(study, other_design=designs_for(study, most_knots).with_pairs())
