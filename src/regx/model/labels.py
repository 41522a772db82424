"""What tells the scored rows apart, and what is to be known of each: labels and flags."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from regx.model.schema import SavedModel
from regx.model.tally import Flags
from regx.phrases import listing
from regx.recipe.new_table import EncodedRows
from regx.recipe.steps.calendar import Calendar
from regx.recipe.steps.step import Step
from regx.result import ResultTable


def label_columns(model: SavedModel) -> list[str]:
    """Name the columns that the output repeats: the time, the unit and any identifiers."""
    series = (*model.forecast.columns, *model.forecast.unit_columns) if model.forecast else ()
    return list(dict.fromkeys([*series, *model.ids]))


def with_labels(rows: EncodedRows, output: ResultTable) -> ResultTable:
    """Return the output after the rows' labels, which go under names that it does not have."""
    labels: ResultTable = {}
    for name, text in rows.labels.items():
        heading = f"{name} (id)" if name in output else name
        labels[heading] = np.array([*text.levels, ""], dtype=object)[text.codes]
    return labels | output


def by_table_column(steps: Iterable[Step], rows: EncodedRows, flags: Flags) -> Flags:
    """Return the flags with a missing date marked once, and not in each column derived from it."""
    flags = dict(flags)
    for step in (step for step in steps if isinstance(step, Calendar)):
        times = filter(None, (step, step.counted_from))
        gaps = {listing(list(time.columns)): np.isnan(time.seconds(rows.cells)) for time in times}
        has_date = ~np.any(list(gaps.values()), axis=0)
        derived = {variable.name: variable for variable in step.variables}
        for flag, name in [key for key in flags if key[1] in derived]:
            marked = flags.pop((flag, name))
            # A circle has no outside.
            if flag != "outside range" or derived[name].cycle is None:
                flags[flag, name] = marked & has_date
        flags |= {("imputed", name): marked for name, marked in gaps.items()}
    return flags


def flag_texts(flags: Flags, rows: int) -> NDArray[np.object_]:
    """Return each row's flags as one text, such as `imputed: age; unseen level: town`."""
    texts = np.full(rows, "", dtype=object)
    for (flag, name), marked in flags.items():
        texts[marked] += f"; {flag}: {name}"
    flagged = texts != ""
    texts[flagged] = [text.removeprefix("; ") for text in texts[flagged]]
    return texts
