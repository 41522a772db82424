"""Detect panel data: a column, such as the firm, whose levels each have one row at each time."""

from typing import NamedTuple

from regx.data.dataset import Dataset
from regx.data.evidence.repeats import panel_label
from regx.data.evidence.values import codes_of, distinct
from regx.engine.arrays import Index

FEWEST_LEVELS = 10


class Panel(NamedTuple):
    name: str
    # Each row's level.
    codes: Index


def find_panel(dataset: Dataset) -> Panel | None:
    """Return the feature that labels the panel's series, if the split is by time alone."""
    times = dataset.validation.splitter.units
    if dataset.validation.kind != "time" or times is None:
        return None
    rows, sample = dataset.survey.sample()
    position = {
        variable.name: j
        for j, variable in enumerate(dataset.variables)
        if (variable.levels or dataset.columns[variable.name].whole)
        and variable.filler is None
        and distinct(sample.x[:, j]) >= FEWEST_LEVELS
    }
    labels = ((name, sample.x[:, j]) for name, j in position.items())
    name = panel_label(times[rows].astype(float), labels)
    if name is None:
        return None
    return Panel(name, codes_of(dataset.level_codes([position[name]])[:, 0]))
