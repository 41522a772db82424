"""A fit written out as model.json: on the table's own columns, with nothing of the basis left."""

from typing import Any

import numpy as np

from regx._version import __version__
from regx.data.names import Names
from regx.data.table import Column
from regx.engine.arrays import Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms.curve import Curve
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import Selected
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.model.levels import describe_levels
from regx.model.schema import FORMAT, SavedModel
from regx.result import plain


def saved_model(
    study: Study, fit: CoefficientPath, accuracy: Accuracy, selected: Selected
) -> SavedModel:
    """Only the columns and terms with a non-zero coefficient are needed, and so saved."""
    dataset, refitted = study.dataset, bool(study.config.cv.refit)
    terms = [list(fit.preparation.save(own.coefficients[0])) for own in fit.outputs]
    used = sorted({j for own in terms for term, _ in own for j in term.columns})
    first, *others = linear = [
        {"intercept": path.intercepts[0], "terms": [e for _, entries in own for e in entries]}
        for path, own in zip(fit.outputs, terms, strict=True)
    ]
    names = [dataset.variables[j].name for j in used]
    special = dataset.declared.special
    offsets = {role: special[role] for role in ("offset", "exposure") if role in special}
    read = [dataset.columns[name] for name in (*names, dataset.target.name, *offsets.values())]
    ends = dataset.survey.ends.values if refitted else accuracy.ends
    sample, _, _, offset, *_ = dataset.survey.sample()[1] if refitted else dataset.training_sample()
    headline = study.target.headline.name
    document = {
        "format": FORMAT,
        "regx_version": __version__,
        **study.target.saved(fit),
        "offsets": {role: _offset_column(dataset.columns[n]) for role, n in offsets.items()},
        "offset_range": None if offset is None else (offset.min(), offset.max()),
        "penalty": settings_of(fit.penalty, study.target).columns() | {"alpha": fit.alphas[0]},
        "rows": fit.preparation.centre.rows,
        "refitted": refitted,
        "data_sha256": dataset.source.digest,
        "ids": dataset.declared.ids or dataset.named("id"),
        "reading": _training_format(study, [column.name for column in read]),
        "columns": [_column(study, fit, j, ends[:, j], sample[:, j]) for j in used],
        **({"by_class": linear} if others else first),
        "placeholders": {c.name: c.placeholders for c in read if c.placeholders},
        "log_correction": accuracy.log_correction,
        "detect_placeholders": study.config.data.placeholders != {},
        "limits": accuracy.scored.scale.limits,
        "interval": accuracy.interval,
        "unseen_intervals": {
            name: own.interval
            for name, own in accuracy.new_levels.items()
            if name in names and own.interval
        },
        "gap_intervals": {n: each for n, each in accuracy.gap_intervals.items() if n in names},
        "expected": {
            f"cv_{headline}": selected.candidate.cv[headline].value,
            **{f"test_{m.name}": selected.test[m.name] for m in study.target.row_metrics},
        },
    }
    return SavedModel.model_validate(plain(document))


def _offset_column(column: Column) -> dict[str, Any]:
    return {"name": column.name, "unit": column.unit, "duration": column.notation == "duration"}


def _training_format(study: Study, names: list[str]) -> dict[str, Any]:
    """The reading keys that bear on these columns, with the decimal mark that the table had."""
    data, columns, table = study.config.data, study.dataset.columns, study.dataset.source.table
    known = Names(table.names, table.origin.name)
    # An entry is one name, or several with commas between them.
    listed = [name for entry in data.coerce for name in (entry, *entry.split(","))]
    coerced = {name for given in listed for name in known.matches(given)}
    marks = {column.decimal for column in columns.values() if column.decimal}
    return {
        "missing_values": data.missing_values,
        "coerce": [name for name in names if name in coerced],
        "detect_totals": data.detect_totals,
        "encoding": data.encoding,
        "delimiter": data.delimiter,
        "decimal": data.decimal or (marks.pop() if len(marks) == 1 else None),
        "date_format": data.date_format,
        "comma_separated": table.comma_separated,
    }


def _column(
    study: Study, fit: CoefficientPath, j: int, ends: Vector, sample: Vector
) -> dict[str, Any]:
    variable, training = study.dataset.variables[j], fit.preparation.training
    column = study.dataset.columns[variable.name]
    if variable.levels is not None:
        pairs = zip(variable.levels, training.shares(j), strict=True)
        shares = {level: share for level, share in pairs if level is not None and share > 0}
        meanings, date_order = describe_levels(shares, study.config.data.date_format)
        return {
            "kind": "category",
            "name": variable.name,
            "spelling": column.spelling,
            "shares": shares,
            "meanings": meanings,
            "date_order": date_order,
        }
    seen = np.sort(sample[~np.isnan(sample)])
    cuts = np.unique(seen[(np.arange(1, 10) * len(seen)) // 10]) if len(seen) else seen
    term = fit.preparation.basis.terms[j]
    if isinstance(term, Curve):
        # Beyond its knots a curve is flat, so those are the range that the model knows.
        known, mean = term.knots[[0, -1]], seen.mean() if len(seen) else 0.0
    else:
        known, mean = ends, training.mean(j)
    gap_shares = fit.preparation.gap_shares(j)
    return {
        "kind": "number",
        "name": variable.name,
        "unit": column.unit,
        "mean": mean,
        "low": known[0],
        "high": known[1],
        "quantiles": [(cut, np.mean(seen <= cut)) for cut in cuts],
        "missing_share": gap_shares.sum(),
        "special": list(zip(variable.special, gap_shares[1:], strict=True)),
        "binary": column.whole and ends.tolist() == [0, 1],
        "duration": column.notation == "duration",
    }
