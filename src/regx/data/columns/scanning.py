"""One pass over a table that settles what each wanted column holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from regx.data.columns.durations import SECONDS
from regx.data.columns.evidence import ColumnEvidence, ColumnRules
from regx.data.columns.examining import ColumnExaminer
from regx.data.columns.totals import TotalRowDetector
from regx.data.columns.verdict import ColumnJudge, kind_of
from regx.data.names import Names
from regx.data.table import Mark, Part, Scan, Table, Want
from regx.errors import RegxError, did_you_mean
from regx.phrases import flag

Mapper = Callable[[Callable[[Part], Any], Iterable[Part]], Iterable[Any]]

# With this many different amounts, a few other cells are mistakes and not further labels.
_MANY_AMOUNTS = 10
_BAD_CELL_SHARE = 0.1


@dataclass
class _PassResult:
    """What a pass has found, in one part or in all of them."""

    part_rows: list[int]
    first_line: int
    evidence: dict[str, ColumnEvidence]
    totals: TotalRowDetector


def scan(table: Table, wanted: Mapping[str, Want], mapper: Mapper = map) -> Scan:
    """Check and type the wanted columns; `mapper` is an ordered map, on threads or a cluster."""
    known = set(table.names)
    for name in wanted:
        if name not in known:
            message = f'{table.origin.name} has no column "{name}".'
            raise RegxError(message, did_you_mean(name, table.names))
    coerced = _coerced_columns(table)
    rules = {name: _initial_rules(want, name in coerced) for name, want in wanted.items()}
    examined = _examine_table(table, rules, mapper)
    revised = {name: _revised_rules(rules[name], examined.evidence[name]) for name in rules}
    if revised != rules:
        # All columns are read again, since a total row is judged by all of them together.
        rules, examined = revised, _examine_table(table, revised, mapper)
    if table.options.detect_totals:
        examined.totals.check()
    evidence = examined.evidence
    kinds = {name: kind_of(evidence[name], rules[name]) for name in rules}
    # Counting levels would slow every number column, so the rare text column in which a whole
    # part looked like numbers is read again.
    again = {
        name: rules[name]._replace(want="code")
        for name in rules
        if kinds[name] == "text" and evidence[name].levels_skipped
    }
    if again:
        evidence |= _examine_table(table, again, mapper).evidence
    numbers = [evidence[name] for name in wanted if kinds[name] == "number"]
    marks = table.marks.union(*(column.commonest_marks() for column in numbers))
    if not marks and table.comma_separated and any(("ambiguous", ".") in e.first for e in numbers):
        marks = frozenset({"."})
    columns = {
        name: ColumnJudge(table, name, final, evidence[name], marks, examined.first_line).judge()
        for name, final in (rules | again).items()
    }
    return Scan(tuple(examined.part_rows), columns)


def _coerced_columns(table: Table) -> set[str]:
    names = Names(table.names, table.origin.name)
    return {
        names.find(given, "data.coerce")
        for entry in table.options.coerce
        # `a,b` is two columns, unless one has that very name.
        for given in ([entry] if names.matches(entry) else entry.split(","))
    }


def _initial_rules(want: Want, coerce: bool) -> ColumnRules:
    if want == "duration":
        return ColumnRules("number", coerce, "duration", SECONDS)
    return ColumnRules(want, coerce and want != "text")


def _revised_rules(rules: ColumnRules, found: ColumnEvidence) -> ColumnRules:
    """New rules if a column's words turn out to be durations or to share a unit; else the same."""
    filled = found.numbers + found.dates + found.words
    demanded = rules.want == "number" or rules.coerce

    def fits(cells: int, distinct: int) -> bool:
        if demanded:
            return 2 * cells >= filled and cells > 0
        few_bad_cells = distinct >= _MANY_AMOUNTS and filled - cells <= _BAD_CELL_SHARE * filled
        return cells == filled or few_bad_cells

    if found.clear_durations and fits(found.durations, found.distinct_durations):
        return rules._replace(notation="duration", unit=SECONDS)
    suffixes = found.suffixes
    unit, cells = suffixes.commonest_unit()
    shared = cells == suffixes.cells.total() and not suffixes.like_labels(unit)
    if cells and (shared or demanded) and fits(cells, suffixes.distinct):
        return rules._replace(notation="suffixed", unit=unit)
    return rules


def _examine_table(table: Table, wanted: Mapping[str, ColumnRules], mapper: Mapper) -> _PassResult:
    likely_mark: Mark = table.options.decimal or ("," if table.marks == {","} else ".")
    whole: _PassResult | None = None
    for part in mapper(partial(_examine_part, dict(wanted), likely_mark), table.parts()):
        if whole is None:
            whole = part
            continue
        whole.part_rows += part.part_rows
        whole.totals.add(part.totals)
        for name, found in part.evidence.items():
            whole.evidence[name].add(found)
    if whole is None or not sum(whole.part_rows):
        raise RegxError(f"{table.origin.name} has no data rows.", "check that the export finished.")
    return whole


def _examine_part(wanted: dict[str, ColumnRules], likely_mark: Mark, part: Part) -> _PassResult:
    cells = part.read(list(wanted))
    evidence, numbers = {}, {}
    for name, rules in wanted.items():
        array = cells.columns[name]
        if rules.want != "text" and pa.types.is_nested(array.type):
            raise RegxError(
                f'{part.origin.name}, column "{name}": its cells hold {array.type}, not one value.',
                f"leave it out with {flag('drop', name)}.",
            )
        examiner = ColumnExaminer(part, cells.lines, array, rules)
        examiner.examine(likely_mark)
        evidence[name] = examiner.evidence
        is_plain = examiner.is_plain and likely_mark != ","
        part.keep({(name, "plain"): examiner.values} if is_plain else {(name, "text"): array})
        if rules.want in ("auto", "number") and part.options.detect_totals:
            numbers[name] = examiner.values
    first_line = int(cells.lines[0]) if len(cells.lines) else 0
    return _PassResult(
        [len(cells.lines)], first_line, evidence, TotalRowDetector.of(part.origin, cells, numbers)
    )
