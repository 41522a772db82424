"""Gather the evidence on one column of one part."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Index, Mask, Vector
from regx.table.columns.cells import (
    MISSING_MARKERS,
    PADDING,
    SPREADSHEET_ERRORS,
    UNCALCULATED,
    DistinctTexts,
    drop_errors,
    drop_missing_values,
    is_in,
    is_numeric,
    stripped_text,
    text_bytes,
    to_floats,
    to_mask,
)
from regx.table.columns.dates import ORDERS, days_if_monthly, parse_dates
from regx.table.columns.durations import SECONDS, durations_in, parse_durations
from regx.table.columns.evidence import EXAMPLES, ColumnEvidence, ColumnRules, ExampleCell, Fact
from regx.table.columns.levels import MAX_LEVELS, DistinctCounter
from regx.table.columns.numbers import DECIMAL_MARKS, number_forms, parse_numbers, plain_numbers
from regx.table.columns.suffixes import Suffixes, strip_unit
from regx.table.table import Mark, Part

_ERRORS = SPREADSHEET_ERRORS | {UNCALCULATED}
_INFINITIES = frozenset(
    sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "infinity", "Infinity", "∞")
)
_AMOUNT_START = re.compile(r"[-+\u2212]?([.,]|PT?)?\d")
# A number such as 1.234, whose point may group thousands.
_GROUPED = re.compile(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
# Capitals and then digits, as in `C536379` or `A/5 21171`, and not in `About 12` or `12K`.
_CODE = r"^[A-Z]+([^A-Za-z].*)?\d"


class ColumnExaminer:
    """Gathers the evidence on one column of one part, and its `values` if it has numbers."""

    def __init__(self, part: Part, lines: Index, array: pa.Array, rules: ColumnRules) -> None:
        self.evidence = ColumnEvidence()
        self.values: Vector | None = None
        # Whether a cast alone gave the values.
        self.is_plain = False
        self._part = part
        self._lines = lines
        self._rules = rules
        self._written = drop_missing_values(array, part.options.missing_values)
        self._array = drop_errors(self._written) if rules.coerce else self._written

    def examine(self, likely_mark: Mark) -> None:
        """Fill in `evidence`. Where the decimal mark is in doubt, `values` take the likely one."""
        dropped_errors = self._array.null_count - self._written.null_count
        if self._rules.notation == "suffixed":
            bare = strip_unit(self._array, self._rules.unit)
            had_unit = to_mask(pc.not_equal(bare, stripped_text(self._array)))
            self._array = drop_missing_values(bare, self._part.options.missing_values)
            self._examine_cells(likely_mark)
            self._note_rows(("unit", self._rules.unit), had_unit)
        else:
            self._examine_cells(likely_mark)
        self.evidence.dropped_errors = dropped_errors

    def _examine_cells(self, likely_mark: Mark) -> None:
        """Take the quickest path that suits the cells: plain numbers, typed dates, or any text."""
        want = self._rules.want
        may_be_plain = want in ("auto", "number") and self._rules.notation != "duration"
        if may_be_plain and self._try_plain_numbers():
            return
        self.evidence = ColumnEvidence()  # That attempt may have left some.
        if want in ("auto", "date") and pa.types.is_timestamp(self._array.type):
            self._examine_timestamps()
        else:
            self._examine_texts(likely_mark)

    def _try_plain_numbers(self) -> bool:
        """Examine typed numbers, or text that one cast can read. Return False for any other."""
        evidence = self.evidence
        if is_numeric(self._array):
            values = to_floats(self._array)
            texts = None
        elif plain := plain_numbers(self._array):
            values, texts = plain
        else:
            return False
        present = np.isfinite(values)
        evidence.numbers = int(np.count_nonzero(present))
        evidence.blanks = len(values) - evidence.numbers
        if evidence.blanks and np.isinf(values).any():
            return False
        whole = _all_whole(values)
        evidence.digits_only = whole
        if texts is not None and evidence.numbers:
            if whole:
                self._check_digits(texts.filter(present))
            if evidence.leading_zero:
                return False
            if not evidence.digits_only:
                self._note_points(texts)
        self._note_rows(("unit", ""), present)

        # If the point in 1.234 groups thousands, the number is whole.
        may_be_thousands = ("ambiguous", ".") in evidence.first
        if not whole:
            evidence.fractional = frozenset({"."} if may_be_thousands else DECIMAL_MARKS)
        if whole or may_be_thousands:
            evidence.number_counter = DistinctCounter.of_numbers(values)
            evidence.distinct_numbers = len(evidence.number_counter.hashes)
        else:
            evidence.distinct_numbers = evidence.numbers
        evidence.levels_skipped = self._array.null_count < len(values)
        self.values = values
        self.is_plain = self._rules.notation == "plain"
        return True

    def _note_points(self, texts: pa.Array) -> None:
        """Record whether points in the numbers prove a decimal point, or may group thousands."""
        # The first few cells usually hold one, but under `data.coerce` they are all counted.
        if not self._rules.coerce:
            for row, text in enumerate(texts[:8].to_pylist()):
                if text and "." in text and not _GROUPED.match(text):
                    self.evidence.first["proves mark", "."] = self._example(row)
                    return
        has_point = to_mask(pc.match_substring(texts, "."))
        if has_point.any():
            grouped = to_mask(pc.match_substring_regex(texts, _GROUPED.pattern))
            self._note_rows(("proves mark", "."), has_point & ~grouped)
            self._note_rows(("ambiguous", "."), grouped)

    def _examine_timestamps(self) -> None:
        self.evidence.blanks = self._array.null_count
        self.evidence.dates = len(self._array) - self._array.null_count
        self.evidence.levels_skipped = True
        self._note_rows(("not", "number"), to_mask(self._array.is_valid()))

    def _examine_texts(self, likely_mark: Mark) -> None:
        """Examine each distinct text, and count the texts as levels if they may be categories."""
        evidence = self.evidence
        cells = DistinctTexts.of(self._array)
        filled = int(cells.counts.sum())
        evidence.blanks = len(self._array) - filled
        if self._rules.want == "text":
            evidence.words = filled
        else:
            self._classify(cells, likely_mark)
        self._check_digits(cells.texts.filter(~is_in(cells.texts, MISSING_MARKERS)))
        wants_levels = self._rules.want in ("text", "code")
        if wants_levels or evidence.words or evidence.leading_zero or not filled:
            texts = cells.texts.to_pylist()
            counts = zip(texts, cells.counts.tolist(), strict=True)
            evidence.levels = Counter(dict(counts)) if len(texts) <= MAX_LEVELS else None
            evidence.text_counter = DistinctCounter.of_texts(texts, repeats=filled > len(texts))
        else:
            evidence.levels_skipped = True

    def _check_digits(self, texts: pa.Array) -> None:
        """Note whether the texts are digits alone, and if so whether any has a leading zero."""
        texts = texts.drop_null()
        if len(texts):
            data, offsets = text_bytes(texts)
            self.evidence.digits_only = bool(ord("0") <= data.min() and data.max() <= ord("9"))
            padded = (data[offsets[:-1]] == ord("0")) & (np.diff(offsets) > 1)
            self.evidence.leading_zero = bool(self.evidence.digits_only and padded.any())

    def _classify(self, cells: DistinctTexts, likely_mark: Mark) -> None:
        """Count each distinct text as a marker, a number, a date or a word."""
        evidence = self.evidence
        want = self._rules.want
        marker = is_in(cells.texts, MISSING_MARKERS)
        if self._rules.notation == "duration":
            readable = self._read_durations(cells)
        else:
            readable = self._read_numbers(cells, likely_mark)
        number = readable | is_in(cells.texts, _INFINITIES)
        if want == "date":
            date = self._read_dates(cells, marker)
            number &= ~date
        elif want == "auto" and not (number | marker).all():
            date = self._read_dates(cells, marker) & ~number
        else:
            date = np.zeros_like(number)
        word = ~(marker | number | date)

        evidence.markers = cells.rows_with(marker)
        evidence.numbers = cells.rows_with(number)
        evidence.dates = cells.rows_with(date)
        evidence.words = cells.rows_with(word)
        evidence.infinite = cells.rows_with(number & ~readable)
        evidence.distinct_numbers = int(number.sum())
        evidence.distinct_words = int(word.sum())
        self._note_bad_cells("number", cells, ~(marker | readable))
        self._note_texts(("error", ""), cells, is_in(cells.texts, _ERRORS))
        if evidence.words:
            numbered = word & to_mask(pc.match_substring_regex(cells.texts, r"\d"))
            codes = word & to_mask(pc.match_substring_regex(cells.texts, _CODE))
            evidence.numbered_words = cells.rows_with(numbered)
            evidence.distinct_codes = int(codes.sum())
            if want in ("auto", "number") and self._rules.notation == "plain":
                self._look_for_notation(cells)

    def _look_for_notation(self, cells: DistinctTexts) -> None:
        """Count the cells that could be durations, or numbers with a unit."""
        if not any(_AMOUNT_START.match(shape) for shape in cells.shapes):
            return
        evidence = self.evidence
        evidence.suffixes = Suffixes.of(cells)
        is_duration = ~np.isnan(parse_durations(cells))
        evidence.durations = cells.rows_with(is_duration)
        evidence.distinct_durations = int(is_duration.sum())
        styles = {duration.style for duration in durations_in(cells).values()}
        evidence.clear_durations = bool(styles - {"amount"})

    def _read_durations(self, cells: DistinctTexts) -> Mask:
        """Note the styles of the texts that are durations, and return which those are."""
        seconds = parse_durations(cells)
        readable = ~np.isnan(seconds)
        self._note_texts(("unit", SECONDS), cells, readable)
        shapes_by_style = defaultdict(list)
        for index, duration in durations_in(cells).items():
            shapes_by_style[duration.style].append(index)
        for style, shapes in shapes_by_style.items():
            self._note_texts(("duration", style), cells, readable & cells.shaped(shapes))
        self._set_values(cells, seconds, DECIMAL_MARKS)
        return readable

    def _read_numbers(self, cells: DistinctTexts, likely_mark: Mark) -> Mask:
        """Note the units and marks of the texts that are numbers, and return which those are."""
        readable = np.zeros(len(cells.texts), bool)
        forms = number_forms(cells)
        if not forms:
            return readable
        shapes_by_fact: dict[Fact, list[int]] = defaultdict(list)
        for form, shapes in forms.items():
            shapes_by_fact["unit", form.unit] += shapes
            if len(form.marks) == 1 or (form.ambiguous and is_numeric(self._array)):
                shapes_by_fact["proves mark", form.marks[0]] += shapes
            elif form.ambiguous:
                shapes_by_fact["ambiguous", form.separators] += shapes
        for fact, shapes in shapes_by_fact.items():
            self._note_texts(fact, cells, cells.shaped(shapes))
        marks = self.evidence.proven_marks() or set(DECIMAL_MARKS)
        # The likeliest mark goes last, so that its values are the ones kept.
        for mark in sorted(marks, key=lambda mark: mark == likely_mark):
            values = parse_numbers(cells, mark)
            finite = np.isfinite(values)
            readable |= finite
            self._set_values(cells, np.where(finite, values, np.nan), [mark])
        return readable

    def _set_values(self, cells: DistinctTexts, values: Vector, marks: Sequence[Mark]) -> None:
        """Keep the texts' values under these decimal marks, and note whether they are whole."""
        self.values = cells.per_row(values)
        if _all_whole(values):
            self.evidence.number_counter = DistinctCounter.of_numbers(self.values)
        else:
            self.evidence.fractional |= frozenset(marks)

    def _read_dates(self, cells: DistinctTexts, marker: Mask) -> Mask:
        """Note which orders suit the texts that are dates, and return which texts those are."""
        seconds = parse_dates(cells, self._part.options.date_format)
        valid = {order: ~np.isnan(seconds[order]) for order in ORDERS}
        date: Mask = np.any(list(valid.values()), axis=0)
        self._note_bad_cells("date", cells, ~(date | marker))
        if not date.any():
            return date
        for order in ORDERS:
            self._note_texts(("not", order), cells, date & ~valid[order])
            self.evidence.monthly_days[order] = days_if_monthly(seconds[order])
        for first, second in combinations(ORDERS, 2):
            differ = valid[first] & valid[second] & (seconds[first] != seconds[second])
            self._note_texts((first, second), cells, differ)
        return date

    def _note_rows(self, fact: Fact, rows: Mask) -> None:
        """Record how many rows show a fact, and the first of them."""
        if rows.any():
            self.evidence.first[fact] = self._example(int(rows.argmax()))
            self.evidence.tally[fact] = int(np.count_nonzero(rows))

    def _note_texts(self, fact: Fact, cells: DistinctTexts, texts: Mask) -> None:
        """Record a fact about the rows that hold the marked texts."""
        if texts.any():
            self._note_rows(fact, np.append(texts, False)[cells.codes])

    def _note_bad_cells(self, sort: str, cells: DistinctTexts, texts: Mask) -> None:
        """Keep the first few marked texts as examples of cells that are not a number, or a date."""
        codes = np.flatnonzero(texts)[:EXAMPLES]
        examples = [self._example(int((cells.codes == code).argmax())) for code in codes]
        if examples:
            self.evidence.bad_cells[sort] = examples
            self.evidence.first["not", sort] = examples[0]

    def _example(self, row: int) -> ExampleCell:
        line = int(self._lines[row])
        cell = self._written[row]
        if pa.types.is_timestamp(cell.type):
            # Python has no date past the year 9999, and a file may.
            cell = stripped_text(self._written[row : row + 1])[0]
        return ExampleCell(line, self._part.origin.at(line), str(cell).strip(PADDING))


def _all_whole(values: Vector) -> bool:
    """Whether every value but NaN is an integer. The first few are tried first, for speed."""
    return not any((np.floor(run) < run).any() for run in (values[:64], values[64:]))
