"""The label that a table has one row of at each time, as it may have of each firm."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regx.data.dataset import Dataset
from regx.data.evidence.repeats import distinct, panel_label
from regx.engine.arrays import Index
from regx.engine.rows.blocks import Block

FEWEST_LEVELS = 10


class Panel(NamedTuple):
    name: str
    # Each row's level.
    codes: Index


def find_panel(dataset: Dataset) -> Panel | None:
    """None unless time alone governs the rows, and such a label is among the features."""
    splitter = dataset.validation.splitter
    if dataset.validation.kind != "time" or splitter.units is None:
        return None
    rows, sample = dataset.survey.sample()
    columns = {
        variable.name: j
        for j, variable in enumerate(dataset.variables)
        if (variable.levels or dataset.columns[variable.name].whole)
        and variable.filler is None
        and distinct(sample.x[:, j]) >= FEWEST_LEVELS
    }
    labels = ((name, sample.x[:, j]) for name, j in columns.items())
    name = panel_label(splitter.units[rows].astype(float), labels)
    if name is None:
        return None
    return Panel(name, np.unique(level_codes(dataset, columns[name]), return_inverse=True)[1])


def level_codes(dataset: Dataset, column: int) -> Index:
    """Each row's level, or its whole number. That takes a pass over the table."""
    every = np.zeros(dataset.rows.count, np.int8)
    return np.concatenate([codes for _, codes in dataset.rows.map(partial(_codes, column), every)])


def _codes(column: int, block: Block, _: Index) -> Index:
    return block.x[:, column].astype(np.int64)
