"""Helpers for one column's cells: drop the missing ones, turn them to text, list the distinct."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.data.table import Floats, Mask

PADDING = " \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its value
SPREADSHEET_ERRORS = frozenset(
    ["#N/A", "#NAME?", "#GETTING_DATA"]
    + [f"#{name}!" for name in ("DIV/0", "VALUE", "REF", "NUM", "NULL", "SPILL", "CALC")]
)

# Missing among numbers and dates, but levels among words.
MISSING_MARKERS = frozenset(
    spelling
    for word in ("NA", "N/A", "n.a.", "NaN", "NaT", "null", "<NA>", "?", "\\N")
    for spelling in (word, word.lower(), word.upper(), word.title())
)


def is_numeric(array: pa.Array) -> bool:
    return bool(pa.types.is_floating(array.type) or pa.types.is_integer(array.type))


def trim(array: pa.Array) -> pa.Array:
    return pc.utf8_trim(array, PADDING)


def to_mask(array: pa.Array) -> Mask:
    """Arrow booleans as numpy's, with null as False."""
    return np.asarray(array.fill_null(False).to_numpy(zero_copy_only=False))


def to_floats(array: pa.Array) -> Floats:
    """A cast to float64, with null as NaN. Raises `ArrowInvalid` on text that is no number."""
    if not pa.types.is_float64(array.type):
        array = array.cast(pa.float64(), safe=False)
    return np.asarray(array.to_numpy(zero_copy_only=False))


def is_in(array: pa.Array, words: frozenset[str]) -> Mask:
    return to_mask(pc.is_in(array, pa.array(list(words), pa.string())))


def null_where(array: pa.Array, mask: Mask) -> pa.Array:
    """The array with nulls where the mask is set."""
    return pc.if_else(mask, pa.scalar(None, array.type), array) if mask.any() else array


def text_bytes(array: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """A string array's bytes, and the offsets of its cells in them."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def drop_missing_values(array: pa.Array, missing_values: Sequence[str]) -> pa.Array:
    """Null the cells in `data.missing_values`; -999 also stands for -999.0, in any format."""
    words = [word.strip(PADDING) for word in missing_values]
    if not words:
        return array
    if is_numeric(array):
        numeric = re.compile(r"[-+]?(\d*[.,]?\d+(e[-+]?\d+)?|inf)", re.IGNORECASE)
        numbers = np.array([float(w.replace(",", ".")) for w in words if numeric.fullmatch(w)])
        if pa.types.is_float32(array.type):
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32)
        return null_where(array, np.isin(to_floats(array), numbers))
    for word in tuple(words):
        if whole := re.fullmatch(r"(-?\d+)(\.0{1,2})?", word):
            zeros = ["", ",0", ",00", *("." + "0" * count for count in range(1, 10))]
            words += [whole[1] + ending for ending in zeros]
    return null_where(array, is_in(trim(as_text(array)), frozenset(words)))


def drop_errors(array: pa.Array) -> pa.Array:
    """Null the cells that hold a spreadsheet error."""
    if not pa.types.is_string(array.type):
        return array
    return null_where(array, is_in(trim(array), SPREADSHEET_ERRORS))


def as_text(array: pa.Array) -> pa.Array:
    """Typed cells as a CSV file would hold them: 1 for 1.0, and dates without a midnight."""
    if pa.types.is_floating(array.type):
        values = to_floats(array)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return null_where(pc.if_else(whole, integers, array.cast(pa.string())), np.isnan(values))
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(array.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_nested(array.type):
        return pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.string())


def _encode(array: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    encoded = array.dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


@dataclass(frozen=True)
class DistinctTexts:
    """A column as its distinct stripped texts, in order of appearance; blanks have code -1."""

    codes: NDArray[np.int32]
    texts: pa.Array

    @classmethod
    def of(cls, array: pa.Array) -> "DistinctTexts":
        codes, raw = _encode(as_text(array) if pa.types.is_nested(array.type) else array)
        texts = trim(as_text(raw))
        texts = null_where(texts, to_mask(pc.equal(texts, "")))
        if texts.equals(raw):
            return cls(codes, texts)
        merged, texts = _encode(texts)
        return cls(np.append(merged, np.int32(-1))[codes], texts)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def shapes(self) -> tuple[NDArray[np.int32], list[str]]:
        """Each text's shape, and the shapes: "$1,250.05" has the shape "$9,999.09".

        Digits become 9, except a zero that opens a run. A column of numbers or dates has few
        shapes, so the grammar runs in Python on those, and only arithmetic touches every cell.
        """
        if not len(self.texts):
            return np.empty(0, np.int32), []
        data, offsets = text_bytes(self.texts)
        digit = (data >= ord("0")) & (data <= ord("9"))
        inside = np.roll(digit, 1)
        inside[offsets[:-1]] = False
        masked = np.where(digit & (inside | (data != ord("0"))), np.uint8(ord("9")), data)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(masked)]
        codes, shapes = _encode(pa.Array.from_buffers(pa.string(), len(self.texts), buffers))
        return codes, shapes.to_pylist()

    def per_row(self, values: Floats) -> Floats:
        """One value for each text as one for each row."""
        return np.append(values, np.nan)[self.codes]
