"""Opening whatever a config names as a table, so that built-in sets take a file's route."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

from regx.builtin import TARGETS, Builtin, generate
from regx.config import DataConfig
from regx.config.table import AUTO
from regx.table.formats.memory import digest_of_cells, table_in_memory
from regx.table.formats.opening import open_table
from regx.table.table import READING_KEYS, ReadOptions, Table
from regx.targets.transforms import TRANSFORMS


class Source(NamedTuple):
    table: Table
    target: str
    digest: str
    # The true coefficients, if the table was generated from some.
    truth: dict[str, float] | None = None


def open_source(data: DataConfig, frame: Any = None) -> Source:
    """Open the data frame if there is one, or else the file or built-in set in the config."""
    options = ReadOptions(**{key: getattr(data, key) for key in READING_KEYS})
    if frame is not None:
        table = table_in_memory("the data frame", frame, options)
        return Source(table, str(data.target), digest_of_cells(table))
    if data.path is not None:
        target = TARGETS[data.builtin] if data.builtin else str(data.target)
        table = open_table(data.path, replace(options, expected_names=(target,)))
        return Source(table, target, table.digest())
    builtin = generate(str(data.builtin), data.options)
    digest = hashlib.sha256(builtin.x.data)
    digest.update(builtin.y.tobytes())
    table = table_in_memory(str(data.builtin), builtin.columns, options)
    truth = builtin.truth if _is_modelled_as_generated(builtin, data) else None
    return Source(table, data.target or builtin.target, digest.hexdigest(), truth)


def _is_modelled_as_generated(builtin: Builtin, data: DataConfig) -> bool:
    """Whether the config fits the target and the scale that the true coefficients describe."""
    return (
        data.target in (None, builtin.target)
        and not TRANSFORMS[data.transform].multiplies
        and data.link in (AUTO, "identity")
        and data.family in (AUTO, builtin.family)
        and (builtin.classes is None or data.positive in (None, builtin.classes[1]))
    )
