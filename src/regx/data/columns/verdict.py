"""Judge the evidence on a whole column: its kind, or the cell that makes it unreadable."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

from regx.data.columns.cells import MISSING_MARKERS, UNCALCULATED
from regx.data.columns.dates import ORDERS, runs_monthly
from regx.data.columns.evidence import ColumnEvidence, ColumnRules, ExampleCell
from regx.data.columns.levels import level_of
from regx.data.formats.reading_keys import ReadingKeyNeeded, add_to_key, set_key
from regx.data.table import Column, Kind, Mark, Spelling, Table
from regx.errors import RegxError
from regx.phrases import flag, listing

_MARK_NAMES = {".": "point", ",": "comma"}
_NAME_THE_MARK = "name the decimal mark with --set 'data.decimal=.' or --set 'data.decimal=,'."
_ORDER_NAMES = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
# A scale such as 0, 1, 2, 3+ has at most this many numbers, so little is lost by their being
# levels. Its other steps have this many rows each, on average. Beside a plain word, all steps
# need more.
_MAX_STEPS = 20
_ROWS_PER_STEP = 3
_ROWS_PER_WORD = 10
# Codes are no slips if there are this many different ones, and they are this share of the values.
_MIN_CODES = 5
_CODE_SHARE = 0.1


def kind_of(found: ColumnEvidence, rules: ColumnRules) -> Kind:
    """Decide whether a column holds numbers, dates, text or nothing.

    Words make a column text if its numbers are labels like them, or if they outnumber its numbers
    and those are not varied.
    """
    filled = found.numbers + found.dates + found.words
    if rules.want in ("text", "code"):
        return "text" if filled or found.markers else "empty"
    if not filled:
        return "empty"
    if rules.want == "date":
        return "date"
    if rules.want == "number" or rules.notation != "plain":
        return "number"
    if found.leading_zero and found.digits_only:
        return "text"
    if rules.coerce and (found.numbers or found.dates):
        return "date" if found.dates > found.numbers else "number"
    if 2 * found.dates >= filled:
        return "date"
    if _numbers_are_labels(found):
        return "text"
    varied = found.distinct_numbers >= max(5, 2 * found.distinct_words)
    return "number" if 2 * found.numbers >= filled or varied else "text"


def _numbers_are_labels(evidence: ColumnEvidence) -> bool:
    """Whether bare numbers stand beside words that are too regular to be slips.

    Such words recur as the steps of a short scale, or are many different codes.
    """
    has_unit = any(fact == "unit" and unit for fact, unit in evidence.first)
    if has_unit or not evidence.words:
        return False
    rows_per_word = evidence.words / evidence.distinct_words
    if evidence.numbered_words == evidence.words:
        recur = rows_per_word >= _ROWS_PER_STEP
    else:
        rows_per_number = evidence.numbers / max(evidence.distinct_numbers, 1)
        recur = min(rows_per_word, rows_per_number) >= _ROWS_PER_WORD
    if evidence.distinct_numbers <= _MAX_STEPS and recur:
        return True
    values = evidence.distinct_numbers + evidence.distinct_words
    are_codes = evidence.distinct_codes >= max(_MIN_CODES, _CODE_SHARE * values)
    return are_codes and not evidence.fractional


@dataclass(frozen=True)
class ColumnJudge:
    """Turns the evidence on a column into a `Column`, or into an error that quotes a cell."""

    table: Table
    name: str
    rules: ColumnRules
    found: ColumnEvidence
    file_marks: frozenset[Mark]  # the decimal marks that the whole file proves
    first_line: int

    def judge(self) -> Column:
        found, kind = self.found, kind_of(self.found, self.rules)
        if cell := found.first.get(("error", "")):
            raise self._spreadsheet_error(cell)
        padded = found.leading_zero and found.digits_only
        column = Column(
            self.name,
            kind,
            found.blanks + found.markers,
            zero_padded=padded,
            declared_category=self.name in self.table.declared_categories,
            coerced=found.dropped_errors,
        )
        if self.rules.coerce and kind in ("number", "date") and not self._count_readable(kind):
            return replace(self._coerced(column, kind), kind="empty")
        if kind == "number":
            return self._number(column)
        if kind == "date":
            return self._date(column)
        return self._text(column) if kind == "text" else column

    def _message(self, cell: ExampleCell, fault: str) -> str:
        return f'{cell.where}, column "{self.name}": "{_shortened(cell)}" {fault}.'

    def _error(self, cell: ExampleCell, fault: str, hint: str) -> RegxError:
        return RegxError(self._message(cell, fault), hint)

    def _spreadsheet_error(self, cell: ExampleCell) -> RegxError:
        if cell.text == UNCALCULATED:
            return RegxError(
                f'{cell.where}, column "{self.name}": the formula was saved without its value.',
                "open the workbook in a spreadsheet program, recalculate it and save it again.",
            )
        hint = f"correct the cell, or read such cells as missing with {self._coerce_flag()}."
        return self._error(cell, "is a spreadsheet error, not a value", hint)

    def _coerce_flag(self) -> str:
        return add_to_key("coerce", self.table.options.coerce, self.name)

    def _categorical_flag(self) -> str:
        return flag("categorical", self.name)

    def _count_readable(self, sort: str) -> int:
        """How many cells are of this sort. Under `data.coerce` they must be written alike too."""
        evidence = self.found
        if sort == "date":
            in_other_order = min(evidence.tally["not", order] for order in ORDERS)
            return evidence.dates - (in_other_order if self.rules.coerce else 0)
        other_marks = evidence.proven_marks() - self._marks_that_count()
        with_other_mark = sum(evidence.tally["proves mark", mark] for mark in other_marks)
        return evidence.numbers - evidence.infinite - with_other_mark

    def _marks_that_count(self) -> set[Mark]:
        """The marks that the cells prove, less one whose cells `data.coerce` makes missing."""
        proven, given = self.found.proven_marks(), self.table.options.decimal
        if not self.rules.coerce:
            return proven
        return proven & {given} if given else self.found.commonest_marks()

    def _count_unreadable(self, sort: str) -> int:
        """How many filled cells are not of this sort."""
        found = self.found
        return found.numbers + found.dates + found.words - self._count_readable(sort)

    def _coerced(self, column: Column, sort: str) -> Column:
        cells = self._count_unreadable(sort)
        return replace(column, missing=column.missing + cells, coerced=column.coerced + cells)

    def _bad_cell_error(self, cell: ExampleCell, sort: str, more_help: str) -> RegxError:
        noun = "duration" if self.rules.notation == "duration" else sort
        fault, bad_cells = f"is not a {noun}", self._count_unreadable(sort)
        if others := self._count_readable(sort):
            fault += f", though {others:,} other {'value is' if others == 1 else 'values are'}"
        if bad_cells > 1:
            fault += f". It is one of {bad_cells:,} such cells"
            later = [
                other for other in self.found.bad_cells.get(sort, []) if other.text != cell.text
            ]
            if examples := [f'"{_shortened(other)}" ({other.where})' for other in later]:
                fault += f", with {listing(examples)}"
        cells, them = ("cells", "them") if bad_cells > 1 else ("cell", "it")
        hint = f"correct the {cells}, or read {them} as missing with {self._coerce_flag()}."
        return self._error(cell, fault, hint + more_help)

    def _number(self, column: Column) -> Column:
        found = self.found
        cell = found.first.get(("not", "number"))
        if cell and not self.rules.coerce:
            more_help = ""
            if found.words > 1 and self.rules.want == "auto":
                more_help = f" If the column holds labels, use {self._categorical_flag()}."
            elif cell.line == self.first_line and not found.infinite:
                more_help = " Delete a row of units; if this row is the header, use "
                more_help += f"{set_key('header', cell.line)}."
            raise self._bad_cell_error(cell, "number", more_help)
        self._check_clocks()
        column = replace(self._coerced(column, "number"), notation=self.rules.notation)
        unit, mark = self._unit(), self._decimal_mark()
        whole = (mark or ".") not in found.fractional
        counter = found.number_counter
        share = counter.share(found.numbers) if whole and counter else 0.0
        return replace(column, whole=whole, distinct_share=share, decimal=mark, unit=unit)

    def _check_clocks(self) -> None:
        first = self.found.first
        short, long = (first.get(("duration", s)) for s in ("hours:minutes", "with seconds"))
        if short and long:
            raise self._error(
                short,
                f'may be hours and minutes or, beside "{long.text}" ({long.where}), minutes and '
                "seconds",
                "write the whole column as hours:minutes:seconds.",
            )

    def _unit(self) -> str:
        units = {unit: cell for (fact, unit), cell in self.found.first.items() if fact == "unit"}
        if "%" not in units:
            units.pop("", None)  # spreadsheets often show a currency on some cells only
        if len(units) > 1:
            one, other, *_ = sorted(units.values())
            raise self._error(
                other,
                f'is not in the same unit as "{one.text}" ({one.where})',
                f"write the whole column in one unit, or use {self._categorical_flag()}.",
            )

        return next(iter(units), "")

    def _decimal_mark(self) -> Mark | None:
        """The mark that the option, the column, the other columns or the delimiter settles."""
        first, given = self.found.first, self.table.options.decimal
        proofs = sorted((first["proves mark", mark], mark) for mark in self._marks_that_count())
        doubts = sorted(cell for (fact, _), cell in first.items() if fact == "ambiguous")
        if not self.found.proven_marks() and not doubts:
            return None
        if given:
            for cell, mark in proofs:
                if mark != given:
                    fault = f"is not a number with a decimal {_MARK_NAMES[given]}"
                    hint = f"correct the cell, or use --set 'data.decimal={mark}'."
                    raise self._error(cell, fault, hint)
            return given
        if len(proofs) == 2:
            (one, mark), (other, other_mark) = proofs
            fault = (
                f'needs a decimal {_MARK_NAMES[other_mark]}, but "{one.text}" ({one.where}) '
                f"needs a decimal {_MARK_NAMES[mark]}"
            )
            if self.rules.coerce:
                raise ReadingKeyNeeded(self._message(other, fault), _NAME_THE_MARK, key="decimal")
            raise self._error(other, fault, "write the whole column with one decimal mark.")
        if proofs:
            return proofs[0][1]
        point_expected = self.table.comma_separated and ("ambiguous", ",") not in first
        marks = self.file_marks | ({"."} if point_expected else set())
        if len(marks) != 1:
            raise ReadingKeyNeeded(
                self._message(doubts[0], "may hold a decimal mark or a thousands separator"),
                _NAME_THE_MARK,
                key="decimal",
            )
        return "." if "." in marks else ","

    def _date(self, column: Column) -> Column:
        first = self.found.first
        given = self.table.options.date_format
        cell = first.get(("not", "date"))
        # A part of nothing but numbers is never tried as dates.
        if self.found.numbers and (number := first.get(("unit", ""))):
            cell = (cell or number) if given else min(cell or number, number)
        if cell and not self.rules.coerce:
            more_help = (
                f' data.date_format is "{given}".'
                if given
                else " --set data.date_format=FORMAT reads other forms, and "
                f"{self._categorical_flag()} reads labels."
            )
            raise self._bad_cell_error(cell, "date", more_help)
        return replace(self._coerced(column, "date"), date_order=self._date_order())

    def _date_order(self) -> str:
        first = self.found.first
        misfits = {order: self.found.tally["not", order] for order in ORDERS}
        allowed = min(misfits.values()) if self.rules.coerce else 0
        orders = [order for order in ORDERS if misfits[order] == allowed]
        if not orders:
            one, other = sorted((first["not", "dmy"], first["not", "mdy"]))
            raise self._error(
                other,
                f'does not have day and month in the same order as "{one.text}" ({one.where})',
                "write the whole column in one order.",
            )
        monthly = [order for order in orders if runs_monthly(self.found.monthly_days.get(order))]
        if len(monthly) == 1:
            return monthly[0]
        for pair in combinations(orders, 2):
            if cell := first.get(pair):
                flags = (set_key("date_format", _strptime_format(cell, order)) for order in pair)
                raise self._error(
                    cell,
                    f"reads both {_ORDER_NAMES[pair[0]]} and {_ORDER_NAMES[pair[1]]}",
                    f"run again with {' or '.join(flags)}.",
                )
        return orders[0]

    def _text(self, column: Column) -> Column:
        found, mark = self.found, None
        spelling: Spelling = "words"
        if self.rules.want == "text":
            spelling = "verbatim"
        elif found.numbers and not found.words and not found.dates:
            spelling = "numbers"
            given = self.table.options.decimal
            marks = found.proven_marks() or ({given} if given else self.file_marks)
            if any(fact in ("proves mark", "ambiguous") for fact, _ in found.first):
                mark = next(iter(marks)) if len(marks) == 1 else None
        elif found.levels and all(
            text in MISSING_MARKERS or text.upper() in ("TRUE", "FALSE") for text in found.levels
        ):
            spelling = "booleans"
        missing = found.blanks + (found.markers if spelling == "numbers" else 0)
        filled = found.blanks + found.markers + found.numbers + found.dates + found.words - missing
        levels: Counter[str] = Counter()
        for text, count in (found.levels or {}).items():
            if (level := level_of(text, spelling, mark)) is not None:
                levels[level] += count
        share = len(levels) / filled
        if found.levels is None and found.text_counter:
            share = found.text_counter.share(filled)
        whole = spelling == "numbers" and (mark or ".") not in found.fractional
        return replace(
            column,
            missing=missing,
            whole=whole or (found.digits_only and spelling == "verbatim"),
            levels=None if found.levels is None else dict(levels),
            distinct_share=share,
            decimal=mark,
            spelling=spelling,
        )


def _shortened(cell: ExampleCell) -> str:
    return cell.text if len(cell.text) <= 60 else f"{cell.text[:57]}..."


def _strptime_format(cell: ExampleCell, order: str) -> str:
    """The format that would read this all-digit date in the given order."""
    date, *clock = re.split(r"(T|,? +)", cell.text, maxsplit=1)
    _, gap, _, _, last = re.split(r"(\D)", date)
    fields = gap.join(f"%{letter}" for letter in order).replace("y", "Yy"[len(last) == 2])
    if clock:
        half = re.search(r"(?i)( ?)[AP]M", clock[1])
        fields += clock[0] + ("%I:%M" if half else "%H:%M") + ":%S" * (clock[1].count(":") > 1)
        fields += f"{half[1]}%p" if half else ""
    return fields
