"""Opening whatever a config names as a table, so that built-in sets take a file's route."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regx.builtin import TARGETS, generate
from regx.config import DataConfig
from regx.config.table import AUTO
from regx.data.formats.memory import digest_of_cells, table_in_memory
from regx.data.formats.opening import open_table
from regx.data.table import READING_KEYS, ReadOptions, Table
from regx.targets.kinds.number import Number
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.transforms import TRANSFORMS


class Source(NamedTuple):
    table: Table
    target: str
    digest: str
    truth: dict[str, float] | None


def open_source(data: DataConfig, frame: Any = None) -> Source:
    """The table that the config names, or else the data frame."""
    options = ReadOptions(**{key: getattr(data, key) for key in READING_KEYS})
    if frame is not None:
        table = table_in_memory("the data frame", frame, options)
        return Source(table, str(data.target), digest_of_cells(table), None)
    if data.path is not None:
        target = TARGETS[data.builtin] if data.builtin else str(data.target)
        table = open_table(data.path, replace(options, expected_names=(target,)))
        return Source(table, target, table.digest(), None)
    made = generate(str(data.builtin), data.options)
    digest = hashlib.sha256(made.x.data)
    digest.update(made.y.tobytes())
    # The true coefficients describe the set's own target, on its own scale.
    own = data.target in (None, made.target) and not TRANSFORMS[data.transform].multiplies
    own &= data.family in (AUTO, (YesOrNo if made.classes else Number).kind)
    own &= made.classes is None or data.positive in (None, made.classes[1])
    y = made.y if made.classes is None else np.array(made.classes)[made.y.astype(int)]
    columns = dict(zip(made.names, made.x.T, strict=True)) | {made.target: y}
    table = table_in_memory(str(data.builtin), columns, options)
    return Source(
        table, data.target or made.target, digest.hexdigest(), made.truth if own else None
    )
