"""One pass over a table that settles what each wanted column holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regx.errors import RegxError
from regx.phrases import flag
from regx.table.columns.evidence import ColumnEvidence, ColumnRules
from regx.table.columns.examining import ColumnExaminer
from regx.table.columns.kinds import kind_of, with_notation
from regx.table.columns.totals import TotalRowDetector
from regx.table.columns.verdict import ColumnJudge
from regx.table.names import Names
from regx.table.table import AS_WRITTEN, CAST, Form, Mark, Part, Scan, Table, Want

Mapper = Callable[[Callable[[Part], Any], Iterable[Part]], Iterable[Any]]


@dataclass
class _Examined:
    """What the cells show, in one part or in all of them."""

    part_rows: list[int]
    first_line: int
    evidence: dict[str, ColumnEvidence]
    totals: TotalRowDetector

    def add(self, later: "_Examined") -> None:
        self.part_rows += later.part_rows
        self.totals.add(later.totals)
        for name, evidence in later.evidence.items():
            self.evidence[name].add(evidence)


def scan(table: Table, wanted: Mapping[str, Want], mapper: Mapper = map) -> Scan:
    """Check and type the wanted columns; `mapper` is an ordered map, on threads or a cluster."""
    coerced = coerced_columns(table)
    rules = {name: _initial_rules(want, coerce=name in coerced) for name, want in wanted.items()}
    examined = _examine_table(table, rules, mapper)
    revised = {name: with_notation(rules[name], examined.evidence[name]) for name in rules}
    if revised != rules:
        # All columns are read again, since a total row is judged by all of them together.
        rules = revised
        examined = _examine_table(table, rules, mapper)
    if table.options.detect_totals:
        examined.totals.check()
    evidence = examined.evidence
    kinds = {name: kind_of(evidence[name], rules[name]) for name in rules}
    # Counting levels would slow every number column, so the rare text column in which a whole
    # part looked like numbers is read again.
    recounted = {
        name: rules[name]._replace(want="code")
        for name in rules
        if kinds[name] == "text" and evidence[name].levels_skipped
    }
    if recounted:
        evidence |= _examine_table(table, recounted, mapper).evidence
    marks = _file_marks(table, [evidence[name] for name in wanted if kinds[name] == "number"])
    rules |= recounted
    first_line = examined.first_line
    columns = {
        name: ColumnJudge(table, name, kind, rules[name], evidence[name], marks, first_line).judge()
        for name, kind in kinds.items()
    }
    return Scan(tuple(examined.part_rows), columns)


def coerced_columns(table: Table) -> set[str]:
    """Return the columns that `data.coerce` names."""
    return set(Names(table.names, table.origin.name).find_all(table.options.coerce, "data.coerce"))


def _initial_rules(want: Want, *, coerce: bool) -> ColumnRules:
    if want == "duration":
        return ColumnRules("number", coerce, "duration")
    return ColumnRules(want, coerce and want != "text")


def _file_marks(table: Table, number_columns: list[ColumnEvidence]) -> frozenset[Mark]:
    """Return the decimal marks that the number columns prove, for any column that proves none."""
    marks = table.marks.union(*(evidence.commonest_marks() for evidence in number_columns))
    has_doubtful_point = any(("ambiguous", ".") in evidence.first for evidence in number_columns)
    if not marks and table.comma_separated and has_doubtful_point:
        return frozenset({"."})
    return marks


def _examine_table(table: Table, rules: Mapping[str, ColumnRules], mapper: Mapper) -> _Examined:
    """Examine every part, and add up what they show."""
    likely_mark: Mark = table.options.decimal or ("," if table.marks == {","} else ".")
    total: _Examined | None = None
    for examined in mapper(partial(_examine_part, dict(rules), likely_mark), table.parts()):
        if total is None:
            total = examined
        else:
            total.add(examined)
    if total is None or not sum(total.part_rows):
        raise table.origin.no_rows_error()
    return total


def _examine_part(wanted: dict[str, ColumnRules], likely_mark: Mark, part: Part) -> _Examined:
    cells = part.read(list(wanted))
    evidence = {}
    numbers = {}
    no_numbers = np.full(len(cells.lines), np.nan)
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
        if examiner.is_plain and likely_mark != ",":
            part.keep(Form(name, CAST), examiner.values)
        else:
            part.keep(Form(name, AS_WRITTEN), array)
        if rules.want in ("auto", "number") and part.options.detect_totals:
            numbers[name] = no_numbers if examiner.values is None else examiner.values
    first_line = int(cells.lines[0]) if len(cells.lines) else 0
    totals = TotalRowDetector.of(part.origin, cells, numbers)
    return _Examined([len(cells.lines)], first_line, evidence, totals)
