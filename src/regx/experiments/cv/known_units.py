"""A second fit for the units that the table has, in which their label is a feature.

Folds that keep a unit together cannot judge its label, and they favour a heavy penalty, since the
differences between units are noise to them. Folds of rows favour any column that tells units apart,
which harms new ones. So each kind of row gets the model that its own folds select.
"""

from dataclasses import replace

import numpy as np

from regx.data.checks import with_label_as_feature
from regx.engine.families.metrics import AUC, MAE
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.lasso import Lasso
from regx.engine.rows.predicted import Predicted
from regx.engine.selection.model_spec import ModelSpec
from regx.errors import FitError, NotApplicable
from regx.experiments.cv.accuracy import Accuracy, KnownRows, measure
from regx.experiments.cv.outcome import CVOutcome, UnitErrors
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.cv.run import cv_outcome
from regx.experiments.study import Study
from regx.model.schema import KnownUnits
from regx.result import Finding
from regx.selection.additive import obstacle_to_curves
from regx.selection.trainer import Trainer

# The second fit is kept if it cuts the error on the same rows by this share.
LEAST_GAIN = 0.03
# The fewest rows of known units on which an error is stated.
FEWEST_ROWS = 20
# The kinds of finding that say that the model does not beat guessing.
ABOUT_GUESSING = ("no_signal", "fails_test", "naive_is_as_good")


def run_cv_with_units(study: Study) -> CVOutcome:
    """Run `regx cv`: select and score the model, and then any fit for known units."""
    study = study.after_contest()
    accuracy = measure(study)
    return with_known_units(study, accuracy, cv_outcome(study, accuracy))


def with_known_units(study: Study, accuracy: Accuracy, cv: CVOutcome) -> CVOutcome:
    """Return the outcome with a fit for known units, if the config asks and the label helps."""
    unit = study.dataset.declared.special.get("group")
    if unit is None or not study.config.cv.known_groups:
        return cv
    try:
        fitted = _fit_with_label(study, unit)
    except (FitError, NotApplicable) as error:
        return _without_label(cv, unit, f"no fit with its label was found: {error.message}")
    if fitted is None:
        return cv
    labelled, known = fitted
    new = accuracy.out_of_fold
    uses_label = any(column.name == unit for column in labelled.model.columns)
    if labelled.mean.tied or not uses_label or not _gains(study, known, new):
        return cv
    needed = {*cv.model.recipe.sources, *labelled.model.recipe.sources}
    limit = study.config.features.max_columns
    if limit and len(needed) > limit:
        reason = f"with a fit for known ones the model would need {len(needed)} columns"
        return _without_label(cv, unit, f"{reason}, and features.max_columns is {limit}.")

    target = study.target
    metrics = [*target.row_metrics, *(m for m in (MAE, AUC) if m in target.test_metrics)]
    errors = UnitErrors(unit, known.scores(metrics, known), new.scores(metrics, new))
    expected = {
        key: value for key, value in labelled.model.expected.items() if key.startswith("cv_")
    }
    expected |= {f"test_{name}": score for name, score in errors.known.items()}
    model = labelled.model.model_copy(update={"expected": expected})
    overview = replace(
        cv.overview,
        findings=[_scoped(finding, unit) for finding in cv.overview.findings],
        max_kkt=max(cv.overview.max_kkt, labelled.overview.max_kkt),
    )
    saved = cv.model.model_copy(update={"known_units": KnownUnits(column=unit, model=model)})
    return replace(cv, overview=overview, units=errors, model=saved)


def _without_label(cv: CVOutcome, unit: str, reason: str) -> CVOutcome:
    """Return the outcome with a note on why it has no fit for known units."""
    message = f"Every row is predicted as of a new {unit}, since {reason}"
    note = Finding("no_known_units", [unit], message, None, "note")
    return replace(cv, overview=replace(cv.overview, findings=[*cv.overview.findings, note]))


def _fit_with_label(study: Study, unit: str) -> tuple[CVOutcome, RowErrors] | None:
    """Select a model on folds of rows. Return it, with its out-of-fold errors on known units.

    Return None if too few rows have a unit that their fold's fit has seen.
    """
    labelled = Study.of(with_label_as_feature(study.dataset, unit), study.trainer.pool)
    labelled = labelled.with_trainer(_for_labels(labelled.trainer))
    known = _known_rows(labelled, unit)
    if np.count_nonzero(known.is_known) < FEWEST_ROWS:
        return None
    labelled = labelled.after_contest()
    accuracy = measure(labelled, known)
    return cv_outcome(labelled, accuracy), accuracy.out_of_fold


def _for_labels(trainer: Trainer) -> Trainer:
    """Return the trainer under the link that it has, with the models that suit many small levels.

    The additive model shrinks them as a random effect. Whole paths of straight lines on them would
    take most of the run, so a short one stands in.
    """
    settings = replace(trainer.settings, may_change_link=False)
    if settings.automatic and obstacle_to_curves(trainer) is None:
        short = ModelSpec(Lasso, RelativeGrid(count=3, ratio=0.25))
        models = {Lasso.name: short, Additive.name: ModelSpec(Additive)}
        settings = replace(settings, automatic=False, models=models)
    return replace(trainer, settings=settings)


def _known_rows(study: Study, unit: str) -> KnownRows:
    """Mark the rows whose unit is among the training rows of the fold that validates them."""
    dataset = study.dataset
    is_known = np.zeros(dataset.rows.count, dtype=bool)
    labels = study.folds.labels
    j = [variable.name for variable in dataset.variables].index(unit)
    codes = dataset.level_codes([j])[:, 0]
    # A blank, or the pool of rare levels, is no unit.
    is_unit = np.array([bool(level) for level in dataset.variables[j].levels or ()])
    for subset in labels.validated:
        is_seen = np.zeros_like(is_unit)
        is_seen[codes[labels.training_rows(dataset.validation.train, subset)]] = True
        is_known |= (labels.subsets == subset) & (is_seen & is_unit)[codes]
    return KnownRows(unit, is_known)


def _gains(study: Study, known: RowErrors, new: RowErrors) -> bool:
    """Whether the label cuts the headline error, on the rows that both kinds of fold validate."""
    _, in_known, in_new = np.intersect1d(known.sample.rows, new.sample.rows, return_indices=True)
    if not len(in_known):
        return False
    headline = study.target.headline

    def error(errors: RowErrors, rows: Predicted) -> float:
        losses = errors.losses(headline, rows)
        return headline.value(float(np.average(losses, weights=rows.weights)))

    with_label = error(known, known.sample.take(in_known))
    return with_label < (1 - LEAST_GAIN) * error(new, new.sample.take(in_new))


def _scoped(finding: Finding, unit: str) -> Finding:
    """Return the finding, saying so if it holds only for new units."""
    if finding.kind not in ABOUT_GUESSING:
        return finding
    scope = f"This is about a new {unit}: for one that the table has, the model beats guessing."
    return replace(finding, message=f"{finding.message} {scope}")
