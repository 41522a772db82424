"""Settle how a whole column is read, or name the cell that makes it unreadable."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

from regx.errors import RegxError
from regx.phrases import flag, listing, shortened, yaml_list, yaml_text
from regx.table.columns.cells import MISSING_MARKERS, UNCALCULATED
from regx.table.columns.dates import ORDERS, runs_monthly
from regx.table.columns.evidence import ColumnEvidence, ColumnRules, ExampleCell
from regx.table.columns.levels import level_of
from regx.table.formats.reading_keys import ReadingKeyNeeded, set_key
from regx.table.table import Column, Kind, Mark, Spelling, Table

_MARK_NAMES = {".": "point", ",": "comma"}
_ORDER_NAMES = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


@dataclass(frozen=True)
class ColumnJudge:
    """Turns the evidence on a column into a `Column`, or into an error that quotes a cell."""

    table: Table
    name: str
    kind: Kind
    rules: ColumnRules
    evidence: ColumnEvidence
    file_marks: frozenset[Mark]  # the decimal marks that the whole file proves
    first_line: int  # of the table's data

    def judge(self) -> Column:
        evidence = self.evidence
        if cell := evidence.first.get(("error", "")):
            raise self._spreadsheet_error(cell)
        unreadable = 0 if self.kind == "text" else evidence.filled - self._count_readable()
        column = Column(
            self.name,
            self.kind,
            missing=evidence.blanks + evidence.markers + unreadable,
            zero_padded=evidence.zero_padded,
            declared_category=self.name in self.table.declared_categories,
            coerced=evidence.dropped_errors + unreadable,
        )
        if self.kind == "text":
            # Levels are counted and saved in UTC, so that one moment is one level in any zone.
            return self._text_column(replace(column, in_utc=True))
        if self.kind == "empty" or (self.rules.coerce and unreadable == evidence.filled):
            return replace(column, kind="empty")
        return self._number_column(column) if self.kind == "number" else self._date_column(column)

    def _message(self, cell: ExampleCell, fault: str) -> str:
        return f'{cell.where}, column "{self.name}": "{shortened(cell.text)}" {fault}.'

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
        """Return the flag that coerces this column too. `--set` replaces a list as a whole."""
        coerced = self.table.options.coerce
        is_plain = not coerced and yaml_text(self.name) == self.name
        return set_key("coerce", self.name if is_plain else yaml_list([*coerced, self.name]))

    def _count_readable(self) -> int:
        """Count the readable numbers or dates; under `data.coerce`, only those written alike."""
        evidence = self.evidence
        if self.kind == "date":
            in_other_order = min(evidence.tally["not", order] for order in ORDERS)
            return evidence.dates - (in_other_order if self.rules.coerce else 0)
        other_marks = evidence.proven_marks() - self._accepted_marks()
        with_other_mark = sum(evidence.tally["proves mark", mark] for mark in other_marks)
        return evidence.numbers - evidence.infinite - with_other_mark

    def _accepted_marks(self) -> set[Mark]:
        """Return the proven decimal marks; under `data.coerce`, only the stated or commonest."""
        proven = self.evidence.proven_marks()
        stated = self.table.options.decimal
        if not self.rules.coerce:
            return proven
        return proven & {stated} if stated else self.evidence.commonest_marks()

    def _bad_cell_error(self, cell: ExampleCell, more_help: str) -> RegxError:
        """Return the error for a cell that is not a number, or a date, with how common that is."""
        noun = "duration" if self.rules.notation == "duration" else self.kind
        fault = f"is not a {noun}"
        if readable := self._count_readable():
            fault += f", though {readable:,} other {'value is' if readable == 1 else 'values are'}"
        unreadable = self.evidence.filled - readable
        if unreadable > 1:
            fault += f". It is one of {unreadable:,} such cells"
            examples = [
                f'"{shortened(example.text)}" ({example.where})'
                for example in self.evidence.bad_cells.get(self.kind, [])
                if example.text != cell.text
            ]
            if examples:
                fault += f", with {listing(examples)}"
        cells, them = ("cells", "them") if unreadable > 1 else ("cell", "it")
        hint = f"correct the {cells}, or read {them} as missing with {self._coerce_flag()}."
        return self._error(cell, fault, hint + more_help)

    def _number_column(self, column: Column) -> Column:
        """Add the unit and the decimal mark, or refuse a cell that is no number."""
        evidence = self.evidence
        cell = evidence.first.get(("not", "number"))
        if cell and not self.rules.coerce:
            more_help = ""
            if evidence.words > 1 and self.rules.want == "auto":
                more_help = f" If the column holds labels, use {flag('categorical', self.name)}."
            elif cell.line == self.first_line and not evidence.infinite:
                more_help = " Delete a row of units; if this row is the header, use "
                more_help += f"{set_key('header', cell.line)}."
            raise self._bad_cell_error(cell, more_help)
        self._check_clocks()
        column = replace(column, notation=self.rules.notation)
        unit = self._unit()
        mark = self._decimal_mark()
        whole = (mark or ".") not in evidence.fractional
        counter = evidence.number_counter
        share = counter.share(evidence.numbers) if whole and counter else 0.0
        return replace(column, whole=whole, distinct_share=share, decimal=mark, unit=unit)

    def _check_clocks(self) -> None:
        """Refuse a column that mixes `59:30` with `1:02:10`."""
        styles = self.evidence.examples("duration")
        if "hours:minutes" in styles and "with seconds" in styles:
            raise self._error(
                styles["hours:minutes"],
                f"may be hours and minutes or, beside {_cited(styles['with seconds'])}, "
                "minutes and seconds",
                "write the whole column as hours:minutes:seconds.",
            )

    def _unit(self) -> str:
        """Return the unit that the cells share, or refuse a mix of units."""
        units = self.evidence.examples("unit")
        if "%" not in units:
            units.pop("", None)  # spreadsheets often show a currency on some cells only
        if len(units) > 1:
            earlier, later = sorted(units.values())[:2]
            raise self._error(
                later,
                f"is not in the same unit as {_cited(earlier)}",
                f"write the whole column in one unit, or use {flag('categorical', self.name)}.",
            )
        return next(iter(units), "")

    def _decimal_mark(self) -> Mark | None:
        """Return the column's decimal mark, or None if no cell depends on it. Raise if in doubt.

        The option decides first, then the column's cells, then the other columns and the delimiter.
        """
        proofs = self.evidence.examples("proves mark")
        doubts = self.evidence.examples("ambiguous")
        if not proofs and not doubts:
            return None
        marks = sorted(self._accepted_marks(), key=proofs.__getitem__)
        if stated := self.table.options.decimal:
            for mark in marks:
                if mark != stated:
                    fault = f"is not a number with a decimal {_MARK_NAMES[stated]}"
                    hint = f"correct the cell, or use --set 'data.decimal={mark}'."
                    raise self._error(proofs[mark], fault, hint)
            return stated
        if len(marks) == 2:
            earlier, later = marks
            fault = (
                f"needs a decimal {_MARK_NAMES[later]}, but {_cited(proofs[earlier])} "
                f"needs a decimal {_MARK_NAMES[earlier]}"
            )
            if self.rules.coerce:
                raise self._mark_needed(proofs[later], fault)
            raise self._error(proofs[later], fault, "write the whole column with one decimal mark.")
        if marks:
            return marks[0]
        file_marks = set(self.file_marks)
        if self.table.comma_separated and "," not in doubts:
            file_marks.add(".")
        if len(file_marks) != 1:
            fault = "may hold a decimal mark or a thousands separator"
            raise self._mark_needed(min(doubts.values()), fault)
        return file_marks.pop()

    def _mark_needed(self, cell: ExampleCell, fault: str) -> ReadingKeyNeeded:
        hint = "name the decimal mark with --set 'data.decimal=.' or --set 'data.decimal=,'."
        return ReadingKeyNeeded(self._message(cell, fault), hint, key="decimal")

    def _date_column(self, column: Column) -> Column:
        """Add the order of day, month and year, or refuse a cell that is no date."""
        first = self.evidence.first
        date_format = self.table.options.date_format
        cell = first.get(("not", "date"))
        # A part of nothing but numbers is never tried as dates.
        number = first.get(("unit", "")) if self.evidence.numbers else None
        if number and (cell is None or (number < cell and not date_format)):
            cell = number
        if cell and not self.rules.coerce:
            if date_format:
                more_help = f' data.date_format is "{date_format}".'
            else:
                more_help = " --set data.date_format=FORMAT reads other forms, and "
                more_help += f"{flag('categorical', self.name)} reads labels."
            error = self._bad_cell_error(cell, more_help)
            raise ReadingKeyNeeded(error.message, error.hint or "", key="date_format")
        order = self._date_order()
        # A cell that another order would refuse, or read as another day, shows this one's format.
        facts = [*(("not", other) for other in ORDERS), *combinations(ORDERS, 2)]
        example = next((first[fact] for fact in facts if fact in first), None)
        shown_format = _strptime_format(example, order) if example else None
        return replace(column, date_order=order, date_format=shown_format)

    def _date_order(self) -> str:
        """Return the order of day, month and year that the cells settle, or ask for a format."""
        first = self.evidence.first
        misfits = {order: self.evidence.tally["not", order] for order in ORDERS}
        allowed = min(misfits.values()) if self.rules.coerce else 0
        orders = [order for order in ORDERS if misfits[order] == allowed]
        if not orders:
            earlier, later = sorted((first["not", "dmy"], first["not", "mdy"]))
            raise self._error(
                later,
                f"does not have day and month in the same order as {_cited(earlier)}",
                "write the whole column in one order.",
            )
        monthly = [order for order in orders if runs_monthly(self.evidence.monthly_days.get(order))]
        if len(monthly) == 1:
            return monthly[0]
        for pair in combinations(orders, 2):
            if cell := first.get(pair):
                flags = (set_key("date_format", _strptime_format(cell, order)) for order in pair)
                fault = f"reads both {_ORDER_NAMES[pair[0]]} and {_ORDER_NAMES[pair[1]]}"
                hint = f"run again with {' or '.join(flags)}."
                raise ReadingKeyNeeded(self._message(cell, fault), hint, key="date_format")
        return orders[0]

    def _text_column(self, column: Column) -> Column:
        """Add the levels, with the rule by which cells are spelled as levels."""
        evidence = self.evidence
        spelling = self._spelling()
        mark = self._mark_of_codes() if spelling == "numbers" else None
        levels: Counter[str] = Counter()
        for text, rows in (evidence.levels or {}).items():
            level = level_of(text, spelling, mark)
            if level is not None:
                levels[level] += rows
        if spelling == "numbers":
            missing = evidence.blanks + evidence.markers
            filled = evidence.filled
            whole = (mark or ".") not in evidence.fractional
        else:
            missing = evidence.blanks
            filled = evidence.filled + evidence.markers
            whole = spelling == "verbatim" and evidence.digits_only
        share = len(levels) / filled
        if evidence.levels is None and evidence.text_counter:
            share = evidence.text_counter.share(filled)
        return replace(
            column,
            missing=missing,
            whole=whole,
            levels=None if evidence.levels is None else dict(levels),
            distinct_share=share,
            decimal=mark,
            spelling=spelling,
        )

    def _spelling(self) -> Spelling:
        evidence = self.evidence
        if self.rules.want == "text":
            return "verbatim"
        if evidence.numbers and evidence.numbers == evidence.filled:
            return "numbers"
        if evidence.levels and all(
            text in MISSING_MARKERS or text.upper() in ("TRUE", "FALSE") for text in evidence.levels
        ):
            return "booleans"
        return "words"

    def _mark_of_codes(self) -> Mark | None:
        """Return the decimal mark of numbers that are labels, if it matters and is known."""
        if not self.evidence.examples("proves mark") and not self.evidence.examples("ambiguous"):
            return None
        stated = self.table.options.decimal
        marks = self.evidence.proven_marks() or ({stated} if stated else self.file_marks)
        return next(iter(marks)) if len(marks) == 1 else None


def _cited(cell: ExampleCell) -> str:
    return f'"{cell.text}" ({cell.where})'


def _strptime_format(cell: ExampleCell, order: str) -> str:
    """Return the format that would read this all-digit date in the given order."""
    date, *time = re.split(r"(T|,? +)", cell.text, maxsplit=1)
    _, gap, _, _, last_field = re.split(r"(\D)", date)
    codes = {"d": "%d", "m": "%m", "y": "%y" if len(last_field) == 2 else "%Y"}
    date_format = gap.join(codes[letter] for letter in order)
    if not time:
        return date_format
    separator, clock = time
    seconds = ":%S" if clock.count(":") > 1 else ""
    if half := re.search(r"(?i)(?P<space> ?)[AP]M", clock):
        return f"{date_format}{separator}%I:%M{seconds}{half['space']}%p"
    return f"{date_format}{separator}%H:%M{seconds}"
