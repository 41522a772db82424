"""What was done to each column of the table."""

import numpy as np

from regx.engine.prepare import observed_mean
from regx.experiments.study import Study
from regx.phrases import count, listing, short
from regx.result import Result, Table, from_records

_ROLES = {
    "target": "predicted",
    "weights": "weighs each row",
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


def run_check(study: Study) -> Result:
    """The data check alone."""
    return study.result("check", {}, {"columns": treatment(study, 1)}, [], 0.0)


def treatment(study: Study, degree: int) -> Table:
    dataset, basis = study.dataset, study.design.basis
    preparation = study.fitter.prepared(degree)[0]
    position = {variable.name: j for j, variable in enumerate(basis.variables)}
    rows = []
    for name, role in dataset.roles.items():
        steps = [_ROLES[role]] if role in _ROLES else []
        if role == "target" and dataset.reading.log:
            steps.append("fitted on the log scale")
        if name in position:
            j = position[name]
            start, stop = basis.slot_starts[j : j + 2]
            own = slice(*np.searchsorted(preparation.slots, [start, stop]))
            slots = preparation.slots[own]
            if role == "number":
                steps.append("standardised" if study.design.scale else "used as it is")
                if len(slots) == 2:
                    mean = observed_mean(basis, preparation.centre, j)
                    steps.append(f"gaps filled with the mean, {short(mean)}, and flagged")
            else:
                means = preparation.centre.mean[basis.starts[j] : basis.starts[j + 1]]
                levels, pool = int(np.count_nonzero(means)), bool(stop - 1 in slots)
                steps.append(f"{count(levels, 'level')} as {count(len(slots), '0/1 column')}")
                if pool:
                    steps.append("the rarest pooled as one")
            if name == dataset.validation.column:
                steps.append(_ROLES["time"])
            if not preparation.deviation[own].any():
                steps = ["unused: constant in the training rows"]
            if (factor := study.design.factor[start]) != 1:
                steps.append(f"penalty times {factor:g}" if factor else "never penalised")
            low, high = study.design.low[start], study.design.high[start]
            if np.isfinite([low, high]).any() and preparation.deviation[own].any():
                steps.append(f"coefficient within [{low:g}, {high:g}]")
        column = dataset.columns.get(name)
        if column is not None and column.placeholders and column.kind == "number":
            steps.insert(
                0, f"{listing([short(v, 12) for v in column.placeholders])} read as missing"
            )
        missing = None if column is None else column.missing
        rows.append(
            {"column": name, "role": role, "missing": missing, "treatment": "; ".join(steps)}
        )
    return from_records(rows)
