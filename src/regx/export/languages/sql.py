"""A formula as one SELECT, for SQLite, DuckDB or PostgreSQL."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from regx.errors import RegxError, did_you_mean
from regx.export import expressions as e
from regx.export.formula import Formula
from regx.export.languages.translator import Identifiers, Translator, introduction, number_text
from regx.phrases import printable

# SQLite has no arrays, so a list is a text of JSON, with each number in a field of this width.
FIELD = 26
# An array is written on at most this many lines, with at least so many numbers on each.
MOST_LINES = 200
FEWEST_ON_A_LINE = 4
# A longer CASE is written with a line for each branch.
LONGEST_LINE = 90
# Stands for a line break in a quoted name until the lines round it are indented.
_BREAK_IN_A_NAME = "\0"
_ISO_DATE = "'^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}'"
_NUMBER = "'^ *[-+]?([0-9]+[.]?|[.][0-9])[0-9]*([eE][-+]?[0-9]+)? *$'"
_SOURCE = "source.*\nFROM {} AS source"
_TEXT = "CAST({0} AS TEXT)"
_SHARED = {
    "and": "({0} AND {1})",
    "or": "({0} OR {1})",
    "is_gap": "{0} IS NULL",
    "filled": "COALESCE({0}, {1})",
    "min": "LEAST({all})",
    "max": "GREATEST({all})",
    "greatest": "GREATEST({all})",
    "tidy": "RTRIM(REPLACE(REPLACE({0}, '  ', ' '), '  ', ' '), '.')",
    **{name: f"{name.upper()}({{0}})" for name in ("abs", "floor", "exp", "ln", "lower")},
}


@dataclass(frozen=True)
class Dialect:
    name: str
    templates: Mapping[str, str]
    # The function that gives the character with a number, and the form of a list of numbers.
    character: str
    array: Callable[[list[str]], str]
    # Ends a subquery, so that the engine does not copy its expressions into each use of them.
    fence: str
    most_columns: int
    # Follows a number that has no exponent, so that it is taken for a floating-point one.
    whole_suffix: str = ".0"
    decimal_suffix: str = ""
    # Ends the query: the columns of a table, with its rows in their order.
    source: str = _SOURCE


def _on_lines(numbers: list[str]) -> list[str]:
    step = max(len(numbers) // MOST_LINES + 1, FEWEST_ON_A_LINE)
    return [",".join(numbers[k : k + step]) for k in range(0, len(numbers), step)]


def _list(numbers: list[str]) -> str:
    return "[" + ",\n".join(_on_lines([f" {number}" for number in numbers])) + "]"


def _json_array(numbers: list[str]) -> str:
    lines = _on_lines([number.rjust(FIELD - 1) for number in numbers])
    return "'[" + ",' ||\n'".join(lines) + "]'"


DIALECTS = {
    "sqlite": Dialect(
        "SQLite",
        {
            "min": "MIN({all})",
            "max": "MAX({all})",
            "greatest": "MAX({all})",
            "text": "COALESCE(TRIM({0}, CHAR(32, 9, 10, 13, 160)), '')",
            # A cast of any text gives a number, but only a number's own text is equal to it.
            "number": "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
            "seconds": "CASE WHEN DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) "
            "THEN 1.0 * STRFTIME('%s', "
            "SUBSTR({0}, 1, 16)) + CASE SUBSTR({0}, 17, 1) WHEN ':' THEN "
            "CAST(SUBSTR({0}, 18) AS REAL) ELSE 0.0 END END",
            # Outside a trigger, SQLite raises no error of one's own. This one quotes the message.
            "refuse": "JSON_EXTRACT('[]', {0} || {1})",
            "element": f"CAST(SUBSTR({{0}}, {FIELD} * ({{1}}) + 2, {FIELD - 1}) AS REAL)",
            "member": "{0} IN (SELECT value FROM JSON_EACH({1}))",
        },
        character="CHAR",
        array=_json_array,
        fence="LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    "duckdb": Dialect(
        "DuckDB",
        {
            "text": f"COALESCE(TRIM({_TEXT}, E' \\t\\n\\r' || CHR(160)), '')",
            "number": "CASE WHEN ISFINITE(TRY_CAST({0} AS DOUBLE)) "
            "THEN TRY_CAST({0} AS DOUBLE) END",
            "seconds": f"CASE WHEN REGEXP_MATCHES({_TEXT}, {_ISO_DATE}) THEN EPOCH(TRY_CAST("
            f"REGEXP_EXTRACT({_TEXT}, '^[-0-9]+([ T][0-9:.]+)?') AS TIMESTAMP)) END",
            "refuse": "ERROR({0} || {1})",
            "element": "{0}[CAST({1} AS INTEGER) + 1]",
            "member": "LIST_CONTAINS({1}, {0})",
        },
        character="CHR",
        array=_list,
        fence="",
        most_columns=20_000,
        whole_suffix="e0",
        decimal_suffix="e0",
        source="source.* EXCLUDE (regx_row)\n"
        "FROM (SELECT *, ROW_NUMBER() OVER () AS regx_row FROM {}) AS source ORDER BY regx_row",
    ),
    "postgres": Dialect(
        "PostgreSQL",
        {
            "text": f"COALESCE(BTRIM({_TEXT}, E' \\t\\n\\r\\u00a0'), '')",
            "number": f"CASE WHEN {_TEXT} ~ {_NUMBER} THEN CAST({_TEXT} AS FLOAT8) END",
            "seconds": f"CASE WHEN {_TEXT} ~ {_ISO_DATE} THEN "
            f"DATE_PART('epoch', CAST({_TEXT} AS TIMESTAMP)) END",
            # The cast fails, with an error that quotes the message.
            "refuse": "CAST({0} || {1} AS FLOAT8)",
            "element": "{0}[CAST({1} AS INTEGER) + 1]",
            "member": "{0} = ANY({1})",
        },
        character="CHR",
        array=lambda numbers: f"CAST(ARRAY{_list(numbers)} AS FLOAT8[])",
        fence="OFFSET 0",
        most_columns=1600,
    ),
}


def sql_text(formula: Formula, dialect_name: str, table: str) -> str:
    """Return a SELECT of the formula's outputs, and then the table's own columns."""
    if dialect_name not in DIALECTS:
        hint = did_you_mean(dialect_name, DIALECTS) or f"choose from {', '.join(DIALECTS)}."
        raise RegxError(f'"{dialect_name}" is not a dialect of SQL that regx writes.', hint)
    if not all(table.split(".")):
        raise RegxError(f'"{table}" cannot name a table.', "give TABLE or SCHEMA.TABLE.")
    if clash := {name.lower() for name in formula.inputs} & set(formula.outputs):
        raise RegxError(
            f'the model reads a column named "{clash.pop()}", which is the name of its result.',
            "rename that column, and train again.",
        )
    dialect = DIALECTS[dialect_name]
    scores = {name: _scalar_query(dialect, score) for name, score in formula.scores.items()}
    query = _select(scores, dialect.source.format(".".join(map(_quoted, table.split(".")))))
    if formula.derived:
        outer = _Sql(
            dialect, {node: f"source.{_quoted(name)}" for name, node in formula.scores.items()}
        )
        derived = {name: outer.write(node) for name, node in formula.derived.items()}
        query = _select(derived, _SOURCE.format(f"(\n{query}\n{dialect.fence})"))
    lines = [f"For {dialect.name}.", *introduction(formula)]
    return (
        "".join(f"{_comment(line)}\n" for line in lines)
        + query.replace(_BREAK_IN_A_NAME, "\n")
        + "\n"
    )


def _select(columns: Mapping[str, str], rest: str) -> str:
    """The new columns come first, so that they keep their names if the source has the same."""
    listed = "".join(f"{text} AS {_quoted(name)},\n" for name, text in columns.items())
    return f"SELECT\n{listed}{rest}"


def _scalar_query(dialect: Dialect, score: e.Named) -> str:
    """Return a subquery that works out one row's score, in steps that each use earlier ones."""
    steps = _steps(e.nodes_in([score.expression]))
    names = Identifiers()
    columns = {node: _quoted(names.of(node, node.name)) for step in steps for node in step}
    if len(columns) > dialect.most_columns:
        raise RegxError(
            f"this model needs {len(columns):,} working columns, and the limit in {dialect.name} "
            f"is {dialect.most_columns:,}.",
            "export it to Python, or train a smaller model (--max-columns).",
        )
    sql = _Sql(dialect, columns)
    queries = []
    for k, step in enumerate(steps):
        body = ",\n".join(f"{sql.definition(node)} AS {columns[node]}" for node in step)
        start, source = ("SELECT *,", f"FROM step_{k} ") if k else ("SELECT", "")
        ending = f"{source}{dialect.fence}".strip()
        queries.append(f"step_{k + 1} AS ({start}\n{_indented(body)}\n{ending})")
    result = sql.write(score.expression)
    return "(WITH " + ",\n".join(queries) + f"\nSELECT {result}\nFROM step_{len(steps)})"


def _steps(nodes: Sequence[e.Node]) -> list[list[e.Named | e.Constants]]:
    """Put each value in the first step that has all it needs, but all the terms in the same one."""

    def depths_with_terms_at(least: int) -> dict[e.Expression, int]:
        depths: dict[e.Expression, int] = defaultdict(int)
        for node in nodes:
            depth = max((depths[operand] for operand in node.operands), default=0)
            depth += isinstance(node, e.Named | e.Constants)
            depths[node] = max(depth, least) if _is_term(node) else depth
        return depths

    earliest = depths_with_terms_at(0)
    depths = depths_with_terms_at(max(earliest[node] for node in nodes if _is_term(node)))
    steps = defaultdict(list)
    for node in nodes:
        if isinstance(node, e.Named | e.Constants):
            steps[depths[node]].append(node)
    return [steps[depth] for depth in sorted(steps)]


def _is_term(expression: e.Expression) -> bool:
    return isinstance(expression, e.Named) and bool(expression.title)


class _Sql(Translator):
    def __init__(self, dialect: Dialect, columns: Mapping[Any, str]) -> None:
        """`columns` has the values that are at hand. Any other is written out where it is used."""
        self.language = "SQL"
        self.templates = {**_SHARED, **dialect.templates}
        self.templates["length"] = f"LENGTH({self.templates['text']})"
        self._dialect = dialect
        self._columns = columns

    def definition(self, node: e.Named | e.Constants) -> str:
        if isinstance(node, e.Constants):
            array = self._dialect.array(list(map(self.constant, node.values)))
            return f"{_comment(f'Table of {node.name}')}\n{array}"
        title = f"{_comment(node.title)}\n" if node.title else ""
        return title + self.write(node.expression)

    def write(self, expression: e.Expression) -> str:
        match expression:
            case e.Call("+", (earlier, term)) if _is_term(term):
                return f"{self.write(earlier)}\n+ {self.write(term)}"
        return super().write(expression)

    def node(self, node: e.Node) -> str:
        if node in self._columns:
            return self._columns[node]
        match node:
            case e.Cell(column):
                return f"source.{_quoted(column)}"
            case e.Named(_, expression):
                return f"({self.write(expression)})"
            case e.Entry():
                return self.constant(node.value)
            case e.Among(value, constants):
                return self._among(value, constants.values)
        return self._case(node)

    def _among(self, value: e.Expression, values: Sequence[float | str]) -> str:
        listed = ", ".join(map(self.constant, values))
        return (
            f"{self.write(value)} IN ({listed})"
            if len(values) > 1
            else f"{self.write(value)} = {listed}"
        )

    def _case(self, node: e.Node) -> str:
        """Write a `Choice`, a `Match` or a `Curve`, and any that follow it, as one CASE."""
        branches = []
        rest: e.Expression = node
        while isinstance(rest, e.Choice | e.Match | e.Curve):
            rest = rest if isinstance(rest, e.Choice) else _as_choice(rest)
            branches += [
                f"WHEN {self.write(test)} THEN {self.write(then)}" for test, then in rest.cases
            ]
            rest = rest.otherwise
        branches.append(f"ELSE {self.write(rest)}")
        if len(line := f"CASE {' '.join(branches)} END") <= LONGEST_LINE:
            return line
        return "CASE\n" + _indented("\n".join(branches)) + "\nEND"

    def constant(self, value: float | str | None) -> str:
        dialect = self._dialect
        if value is None:
            return "NULL"
        if not isinstance(value, str):
            text = number_text(value)
            suffix = dialect.decimal_suffix if "." in text else dialect.whole_suffix
            return text if "e" in text else text + suffix
        # A backslash is an escape under some settings, and editors rewrite line breaks.
        pieces = [
            f"{dialect.character}({ord(control)})" if control else _in_quotes(plain, "'")
            for control, plain in re.findall(r"([\x01-\x1f\\])|([^\x01-\x1f\\]+|^$)", value)
        ]
        return pieces[0] if len(pieces) == 1 else f"({' || '.join(pieces)})"


def _as_choice(node: e.Match | e.Curve) -> e.Choice:
    if isinstance(node, e.Match):
        keys = defaultdict(list)
        for key, result in zip(node.keys.values, node.results.values, strict=True):
            keys[result].append(key)
        cases = [(e.among(node.value, "keys", alike), result) for result, alike in keys.items()]
        return e.Choice(tuple(cases), node.otherwise)
    x = node.x
    points = list(zip(node.knots.values, node.heights.values, strict=True))
    below, above = node.slopes.values if node.slopes else (0, 0)

    def line(knot: float, height: float, slope: float) -> e.Expression:
        rise = abs(slope) * (x - knot)
        return (height + rise if slope > 0 else height - rise) if slope else height

    lines = [(x < points[0][0], line(*points[0], below))]
    for (knot, height), (next_knot, next_height) in pairwise(points):
        lines.append(
            (x < next_knot, line(knot, height, (next_height - height) / (next_knot - knot)))
        )
    return e.Choice(tuple(lines), line(*points[-1], above))


def _quoted(name: str) -> str:
    return _in_quotes(name, '"').replace("\n", _BREAK_IN_A_NAME)


def _in_quotes(text: str, quote: str) -> str:
    if "\0" in text:
        raise RegxError(f'SQL cannot hold the NUL character in "{printable(text)}".')
    return quote + text.replace(quote, 2 * quote) + quote


def _indented(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def _comment(text: str) -> str:
    return f"-- {printable(text)}".rstrip()
