"""Reduce Arrow's many types to the few that columns are typed from.

Periods, intervals and durations become the text that pandas' `DataFrame.to_csv` writes. pandas need
not be installed: Arrow describes its types by a name and a little JSON.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.table.columns.cells import python_text
from regx.table.table import ReadOptions

_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# numpy's name for each frequency. Before 2.2, pandas had other letters for most of them.
_STEPS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}
_STEPS |= {"s": "s", "S": "s", "ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


def to_basic_type(
    array: pa.Array, options: ReadOptions, metadata: Mapping[bytes, bytes] | None = None
) -> pa.Array:
    """Convert a column to an array of numbers, timestamps, strings or nested values.

    `metadata` is that of the column's field, which names any type that Arrow does not know.
    """
    if isinstance(array, pa.ChunkedArray):
        if pa.types.is_dictionary(array.type) and array.num_chunks > 1:
            # Arrow cannot join every type of dictionary.
            return pa.concat_arrays(
                [to_basic_type(chunk, options, metadata) for chunk in array.chunks]
            )
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        return to_basic_type(array.dictionary, options, metadata).take(array.indices)
    if options.times_as_stored:
        array = _times_as_stored(array)
    else:
        array = _pandas_types_as_text(array, metadata or {})
    kind = array.type
    if pa.types.is_float16(kind):
        return array.cast(pa.float32())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_nested(kind):
        return array
    if pa.types.is_boolean(kind):
        return pc.if_else(array, "TRUE", "FALSE")
    if pa.types.is_decimal(kind):
        return _decimals_as_numbers(array)
    if pa.types.is_timestamp(kind):
        return array
    if pa.types.is_date(kind):
        return array.cast(pa.timestamp("ms"))
    if pa.types.is_duration(kind):
        return _duration_text(array)
    if pa.types.is_time(kind):
        return _clock_text(array)
    try:
        return array.cast(pa.string())
    except pa.ArrowException:  # raw bytes, or an extension type such as a UUID
        return python_text(array)


def _decimals_as_numbers(array: pa.Array) -> pa.Array:
    """Return decimals as integers if they all are, and fit; and otherwise as the nearest floats."""
    kind = array.type
    if kind.bit_width < 128:  # Arrow computes little on the narrow types
        array = array.cast(pa.decimal128(kind.precision, kind.scale))
    are_integers = kind.scale == 0 and pc.all(pc.less(pc.abs(array), 2**63 - 1)).as_py()
    # Arrow's direct cast to float64 can miss the nearest float.
    return array.cast(pa.string()).cast(pa.int64() if are_integers else pa.float64())


def _times_as_stored(array: pa.Array) -> pa.Array:
    """Convert times as models of format 1 read them: durations to seconds, clock times to text."""
    kind = array.type
    if pa.types.is_duration(kind):
        second = pa.scalar(1, pa.duration("s")).cast(kind).value
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), second)
    # A period needs nothing: an extension type is cast to text through its storage.
    return array.cast(pa.string()) if pa.types.is_time(kind) else array


def _pandas_types_as_text(array: pa.Array, metadata: Mapping[bytes, bytes]) -> pa.Array:
    """Return periods or intervals as text, and any other type as it is.

    Unless pandas is loaded, Arrow gives the bare storage, and the type is in the field's metadata.
    """
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    details = metadata.get(b"ARROW:extension:metadata", b"")
    storage = array
    if isinstance(array.type, pa.ExtensionType):
        name = array.type.extension_name
        details = array.type.__arrow_ext_serialize__()
        storage = array.storage
    if name == "pandas.period":
        ordinals = storage.dictionary_encode()
        frequency = json.loads(details)["freq"]
        texts = [_period(ordinal, frequency) for ordinal in ordinals.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(ordinals.indices)
    if name == "pandas.interval":
        closed = json.loads(details)["closed"]
        return pa.array([_interval(ends, closed) for ends in storage.to_pylist()], pa.string())
    return array


def _period(ordinal: int, frequency: str) -> str:
    """Return the text of a period, which is stored as its count since 1970."""
    step, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if step == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if step == "W":
        # Week 1 ends on Sunday 4 January 1970, or on the next such weekday.
        last = np.datetime64("1970-01-04") + 7 * (ordinal - 1) + _WEEK_ENDS.index(end or "SUN")
        return f"{last - 6}/{last}"
    if step == "B":
        return str(np.busday_offset(np.datetime64("1970-01-01"), ordinal))
    start = np.array(ordinal).astype(f"datetime64[{_STEPS[step]}]")
    return str(start).replace("T", " ") + (":00" if _STEPS[step] == "h" else "")


def _interval(ends: dict[str, Any] | None, closed: str) -> str | None:
    if ends is None or ends["left"] is None:
        return None
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


def _clock_text(array: pa.Array) -> pa.Array:
    """Write times of day as `19:45:00`, with a fraction of a second only where there is one."""
    return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$", "")


def _duration_text(array: pa.Array) -> pa.Array:
    """Write durations as `0 days 02:50:00`; an hour below zero is `-1 days +23:00:00`."""
    unit = array.type.unit
    day = pa.scalar(86_400, pa.duration("s")).cast(array.type).value
    days, rest = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), day)
    time_type = pa.time64("ns" if unit == "ns" else "us")
    clock = _clock_text(pa.array(rest, pa.timestamp(unit)).cast(time_type))
    whole_days = pa.array(days, mask=array.is_null().to_numpy(zero_copy_only=False))
    gap = pc.if_else(days < 0, " days +", " days ")
    return pc.binary_join_element_wise(whole_days.cast(pa.string()), clock, gap)
