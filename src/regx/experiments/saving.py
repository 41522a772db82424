"""A fit written out as model.json: on the table's own columns, with nothing of the basis left."""

from typing import Any

import numpy as np

from regx._version import __version__
from regx.data.names import Names
from regx.engine.arrays import Matrix, Vector
from regx.engine.paths import CoefficientPath
from regx.engine.prepare import observed_mean
from regx.experiments.study import Study, settings_of
from regx.model.levels import describe_levels
from regx.model.schema import FORMAT, SavedModel
from regx.result import plain


def saved_model(
    study: Study, fit: CoefficientPath, ends: Matrix, accuracy: dict[str, Any]
) -> dict[str, Any]:
    """Only the columns and terms with a non-zero coefficient are needed, and so saved."""
    basis, dataset, preparation = study.design.basis, study.dataset, fit.preparation
    slopes = np.zeros(len(basis.slot_terms))
    slopes[preparation.slots] = fit.coefficients[0]
    present = set(preparation.slots.tolist())
    terms: list[dict[str, Any]] = []
    used: set[int] = set()
    for j in np.unique(basis.slot_terms[slopes != 0]):
        term, (start, stop) = basis.terms[j], basis.slot_starts[j : j + 2]
        used.update(term.variables)
        entry: dict[str, Any] = {"numbers": {basis.variables[v].name: k for v, k in term.numbers}}
        if term.categories:
            entry["categories"] = [basis.variables[v].name for v in term.categories]
            entry["effects"] = [
                {"levels": cell, "coefficient": slopes[slot]}
                for slot, cell in enumerate(basis.cells(term), start)
                if slot in present or slot in preparation.references
            ]
            unseen = sum(
                share for slot, share in preparation.references.items() if start <= slot < stop
            )
            other = slopes[stop - 1] + unseen * slopes[start:stop].sum()
            terms.append(entry | {"coefficient": other})
            continue
        if slopes[start]:
            terms.append(entry | {"coefficient": slopes[start]})
        if stop - start == 2 and slopes[start + 1]:
            terms.append({"missing": basis.variables[j].name, "coefficient": slopes[start + 1]})
    sample = (dataset.survey.sample()[1] if study.config.cv.refit else dataset.training_sample()).x
    names = [basis.variables[j].name for j in sorted(used)]
    read = [dataset.columns[name] for name in (*names, dataset.target)]
    unseen_intervals = accuracy.get("unseen_intervals", {})
    document = {
        "format": FORMAT,
        "regx_version": __version__,
        "target": dataset.target,
        "transform": study.config.data.transform,
        "penalty": settings_of(fit.penalty) | {"alpha": fit.alphas[0]},
        "rows": preparation.centre.rows,
        "refitted": bool(study.config.cv.refit),
        "data_sha256": dataset.source.digest,
        "ids": dataset.named("id"),
        "reading": _training_format(study, [column.name for column in read]),
        "columns": [_column(study, fit, j, ends[:, j], sample[:, j]) for j in sorted(used)],
        "intercept": fit.intercepts[0],
        "terms": terms,
        "placeholders": {c.name: c.placeholders for c in read if c.placeholders},
        **accuracy,
        "unseen_intervals": {n: unseen_intervals[n] for n in names if n in unseen_intervals},
    }
    return SavedModel.model_validate(plain(document)).model_dump(mode="json", exclude_defaults=True)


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
    basis, centre = study.design.basis, fit.preparation.centre
    variable, means = basis.variables[j], centre.mean[basis.starts[j] : basis.starts[j + 1]]
    column = study.dataset.columns[variable.name]
    if variable.levels is not None:
        pairs = zip(variable.levels, means, strict=True)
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
    return {
        "kind": "number",
        "name": variable.name,
        "unit": column.unit,
        "mean": observed_mean(basis, centre, j),
        "low": ends[0],
        "high": ends[1],
        "quantiles": [(cut, np.mean(seen <= cut)) for cut in cuts],
        "missing_share": float(means[1]) if len(means) > 1 else 0.0,
        "binary": column.whole and ends.tolist() == [0, 1],
        "duration": column.notation == "duration",
    }
