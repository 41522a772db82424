"""One pass over a table that settles what each wanted column holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from regx.data.columns.durations import SECONDS
from regx.data.columns.evidence import Evidence
from regx.data.columns.examining import Examiner
from regx.data.columns.notation import Rules, with_notation
from regx.data.columns.totals import Totals
from regx.data.columns.verdict import Case, kind_of
from regx.data.names import Names
from regx.data.table import Mark, Part, Scan, Table, Want
from regx.errors import RegxError, did_you_mean
from regx.phrases import flag

Mapper = Callable[[Callable[[Part], Any], Iterable[Part]], Iterable[Any]]


@dataclass
class _Survey:
    part_rows: list[int]
    first_line: int
    evidence: dict[str, Evidence]
    totals: Totals


def scan(table: Table, wanted: Mapping[str, Want], mapper: Mapper = map) -> Scan:
    """Check and type the wanted columns; `mapper` is an ordered map, on threads or a cluster."""
    known = set(table.names)
    for name in wanted:
        if name not in known:
            message = f'{table.origin.name} has no column "{name}".'
            raise RegxError(message, did_you_mean(name, table.names))
    coerced = _coerced_columns(table)
    rules = {name: _first_rules(want, name in coerced) for name, want in wanted.items()}
    survey = _survey(table, rules, mapper)
    revised = {name: with_notation(rules[name], survey.evidence[name]) for name in rules}
    if revised != rules:
        # All columns are read again, since a total row is judged by all of them together.
        rules, survey = revised, _survey(table, revised, mapper)
    if table.options.detect_totals:
        survey.totals.check()
    evidence = survey.evidence
    kinds = {name: kind_of(evidence[name], rules[name]) for name in rules}
    # Counting levels would slow every number column, so the rare text column in which a whole
    # part looked like numbers is read again.
    again = {
        name: rules[name]._replace(want="code")
        for name in rules
        if kinds[name] == "text" and evidence[name].levels_skipped
    }
    if again:
        evidence |= _survey(table, again, mapper).evidence
    numbers = [evidence[name] for name in wanted if kinds[name] == "number"]
    marks = table.marks.union(*(found.proven_marks() for found in numbers))
    if not marks and table.comma_separated and any(("doubt", ".") in e.first for e in numbers):
        marks = frozenset({"."})
    columns = {
        name: Case(table, name, final, evidence[name], marks, survey.first_line).judge()
        for name, final in (rules | again).items()
    }
    return Scan(tuple(survey.part_rows), columns)


def _coerced_columns(table: Table) -> set[str]:
    names = Names(table.names, table.origin.name)
    return {
        names.find(given, "data.coerce")
        for entry in table.options.coerce
        # `a,b` is two columns, unless one has that very name.
        for given in ([entry] if names.matches(entry) else entry.split(","))
    }


def _first_rules(want: Want, coerce: bool) -> Rules:
    if want == "duration":
        return Rules("number", coerce, "duration", SECONDS)
    return Rules(want, coerce and want != "text")


def _survey(table: Table, wanted: Mapping[str, Rules], mapper: Mapper) -> _Survey:
    likely_mark: Mark = table.options.decimal or ("," if table.marks == {","} else ".")
    whole: _Survey | None = None
    for part in mapper(partial(_survey_part, dict(wanted), likely_mark), table.parts()):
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


def _survey_part(wanted: dict[str, Rules], likely_mark: Mark, part: Part) -> _Survey:
    cells = part.read(list(wanted))
    evidence, numbers = {}, {}
    for name, rules in wanted.items():
        array = cells.columns[name]
        if rules.want != "text" and pa.types.is_nested(array.type):
            raise RegxError(
                f'{part.origin.name}, column "{name}": its cells hold {array.type}, not one value.',
                f"leave it out with {flag('drop', name)}.",
            )
        examiner = Examiner(part, cells.lines, array, rules)
        examiner.examine(likely_mark)
        evidence[name] = examiner.evidence
        if rules.want in ("auto", "number") and part.options.detect_totals:
            numbers[name] = examiner.values
    first_line = int(cells.lines[0]) if len(cells.lines) else 0
    return _Survey([len(cells.lines)], first_line, evidence, Totals.of(part.origin, cells, numbers))
