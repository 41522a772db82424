"""Gather the evidence on one column of one part."""

import re
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.data.columns.cells import (
    MISSING_MARKERS,
    PADDING,
    SPREADSHEET_ERRORS,
    UNCALCULATED,
    DistinctTexts,
    as_text,
    drop_errors,
    drop_missing_values,
    is_in,
    is_numeric,
    text_bytes,
    to_floats,
    to_mask,
    trim,
)
from regx.data.columns.dates import ORDERS, days_if_monthly, parse_dates
from regx.data.columns.durations import SECONDS, durations_in, parse_durations
from regx.data.columns.evidence import EXAMPLES, ColumnEvidence, ColumnRules, ExampleCell
from regx.data.columns.levels import MAX_LEVELS, DistinctCounter
from regx.data.columns.numbers import DECIMAL_MARKS, number_forms, parse_numbers, plain_numbers
from regx.data.columns.suffixes import Suffixes, strip_unit
from regx.data.table import Floats, Mark, Mask, Part

_ERRORS = SPREADSHEET_ERRORS | {UNCALCULATED}
_INFINITIES = frozenset(
    sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "infinity", "Infinity", "∞")
)
_AMOUNT_START = re.compile(r"[-+\u2212]?([.,]|PT?)?\d")
_GROUPED = re.compile(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
# Capitals and then digits, as in `C536379` or `A/5 21171`, and not in `About 12` or `12K`.
_CODE = r"^[A-Z]+([^A-Za-z].*)?\d"


class ColumnExaminer:
    """Gathers the evidence on one column of one part, and its `values` if it has numbers."""

    def __init__(
        self, part: Part, lines: NDArray[np.int64], array: pa.Array, rules: ColumnRules
    ) -> None:
        self.evidence = ColumnEvidence()
        self.values: Floats | None = None
        # Whether a cast alone gave the values.
        self.is_plain = False
        self._part, self._lines, self._rules, self._want = part, lines, rules, rules.want
        self._written = drop_missing_values(array, part.options.missing_values)
        self._array = drop_errors(self._written) if rules.coerce else self._written

    def examine(self, likely_mark: Mark) -> None:
        dropped_errors = self._array.null_count - self._written.null_count
        if self._rules.notation == "suffixed":
            bare = strip_unit(self._array, self._rules.unit)
            stripped = to_mask(pc.not_equal(bare, trim(as_text(self._array))))
            self._array = drop_missing_values(bare, self._part.options.missing_values)
            self._examine(likely_mark)
            self._note(("unit", self._rules.unit), stripped)
        else:
            self._examine(likely_mark)
        self.evidence.dropped_errors = dropped_errors

    def _examine(self, likely_mark: Mark) -> None:
        array, want = self._array, self._want
        is_duration = self._rules.notation == "duration"
        if want in ("auto", "number") and not is_duration and self._plain_numbers():
            return
        self.evidence = ColumnEvidence()
        if want in ("auto", "date") and pa.types.is_timestamp(array.type):
            dates = len(array) - array.null_count
            self.evidence = ColumnEvidence(array.null_count, dates=dates, levels_skipped=True)
            self._note(("not", "number"), to_mask(array.is_valid()))
            return
        cells = DistinctTexts.of(array)
        self.evidence.blanks = len(array) - int(cells.counts.sum())
        if want == "text":
            self.evidence.words = int(cells.counts.sum())
        else:
            self._classify_cells(cells, likely_mark)
        self._check_digits(cells.texts.filter(~is_in(cells.texts, MISSING_MARKERS)))
        found = self.evidence
        if want in ("text", "code") or found.words or found.leading_zero or not cells.counts.size:
            texts = cells.texts.to_pylist()
            counts = zip(texts, cells.counts.tolist(), strict=True)
            found.levels = Counter(dict(counts)) if len(texts) <= MAX_LEVELS else None
            found.text_counter = DistinctCounter.of_texts(texts, bool((cells.counts > 1).any()))
        else:
            found.levels_skipped = True

    def _note(self, fact: tuple[str, str], rows: Mask) -> None:
        if rows.any():
            self._note_row(fact, int(rows.argmax()))
            self.evidence.tally[fact] = int(np.count_nonzero(rows))

    def _note_row(self, fact: tuple[str, str], row: int) -> None:
        self.evidence.first[fact] = self._cell(row)

    def _cell(self, row: int) -> ExampleCell:
        line = int(self._lines[row])
        return ExampleCell(line, self._part.origin.at(line), str(self._written[row]).strip(PADDING))

    def _note_bad_cells(self, sort: str, cells: DistinctTexts, texts: Mask) -> None:
        rows = (int((cells.codes == code).argmax()) for code in np.flatnonzero(texts)[:EXAMPLES])
        if examples := [self._cell(row) for row in rows]:
            self.evidence.bad_cells[sort] = examples
            self.evidence.first["not", sort] = examples[0]

    def _check_digits(self, texts: pa.Array) -> None:
        texts = texts.drop_null()
        if len(texts):
            data, offsets = text_bytes(texts)
            self.evidence.digits_only = bool(ord("0") <= data.min() and data.max() <= ord("9"))
            padded = (data[offsets[:-1]] == ord("0")) & (np.diff(offsets) > 1)
            self.evidence.leading_zero = bool(self.evidence.digits_only and padded.any())

    def _plain_numbers(self) -> bool:
        """The fast path, for typed numbers and for text that one cast can read."""
        typed, found = is_numeric(self._array), self.evidence
        if typed:
            values, texts = to_floats(self._array), None
        elif pa.types.is_string(self._array.type) and (plain := plain_numbers(self._array)):
            values, texts = plain
        else:
            return False
        present = np.isfinite(values)
        found.numbers = int(np.count_nonzero(present))
        if found.numbers < len(values) and np.isinf(values).any():
            return False
        found.blanks = len(values) - found.numbers
        whole = _all_whole(values)
        found.digits_only = whole and (typed or not found.numbers)
        if texts is not None and found.numbers:
            if whole:
                self._check_digits(texts.filter(present))
                if found.leading_zero:
                    return False
            if not found.digits_only:
                self._note_points(texts)
        self._note(("unit", ""), present)
        if whole:
            found.number_counter = DistinctCounter.of_numbers(values)
        else:
            # Were 1.234 a thousand and more, it would be whole.
            grouped = ("ambiguous", ".") in found.first
            found.fractional = frozenset(DECIMAL_MARKS[:1] if grouped else DECIMAL_MARKS)
            if grouped:
                found.number_counter = DistinctCounter.of_numbers(values)
        counter = found.number_counter
        found.distinct_numbers = len(counter.hashes) if counter else found.numbers
        found.levels_skipped = found.blanks < len(values) or self._array.null_count < len(values)
        self.values, self.is_plain = values, self._rules.notation == "plain"
        return True

    def _note_points(self, texts: pa.Array) -> None:
        """Find a point that must be a decimal mark, or else one that may group thousands."""
        # The first few cells usually hold one, but under `data.coerce` they are all counted.
        for row in range(0 if self._rules.coerce else min(8, len(texts))):
            text = texts[row].as_py() or ""
            if "." in text and not _GROUPED.match(text):
                self._note_row(("proves mark", "."), row)
                return
        pointed = to_mask(pc.match_substring(texts, "."))
        grouped = pointed
        if pointed.any():
            grouped = to_mask(pc.match_substring_regex(texts, _GROUPED.pattern))
        self._note(("proves mark", "."), pointed & ~grouped)
        self._note(("ambiguous", "."), grouped)

    def _classify_cells(self, cells: DistinctTexts, likely_mark: Mark) -> None:
        """The general path: each distinct text is a marker, a number, a date or a word."""
        found = self.evidence
        marker = is_in(cells.texts, MISSING_MARKERS)
        is_duration = self._rules.notation == "duration"
        readable = self._durations(cells) if is_duration else self._numbers(cells, likely_mark)
        number = readable | is_in(cells.texts, _INFINITIES)
        date = np.zeros_like(number)
        if self._want == "date" or (self._want == "auto" and not (number | marker).all()):
            date = self._dates(cells, marker)
            if self._want == "date":
                number &= ~date
            date &= ~number
        word = ~(marker | number | date)
        found.markers, found.numbers, found.dates, found.words = (
            int(cells.counts[sort].sum()) for sort in (marker, number, date, word)
        )
        found.infinite = int(cells.counts[number & ~readable].sum())
        found.distinct_numbers, found.distinct_words = int(number.sum()), int(word.sum())
        if found.words:
            self._count_labels(cells, word)
        self._note_bad_cells("number", cells, ~(marker | readable))
        self._note_text(("error", ""), cells, is_in(cells.texts, _ERRORS))
        if found.words and self._want in ("auto", "number") and self._rules.notation == "plain":
            self._look_for_notation(cells)

    def _count_labels(self, cells: DistinctTexts, word: Mask) -> None:
        """Count the words that could be labels of a kind with the column's numbers."""
        numbered = word & to_mask(pc.match_substring_regex(cells.texts, r"\d"))
        codes = word & to_mask(pc.match_substring_regex(cells.texts, _CODE))
        self.evidence.numbered_words = int(cells.counts[numbered].sum())
        self.evidence.distinct_codes = int(codes.sum())

    def _look_for_notation(self, cells: DistinctTexts) -> None:
        """Count the cells that could be durations, or numbers with a unit."""
        found = self.evidence
        if not any(_AMOUNT_START.match(shape) for shape in cells.shapes[1]):
            return
        found.suffixes = Suffixes.of(cells)
        is_duration = ~np.isnan(parse_durations(cells))
        found.durations, found.distinct_durations = (
            int(cells.counts[is_duration].sum()),
            int(is_duration.sum()),
        )
        found.clear_durations = any(d.style != "amount" for d in durations_in(cells).values())

    def _durations(self, cells: DistinctTexts) -> Mask:
        seconds = parse_durations(cells)
        readable = ~np.isnan(seconds)
        self.values = cells.per_row(seconds)
        self._note_text(("unit", SECONDS), cells, readable)
        durations = durations_in(cells)
        for style in {duration.style for duration in durations.values()}:
            shapes = [index for index, duration in durations.items() if duration.style == style]
            self._note_text(("duration", style), cells, readable & np.isin(cells.shapes[0], shapes))
        if _all_whole(seconds):
            self.evidence.number_counter = DistinctCounter.of_numbers(self.values)
        else:
            self.evidence.fractional = frozenset(DECIMAL_MARKS)
        return readable

    def _note_text(self, fact: tuple[str, str], cells: DistinctTexts, texts: Mask) -> None:
        if texts.any():
            self._note(fact, np.append(texts, False)[cells.codes])

    def _numbers(self, cells: DistinctTexts, likely_mark: Mark) -> Mask:
        found, forms = self.evidence, number_forms(cells)
        readable = np.zeros(len(cells.texts), bool)
        if not forms:
            return readable
        facts: dict[tuple[str, str], list[int]] = {}
        for form, shapes in forms.items():
            facts.setdefault(("unit", form.unit), []).extend(shapes)
            if len(form.marks) == 1 or (form.ambiguous and is_numeric(self._array)):
                facts.setdefault(("proves mark", form.marks[0]), []).extend(shapes)
            elif form.ambiguous:
                facts.setdefault(("ambiguous", form.separators), []).extend(shapes)
        for fact, shapes in facts.items():
            self._note_text(fact, cells, np.isin(cells.shapes[0], shapes))
        # The likeliest mark goes last, so that its values are the ones kept.
        for mark in sorted(
            found.proven_marks() or DECIMAL_MARKS, key=lambda mark: mark == likely_mark
        ):
            values = parse_numbers(cells, mark)
            readable |= np.isfinite(values)
            self.values = cells.per_row(np.where(np.isfinite(values), values, np.nan))
            if _all_whole(values):
                found.number_counter = DistinctCounter.of_numbers(self.values)
            else:
                found.fractional |= {mark}
        return readable

    def _dates(self, cells: DistinctTexts, marker: Mask) -> Mask:
        seconds = parse_dates(cells, self._part.options.date_format)
        valid = {order: ~np.isnan(seconds[order]) for order in ORDERS}
        date: Mask = np.any(list(valid.values()), axis=0)
        self._note_bad_cells("date", cells, ~(date | marker))
        for order in ORDERS:
            self._note_text(("not", order), cells, date & ~valid[order])
        if date.any():
            self.evidence.monthly_days = {o: days_if_monthly(seconds[o]) for o in ORDERS}
        for one, other in combinations(ORDERS, 2):
            differ = valid[one] & valid[other] & (seconds[one] != seconds[other])
            self._note_text((one, other), cells, differ)
        return date


def _all_whole(values: Floats) -> bool:
    """Whether every value but NaN is an integer; the first few usually say no."""
    return not any((np.floor(some) < some).any() for some in (values[:64], values[64:]))
