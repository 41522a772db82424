"""A few of the rows that the model was tested on, from its lowest predictions to its highest."""

from typing import NamedTuple

import numpy as np

from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.study import Study
from regx.model.schema import SavedModel
from regx.result import records
from regx.targets.units import TargetUnits

# Where the rows lie among the predictions. The middle one comes first.
PLACES = (0.5, 0.02, 0.1, 0.25, 0.75, 0.9, 0.98)


class Example(NamedTuple):
    # Its place in the table, and what happened to it.
    label: str
    # The cells that the model reads. Free text is left out, since it may be private.
    cells: dict[str, str]


def example_rows(
    study: Study, model: SavedModel, scored: RowErrors, units: TargetUnits
) -> list[Example]:
    dataset = study.dataset
    models = [model, *([model.known_units.model] if model.known_units else [])]
    needed = {name for saved in models for name in saved.recipe.sources}
    needed |= {column.name for column in model.offsets.values()}
    names = [name for name in dataset.roles if name in needed and name not in dataset.documents]
    if not names:
        return []
    order = np.argsort(scored.sample.eta, kind="stable")
    chosen = dict.fromkeys(order[int(place * len(order))] for place in PLACES)
    rows = scored.sample.take(np.array(list(chosen)))
    numbers, positions = np.unique(rows.rows, return_inverse=True)
    cells = dataset.cells(names, numbers)
    lines = dataset.survey.lines(numbers)
    formats = study.target.outcome_formats(units)
    facts = {header: formats[header] for header in ("time", "actual") if header in formats}
    examples = []
    for k, row in zip(
        positions, records(study.target.outcome_columns(rows, scored.scale)), strict=True
    ):
        happened = ", ".join(
            f"{header} {write(row[key])}" for header, (key, write) in facts.items()
        )
        label = f"{dataset.source.table.unit} {lines[k]} ({happened})"
        examples.append(Example(label, {name: cells[name][k] for name in names}))
    return examples
