"""What was done to each column of the table."""

from itertools import compress

import numpy as np

from regx.engine.terms.preparation import Preparation
from regx.experiments.study import Study
from regx.phrases import count, listing, short
from regx.result import ResultTable, from_records

_ROLES = {
    "target": "predicted",
    "duration": "the time that is predicted",
    "weights": "weighs each row",
    "exposure": "the target is in proportion to it",
    "offset": "added to the linear predictor",
    "group": "keeps its rows together in every split",
    "time": "orders the rows for validation",
    "fold": "gives each row's fold",
    "train": "marks the training rows",
    "id": "labels rows; not a feature",
    "date": "set aside: a date",
    "empty": "set aside: empty",
    "text": "set aside: too many different values",
    "dropped": "dropped",
}


def columns_table(study: Study, preparation: Preparation, curved: bool = False) -> ResultTable:
    dataset, rows = study.dataset, []
    position = {variable.name: j for j, variable in enumerate(dataset.variables)}
    for name, role in dataset.roles.items():
        column, steps = dataset.columns.get(name), [_ROLES[role]] if role in _ROLES else []
        if role == "target":
            steps += dataset.target.reading_steps()
        if name in position:
            own = _feature_steps(study, preparation, position[name])
            if curved and role == "number":
                own = ["a line or a curve", *(step for step in own[1:] if "gaps" not in step)]
                own += ["gaps have an effect of their own"] * bool(column and column.missing)
            steps += own
        if column is not None and column.placeholders and column.kind == "number":
            values = listing([short(value, 12) for value in column.placeholders])
            how = "with effects of their own" if column.special else "read as missing"
            steps.insert(0, f"{values} {how}")
        if column is not None and column.kind == "number" and column.shown_unit:
            steps.insert(0, f"read as numbers, in {column.shown_unit}")
        missing = None if column is None else column.missing
        rows.append(
            {"column": name, "role": role, "missing": missing, "treatment": "; ".join(steps)}
        )
    return from_records(rows)


def _feature_steps(study: Study, preparation: Preparation, j: int) -> list[str]:
    variable, training = study.dataset.variables[j], preparation.training
    features = preparation.features_of(j)
    if variable.levels is None:
        steps = ["standardised" if preparation.standardised else "used as it is"]
        if training.missing_share(j) > 0:
            steps.append(f"gaps filled with the mean, {short(training.mean(j))}, and flagged")
    else:
        present = list(compress(variable.levels, training.shares(j)))
        steps = [count(len(present), "level")]
        steps += ["the rarest pooled as one"] if None in present else []
    if variable.name == study.dataset.validation.column:
        steps.append(_ROLES["time"])
    if not (varies := preparation.deviation[features].any()):
        steps = [
            f"{'untested' if study.config.cv.refit else 'unused'}: constant in the training rows"
        ]
    factor, low, high = study.design.constraints.of_term(j)
    if factor != 1:
        steps.append(f"penalty times {factor:g}" if factor else "never penalised")
    if varies and np.isfinite([low, high]).any():
        steps.append(f"coefficient within [{low:g}, {high:g}]")
    return steps
