"""A formula as a workbook: its terms as tables, and a sheet that scores typed-in rows from them."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from regx.errors import RegxError
from regx.export import expressions as e
from regx.export.fits import Term
from regx.export.formula import Formula
from regx.export.languages.spreadsheet import LOOKUPS, ROW, Place, Spreadsheet
from regx.export.languages.translator import introduction, number_text
from regx.output.table_file import MAX_SHEET_ROWS, sheet_cell

TABLES = "Tables"
# The rows that come with formulas.
READY_ROWS = 100
MOST_COLUMNS = 16_384
LONGEST_FORMULA = 8192
# A scorecard gives so many points at these odds against, and so many more where they double.
BASE_POINTS = 600
BASE_ODDS = 50
POINTS_TO_DOUBLE = 20
_PER_LOG_ODDS = -POINTS_TO_DOUBLE / math.log(2)
_INPUT = PatternFill("solid", fgColor="FFF8DC")


class Unit(NamedTuple):
    """How effects are shown. `formula` does what `shown` does, and `read` undoes it."""

    name: str
    shown: Callable[[float], float]
    formula: str
    read: str
    number_format: str = "0.0000"
    # What is added to the base value, on the scale of the fit, before it is shown.
    shift: float = 0.0


class _Shown(NamedTuple):
    """A column that shows a term, or their sum, in the unit of the tables."""

    heading: str
    value: e.Node
    unit: Unit


EFFECTS = Unit("effect", float, "{}", "{}")
MULTIPLIERS = Unit("multiplier", math.exp, "EXP({})", "LN({})")
POINTS = Unit(
    "points",
    lambda effect: effect * _PER_LOG_ODDS,
    f"{{}} * {_PER_LOG_ODDS!r}",
    f"({{}} / {_PER_LOG_ODDS!r})",
    number_format="0.0",
    shift=BASE_POINTS / _PER_LOG_ODDS + math.log(BASE_ODDS),
)
# A multiplier for each unit of a large number would be too near 1 to keep its digits.
_SLOPES = {MULTIPLIERS: EFFECTS._replace(name="log multiplier")}


def workbook_bytes(formula: Formula) -> bytes:
    unit, explanation = _unit_of(formula)
    book = Workbook(write_only=True)
    about, tables, score, lookups = map(book.create_sheet, ("About", TABLES, "Score", LOOKUPS))
    places: dict[e.Constants, Place] = {}
    table_rows = _table_rows(tables, formula.terms, unit, places)
    score_rows, spreadsheet = _score_rows(score, formula, unit, places)
    lookup_rows = [[_heading(lookups, "list"), _heading(lookups, "value")]]
    for values, (name, _) in spreadsheet.lookups.items():
        lookup_rows += [[sheet_cell(lookups, name), sheet_cell(lookups, value)] for value in values]
    _check_limit(max(len(table_rows), len(lookup_rows)), MAX_SHEET_ROWS, "rows")
    about_rows = [[sheet_cell(about, line)] for line in _about(formula, explanation)]

    for sheet, width in ((about, 120), (tables, 24), (lookups, 24)):
        for letter in "ABCDEFG":
            sheet.column_dimensions[letter].width = width
    for sheet, rows in zip(book, (about_rows, table_rows, score_rows, lookup_rows), strict=True):
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _unit_of(formula: Formula) -> tuple[Unit, str]:
    """Return how the model's effects are shown, and a sentence on how they make a prediction."""
    model = formula.model
    target = model.as_target
    if formula.fit is None:
        return EFFECTS, "Each class's effects add up to its fit, and its chance follows exp(fit)."
    if model.classes:
        return POINTS, (
            f"Points add up. {BASE_POINTS} points are odds of {BASE_ODDS} to 1 against "
            f"{target.outcome}, and every {POINTS_TO_DOUBLE} more double those odds."
        )
    if target.link != "log" and not target.transform.multiplies:
        scale = target.wording.link_scale.format(target.outcome)
        return EFFECTS, f"The base value and the effects add up to {scale}."
    factors = [column.name for role, column in model.offsets.items() if role == "exposure"]
    if model.log_correction != 1:
        factors.append(f"{model.log_correction:.6g}, which turns a typical value into an average")
    times = "".join(f", times {factor}" for factor in factors)
    return MULTIPLIERS, f"The prediction is the base value times each table's multiplier{times}."


def _about(formula: Formula, explanation: str) -> list[str]:
    model = formula.model
    ends = zip(("below", "above"), model.scale.limits, strict=True)
    lines = [
        *introduction(formula),
        "",
        f"{TABLES} has the base value, and a table for each term.",
        explanation,
        *(
            f"The {role} {c.name} is added."
            for role, c in model.offsets.items()
            if role == "offset"
        ),
        *(f"No prediction is {side} {end:.6g}." for side, end in ends if end is not None),
        "Between two listed numbers, an effect is interpolated on the scale on which effects add.",
        "Beyond them it follows its slope, if the table has one, and otherwise stays level.",
        "The rows behind a listed number are the training rows that are nearest to it.",
        "",
        f"Score has {READY_ROWS} rows to type into. For more, copy the last one down.",
        "Its formulas read the tables, so a changed entry changes the results. Do not sort them.",
        "#N/A means that a number or a date cannot be read.",
        f"{LOOKUPS} has the other lists that the formulas need, such as the spellings of levels.",
    ]
    if units := model.known_units:
        lines.append(f"A row uses the tables for a known {units.column} if they list its own.")
    return lines


def _table_rows(
    sheet: Any, terms: Sequence[Term], unit: Unit, places: dict[e.Constants, Place]
) -> list[list[Any]]:
    """Return the rows of the terms' tables, one under another, and record their lists' `places`."""
    rows: list[list[Any]] = []
    for term in terms:
        headings = term.formula.headings
        behind = {key: chain(term.saved[key], repeat(None)) for key in _behind(term)}
        rows.append([_heading(sheet, term.value.title, size=13)])
        nearest = " nearest" if _has_knots(term) else ""
        shown_in = None
        for part in (part for part in term.formula.table if part.effects.values):
            part_unit = _unit_for(term, unit, per_unit=part.per_unit)
            if part_unit.name != shown_in:
                counts = [] if shown_in else [f"{key}{nearest}" for key in behind]
                rows.append(
                    [_heading(sheet, name) for name in (*headings, part_unit.name, *counts)]
                )
                shown_in = part_unit.name
            size = len(part.effects.values)
            for column, labels in enumerate(part.labels, 1):
                places[labels] = Place(TABLES, column, len(rows) + 1, size)
            read = part_unit.read.format
            places[part.effects] = Place(TABLES, len(headings) + 1, len(rows) + 1, size, read)
            for k, effect in enumerate(part.effects.values):
                keys = [sheet_cell(sheet, labels.values[k]) for labels in part.labels]
                blanks = [None] * (len(headings) - len(keys))
                value = sheet_cell(sheet, part_unit.shown(effect))
                value.number_format = part_unit.number_format
                rows.append([*keys, *blanks, value, *map(next, behind.values())])
        rows.append([])
    return rows


def _has_knots(term: Term) -> bool:
    axes = term.saved.get("axes", [term.saved])
    return any("knots" in axis or "at" in axis for axis in axes)


def _behind(term: Term) -> Iterator[str]:
    return (key for key in ("rows", "exposure") if key in term.saved)


def _unit_for(term: Term, unit: Unit, *, per_unit: bool = False) -> Unit:
    """Return the unit of a term's slopes, or of its other entries. A base value has the shift."""
    if per_unit:
        unit = _SLOPES.get(unit, unit)
        return unit._replace(name=f"{unit.name} per unit", number_format="General")
    if term.saved or not unit.shift:
        return unit
    shift = number_text(unit.shift)
    return unit._replace(
        shown=lambda effect: unit.shown(effect + unit.shift),
        formula=unit.formula.format(f"({{}} + {shift})"),
        read=f"({unit.read} - {shift})",
    )


def _score_rows(
    sheet: Any, formula: Formula, unit: Unit, places: dict[e.Constants, Place]
) -> tuple[list[list[Any]], Spreadsheet]:
    """Return the rows that score: the inputs, the results, each term, and the working columns."""
    inputs = formula.inputs
    shown = [
        _Shown(f"{unit.name}: {t.value.title}", t.value, _unit_for(t, unit)) for t in formula.terms
    ]
    if unit is POINTS and formula.fit:
        shown.insert(0, _Shown("points", formula.fit, shown[0].unit))
    working = list(e.named_in(formula.outputs.values()))
    first_working = len(inputs) + len(formula.outputs) + len(shown) + 2
    _check_limit(first_working + len(working), MOST_COLUMNS, "columns")
    columns: dict[str | e.Node, int] = {name: k for k, name in enumerate(inputs, 2)}
    columns |= {node: k for k, node in enumerate(working, first_working)}
    spreadsheet = Spreadsheet(columns, places)

    is_empty = f"COUNTA($A{ROW}:${get_column_letter(len(inputs) + 1)}{ROW}) = 0"
    results = [(spreadsheet.write(node), "General") for node in formula.outputs.values()]
    results += [
        (u.formula.format(spreadsheet.write(node)), u.number_format) for _, node, u in shown
    ]
    results += [(spreadsheet.write(node.expression), "General") for node in working]
    formulas = [(f'=IF({is_empty}, "", {text})', form) for text, form in results]
    _check_limit(max(len(text) for text, _ in formulas), LONGEST_FORMULA, "characters in a formula")

    names = ["row label", *inputs, *formula.outputs, *(column.heading for column in shown)]
    names += [f"working: {node.name}" for node in working]
    for k, name in enumerate(names[: first_working - 1], 1):
        sheet.column_dimensions[get_column_letter(k)].width = min(max(len(name) + 3, 13), 40)
    sheet.column_dimensions.group(*map(get_column_letter, (first_working, len(names))), hidden=True)
    sheet.freeze_panes = "B2"
    rows = [[_heading(sheet, name) for name in names]]
    # Text stays as it is typed, with any leading zeros.
    formats = ["@" if words == "text" else "General" for words in ("text", *inputs.values())]
    for number in range(2, READY_ROWS + 2):
        row = [_styled(sheet, None, form, _INPUT) for form in formats]
        row += [_styled(sheet, text.replace(ROW, str(number)), form) for text, form in formulas]
        rows.append(row)
    return rows, spreadsheet


def _styled(sheet: Any, formula: str | None, number_format: str, fill: Any = None) -> Any:
    cell = sheet_cell(sheet, None)
    cell.value = formula
    cell.number_format = number_format
    if fill:
        cell.fill = fill
    return cell


def _heading(sheet: Any, text: str, size: int = 11) -> Any:
    cell = sheet_cell(sheet, text)
    cell.font = Font(bold=True, size=size)
    return cell


def _check_limit(needed: int, limit: int, what: str) -> None:
    if needed > limit:
        raise RegxError(
            f"this model needs {needed:,} {what}, and a sheet holds {limit:,}.",
            "export it to Python, or train a smaller model (--max-columns).",
        )
