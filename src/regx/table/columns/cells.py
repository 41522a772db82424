"""Helpers for one column's cells: drop the missing ones, turn them to text, list the distinct."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.caching import cached_property
from regx.engine.arrays import Mask, Vector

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
_NUMERAL = re.compile(r"[-+]?(\d*[.,]?\d+(e[-+]?\d+)?|inf)", re.IGNORECASE)
_ZERO_FRACTIONS = ("", ",0", ",00", *("." + "0" * zeros for zeros in range(1, 10)))


def is_numeric(array: pa.Array) -> bool:
    return bool(pa.types.is_floating(array.type) or pa.types.is_integer(array.type))


def trim(array: pa.Array) -> pa.Array:
    return pc.utf8_trim(array, PADDING)


def stripped_text(array: pa.Array) -> pa.Array:
    """Return cells of any type as text with no outer spaces."""
    return trim(as_text(array))


def to_mask(array: pa.Array) -> Mask:
    """Return Arrow booleans as numpy's, with null as False."""
    return np.asarray(array.fill_null(False).to_numpy(zero_copy_only=False))


def to_floats(array: pa.Array) -> Vector:
    """Cast to float64, with null as NaN. Raises `ArrowInvalid` on text that is no number."""
    if not pa.types.is_float64(array.type):
        array = array.cast(pa.float64(), safe=False)
    return np.asarray(array.to_numpy(zero_copy_only=False))


def is_in(array: pa.Array, words: frozenset[str]) -> Mask:
    return to_mask(pc.is_in(array, pa.array(list(words), pa.string())))


def null_where(array: pa.Array, mask: Mask) -> pa.Array:
    """Return the array with nulls where the mask is set."""
    return pc.if_else(mask, pa.scalar(None, array.type), array) if mask.any() else array


def text_bytes(array: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Return a string array's bytes, and the offsets of its cells in them."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def drop_missing_values(array: pa.Array, missing_values: Sequence[str]) -> pa.Array:
    """Null the cells in `data.missing_values`; -999 also stands for -999.0, in any format."""
    words = [word.strip(PADDING) for word in missing_values]
    if not words:
        return array
    if is_numeric(array):
        numerals = filter(_NUMERAL.fullmatch, words)
        numbers = np.array([float(numeral.replace(",", ".")) for numeral in numerals])
        if pa.types.is_float32(array.type):
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32)
        return null_where(array, np.isin(to_floats(array), numbers))
    for word in tuple(words):
        if whole := re.fullmatch(r"(-?\d+)(\.0{1,2})?", word):
            words += [whole[1] + ending for ending in _ZERO_FRACTIONS]
    return null_where(array, is_in(stripped_text(array), frozenset(words)))


def drop_errors(array: pa.Array) -> pa.Array:
    """Null the cells that hold a spreadsheet error."""
    if not pa.types.is_string(array.type):
        return array
    return null_where(array, is_in(trim(array), SPREADSHEET_ERRORS))


def as_text(array: pa.Array) -> pa.Array:
    """Write typed cells as a CSV file would hold them: 1 for 1.0, and dates without a midnight."""
    if pa.types.is_floating(array.type):
        values = to_floats(array)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return null_where(pc.if_else(whole, integers, array.cast(pa.string())), np.isnan(values))
    if pa.types.is_timestamp(array.type):
        in_utc = array.cast(pa.timestamp(array.type.unit))
        return pc.replace_substring_regex(in_utc.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_nested(array.type):
        return python_text(array)
    return array.cast(pa.string())


def python_text(array: pa.Array) -> pa.Array:
    """Write cells as Python prints them, for types that Arrow cannot cast to text."""
    texts = [None if value is None else str(value) for value in array.to_pylist()]
    return pa.array(texts, pa.string())


def _encode(array: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    """Return each cell's code, or -1 for a null, and the distinct cells that the codes index."""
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
        texts = stripped_text(raw)
        texts = null_where(texts, to_mask(pc.equal(texts, "")))
        if texts.equals(raw):
            return cls(codes, texts)
        merged, texts = _encode(texts)
        return cls(np.append(merged, np.int32(-1))[codes], texts)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The number of rows that hold each text."""
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def rows_with(self, chosen: Mask) -> int:
        """Count the rows that hold any of the chosen texts."""
        return int(self.counts[chosen].sum())

    def per_row(self, values: Vector) -> Vector:
        """Spread one value for each text over the rows; a blank row gets NaN."""
        return np.append(values, np.nan)[self.codes]

    @property
    def shapes(self) -> list[str]:
        """The distinct shapes of the texts: "$1,250.05" has the shape "$9,999.09".

        Digits become 9, except a zero that opens a run. A column of numbers or dates has few
        shapes, so the grammar runs in Python on those, and only arithmetic touches every cell.
        """
        return self._coded_shapes[1]

    def shaped(self, shapes: int | list[int]) -> Mask:
        """Mark the texts whose shape has one of these indices in `self.shapes`."""
        codes, _ = self._coded_shapes
        return np.asarray(codes == shapes) if isinstance(shapes, int) else np.isin(codes, shapes)

    @cached_property
    def _coded_shapes(self) -> tuple[NDArray[np.int32], list[str]]:
        if not len(self.texts):
            return np.empty(0, np.int32), []
        data, offsets = text_bytes(self.texts)
        is_digit = (data >= ord("0")) & (data <= ord("9"))
        after_digit = np.roll(is_digit, 1)
        after_digit[offsets[:-1]] = False
        masked = np.where(is_digit & (after_digit | (data != ord("0"))), np.uint8(ord("9")), data)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(masked)]
        codes, shapes = _encode(pa.Array.from_buffers(pa.string(), len(self.texts), buffers))
        return codes, shapes.to_pylist()
