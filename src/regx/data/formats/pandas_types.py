"""pandas' periods, intervals and durations as the text that `DataFrame.to_csv` writes.

pandas need not be installed: Arrow describes these types by a name and a little JSON.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# numpy's name for each frequency. Before 2.2, pandas had other letters for most of them.
_STEPS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}
_STEPS |= {"s": "s", "S": "s", "ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


def pandas_text(array: pa.Array, metadata: Mapping[bytes, bytes]) -> pa.Array | None:
    """The text of periods or intervals, or None for any other type.

    Unless pandas is loaded, Arrow gives the bare storage, and the type is in the field's metadata.
    """
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    details = metadata.get(b"ARROW:extension:metadata", b"")
    if isinstance(array.type, pa.ExtensionType):
        name, details = array.type.extension_name, array.type.__arrow_ext_serialize__()
        array = array.storage
    if name == "pandas.period":
        ordinals = array.dictionary_encode()
        frequency = json.loads(details)["freq"]
        texts = [_period(ordinal, frequency) for ordinal in ordinals.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(ordinals.indices)
    if name == "pandas.interval":
        closed = json.loads(details)["closed"]
        return pa.array([_interval(ends, closed) for ends in array.to_pylist()], pa.string())
    return None


def _period(ordinal: int, frequency: str) -> str:
    """A period is stored as its count since 1970."""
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


def clock_text(array: pa.Array) -> pa.Array:
    """Times of day as `19:45:00`, with a fraction of a second only where there is one."""
    return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$", "")


def duration_text(array: pa.Array) -> pa.Array:
    """Durations as `0 days 02:50:00`; an hour below zero is `-1 days +23:00:00`."""
    unit = array.type.unit
    day = pa.scalar(86_400, pa.duration("s")).cast(array.type).value
    days, rest = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), day)
    clock = clock_text(
        pa.array(rest, pa.timestamp(unit)).cast(pa.time64("ns" if unit == "ns" else "us"))
    )
    whole_days = pa.array(days, mask=array.is_null().to_numpy(zero_copy_only=False))
    gap = pc.if_else(days < 0, " days +", " days ")
    return pc.binary_join_element_wise(whole_days.cast(pa.string()), clock, gap)
