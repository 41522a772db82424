"""What was done to each column of the table."""

from itertools import compress

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.terms.preparation import Preparation
from regx.experiments.study import Study
from regx.phrases import count, listing, short
from regx.result import ResultTable, from_records
from regx.table.table import Column

# What is done with a column of each role, other than a feature.
_ROLES = {
    "target": "predicted",
    "duration": "the time that is predicted",
    "entry": "the time from which a row was at risk",
    "strata": "each level has its own baseline hazard",
    "weights": "weighs each row",
    "exposure": "the target is in proportion to it",
    "trials": "the trials that the target is out of",
    "offset": "added to the linear predictor",
    "group": "keeps its rows together in every split",
    "time": "orders the rows for validation",
    "fold": "gives each row's fold",
    "train": "marks the training rows",
    "id": "labels rows; not a feature",
    "date": "set aside: a listed straight-line model uses no dates",
    "empty": "set aside: empty",
    "varied": "set aside: too many different values",
    "text": "split into words",
    "dropped": "dropped",
}


def columns_table(study: Study, preparation: Preparation, *, curved: bool = False) -> ResultTable:
    """Return a row for each column of the table. `curved` says that the model has curves."""
    dataset = study.dataset
    position = {variable.name: j for j, variable in enumerate(dataset.variables)}
    rows = []
    for name, role in dataset.roles.items():
        column = dataset.columns.get(name)
        steps = _reading_steps(column) if column else []
        if role in _ROLES and not (role == "date" and name in dataset.written_times):
            steps.append(_ROLES[role])
        steps += _date_steps(dataset, name)
        if role == "group" and study.config.cv.known_groups:
            steps.append("a feature of a second fit, for its known levels, if it helps")
        if role == "target":
            steps += dataset.target.reading_notes()
        if name in position:
            steps += _feature_steps(study, preparation, position[name], curved=curved)
        missing = column.missing if column else None
        treatment = "; ".join(steps)
        rows.append({"column": name, "role": role, "missing": missing, "treatment": treatment})
    return from_records(rows)


def _reading_steps(column: Column) -> list[str]:
    """Say how a number's cells were read: in which unit, and with which placeholders."""
    steps = []
    if column.kind == "number" and column.shown_unit:
        steps.append(f"read as numbers, in {column.shown_unit}")
    if column.kind == "number" and column.placeholders:
        values = listing([short(value, 12) for value in column.placeholders])
        how = "with effects of their own" if column.special else "read as missing"
        steps.append(f"{values} {how}")
    return steps


def _date_steps(dataset: Dataset, name: str) -> list[str]:
    """Say how a column is read as a date or a part of one, and which features it gives."""
    steps = []
    for time in dataset.written_times.values():
        if name in time.parts.values():
            steps.append(f"read with {time.column} as one date")
        elif name == time.column and time.form not in ("date", "year"):
            steps.append(f"read as dates, in the form {time.form}")
    if derived := dataset.reading.recipe.features_from(name):
        steps.append(f"gives {listing(derived, len(derived))}")
    return steps


def _feature_steps(study: Study, preparation: Preparation, j: int, *, curved: bool) -> list[str]:
    """Say how variable j enters the model, and with which penalty factor and bounds."""
    variable = study.dataset.variables[j]
    training = preparation.training
    has_curve = curved and variable.levels is None
    varies = preparation.deviation[preparation.features_of(j)].any()
    if has_curve:
        steps = ["a line or a curve"]
    elif not varies:
        fate = "untested" if study.config.cv.refit else "unused"
        steps = [f"{fate}: constant in the training rows"]
    elif variable.levels is None:
        steps = ["standardised" if preparation.standardised else "used as it is"]
        if training.missing_share(j) > 0:
            steps.append(f"gaps filled with the mean, {short(training.mean(j))}, and flagged")
    else:
        present = list(compress(variable.levels, training.shares(j)))
        steps = [count(len(present), "level")]
        if None in present:
            steps.append("the rarest pooled as one")
    if varies and variable.name == study.dataset.validation.column:
        steps.append(_ROLES["time"])
    factor, low, high = study.design.constraints.of_term(j)
    if factor != 1:
        steps.append(f"penalty times {factor:g}" if factor else "never penalised")
    if varies and np.isfinite([low, high]).any():
        steps.append(f"coefficient within [{low:g}, {high:g}]")
    if has_curve and study.dataset.columns[variable.name].missing:
        steps.append("gaps have an effect of their own")
    return steps
