"""Expressions as spreadsheet formulas. Every text and every table is a reference to cells."""

from collections.abc import Callable
from typing import NamedTuple

from openpyxl.utils import get_column_letter

from regx.export import expressions as e
from regx.export.languages.translator import Translator, number_text
from regx.recipe.steps.written_time import DAY, SERIAL_DAY_OF_1970

# Stands for the number of the row that a formula is in.
ROW = "{row}"
LOOKUPS = "Lookups"
_LAST = "RIGHT(TRIM({0}), 1)"


class Place(NamedTuple):
    """Where a list stands, down one column of a sheet. Rows and columns count from 1."""

    sheet: str
    column: int
    first_row: int
    size: int
    # Turns a formula for one of its cells, which may show a multiplier or points, into its value.
    read: Callable[[str], str] = str

    def cell(self, place: int) -> str:
        row = self.first_row + place % self.size
        return f"{self.sheet}!${get_column_letter(self.column)}${row}"

    @property
    def cells(self) -> str:
        return f"{self.cell(0)}:{self.cell(-1).partition('!')[2]}"

    def at(self, position: str) -> str:
        """Return the formula for the value at a position that counts from 1."""
        return self.read(f"INDEX({self.cells}, {position})")


class Spreadsheet(Translator):
    """A gap is the empty text, and a cell that cannot be read gives #N/A."""

    def __init__(self, columns: dict[str | e.Node, int], places: dict[e.Constants, Place]) -> None:
        """`columns` has that of each input and named value. `places` has the terms' tables."""
        self.language = "A spreadsheet"
        self.templates = {
            "and": "AND({all})",
            "or": "OR({all})",
            "is_gap": '({0} = "")',
            "filled": 'IF({0} = "", {1}, {0})',
            "greatest": "MAX({all})",
            "floor": "INT({0})",
            # TRIM would also drop inner spaces, so this finds the first and the last that is none.
            "length": f"(FIND(CHAR(1), SUBSTITUTE({{0}}, {_LAST}, CHAR(1), LEN({{0}}) - "
            f'LEN(SUBSTITUTE({{0}}, {_LAST}, "")))) - FIND(LEFT(TRIM({{0}}), 1), {{0}}) + 1)',
            "text": 'TRIM(SUBSTITUTE(SUBSTITUTE({0} & "", _xlfn.UNICHAR(160), " "), CHAR(9), " "))',
            "tidy": 'IF(RIGHT({0}, 1) = ".", LEFT({0}, LEN({0}) - 1), {0})',
            "number": 'IF(ISNUMBER({0}), {0} + 0, IF({0} = "", "", IFERROR(VALUE({0}), "")))',
            "seconds": f"IF(ISNUMBER({{0}}), ROUND(({{0}} - {SERIAL_DAY_OF_1970}) * {DAY}, 3), "
            f'IF(MID({{0}}, 5, 1) = "-", IFERROR(ROUND((DATEVALUE(LEFT({{0}}, 10)) + '
            f'IF(LEN({{0}}) > 10, TIMEVALUE(MID({{0}}, 12, IF(MID({{0}}, 17, 1) = ":", 8, 5))), 0)'
            f' - {SERIAL_DAY_OF_1970}) * {DAY}, 3), ""), ""))',
            "refuse": "NA()",
            "member": "ISNUMBER(MATCH({0}, {1}, 0))",
            **{
                name: f"{name.upper()}({{all}})"
                for name in ("abs", "min", "max", "exp", "ln", "lower")
            },
        }
        self._columns = columns
        self._places = places
        # The other lists, by their values, in the order in which they stand on their own sheet.
        self.lookups: dict[tuple[float | str, ...], tuple[str, Place]] = {}
        self._next_row = 2

    def write(self, expression: e.Expression) -> str:
        match expression:
            case e.Call("element", (e.Constants() as constants, place)):
                return self._place(constants).at(f"{self.write(place)} + 1")
            case e.Call("refuse"):
                return self.templates["refuse"]
        return super().write(expression)

    def node(self, node: e.Node) -> str:
        match node:
            case e.Cell(column):
                return f"${get_column_letter(self._columns[column])}{ROW}"
            case e.Named():
                return f"${get_column_letter(self._columns[node])}{ROW}"
            case e.Constants():
                return self._place(node).cells
            case e.Entry(constants, place):
                return self._place(constants).read(self._place(constants).cell(place))
            case e.Among(value, constants):
                return f"({self._position(value, constants)} > 0)"
            case e.Choice(cases, otherwise):
                opened = "".join(
                    f"IF({self.write(test)}, {self.write(then)}, " for test, then in cases
                )
                return f"{opened}{self.write(otherwise)}{')' * len(cases)}"
            case e.Match(value, keys, results, otherwise):
                position = self._position(value, keys)
                result = self._place(results).at(position)
                return f"IF({position} > 0, {result}, {self.write(otherwise)})"
            case e.Curve():
                return self._curve(node)
        raise TypeError(node)

    def _position(self, value: e.Expression, keys: e.Constants) -> str:
        """Return the formula for a value's position in a list, from 1, or for 0 if it is absent."""
        place = self._place(keys)
        if not isinstance(keys.values[0], str):
            return f"IFERROR(MATCH({self.write(value)}, {place.cells}, 0), 0)"
        # MATCH would ignore case, and take `*` and `?` for wildcards.
        positions = f"ROW({place.cells}) - ROW({place.cell(0)}) + 1"
        return f"SUMPRODUCT(EXACT({place.cells}, {self.write(value)}) * ({positions}))"

    def _curve(self, curve: e.Curve) -> str:
        x = self.write(curve.x)
        knots = self._place(curve.knots)
        heights = self._place(curve.heights)
        first = f"MATCH({x}, {knots.cells}, 1)"
        second = f"{first} + 1"
        share = f"({x} - {knots.at(first)}) / ({knots.at(second)} - {knots.at(first)})"
        between = f"{heights.at(first)} + ({heights.at(second)} - {heights.at(first)}) * {share}"
        below = self.write(curve.beyond(0))
        above = self.write(curve.beyond(-1))
        return (
            f"IF({x} <= {knots.cell(0)}, {below}, IF({x} >= {knots.cell(-1)}, {above}, {between}))"
        )

    def _place(self, constants: e.Constants) -> Place:
        if constants in self._places:
            return self._places[constants]
        values = constants.values
        if values not in self.lookups:
            self.lookups[values] = constants.name, Place(LOOKUPS, 2, self._next_row, len(values))
            self._next_row += len(values)
        return self.lookups[values][1]

    def constant(self, value: float | str | None) -> str:
        if not isinstance(value, str):
            return '""' if value is None else number_text(value).upper()
        return self._place(e.Constants("text", (value,))).cell(0) if value else '""'
