"""The small language in which a model is written once, for every export to translate.

A value is a number, a text, or None for a gap. Arithmetic takes no gaps: test for them first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, TypeAlias, cast

# The most terms in one sum. SQLite and Python limit an expression's depth, and Excel its length.
LONGEST_SUM = 100
# `exp` of more than this is near to overflowing.
LARGEST_EXPONENT = 709.0


class Node:
    """An expression that is no constant. Arithmetic and comparisons on it build larger ones."""

    @property
    def operands(self) -> Sequence[Expression]:
        return ()

    def __add__(self, other: Expression) -> Node:
        if isinstance(other, int | float) and other <= 0:
            return call("-", self, -other) if other else self
        return call("+", self, other)

    def __sub__(self, other: Expression) -> Node:
        return self + -other if isinstance(other, int | float) else call("-", self, other)

    def __mul__(self, other: Expression) -> Node:
        return self if other == 1 else call("*", self, other)

    def __truediv__(self, other: Expression) -> Node:
        return call("/", self, other)

    def __radd__(self, other: float) -> Node:
        return call("+", other, self) if other else self

    def __rsub__(self, other: float) -> Node:
        return call("-", other, self)

    def __rmul__(self, other: float) -> Node:
        return self if other == 1 else call("*", other, self)

    def __rtruediv__(self, other: float) -> Node:
        return call("/", other, self)

    def __lt__(self, other: Expression) -> Node:
        return call("<", self, other)

    def __gt__(self, other: Expression) -> Node:
        return call(">", self, other)

    def __ge__(self, other: Expression) -> Node:
        return call(">=", self, other)

    def __and__(self, other: Node) -> Node:
        return call("and", self, other)

    def __or__(self, other: Node) -> Node:
        return call("or", self, other)


Expression: TypeAlias = Node | float | str | None


@dataclass(frozen=True, eq=False)
class Cell(Node):
    """A row's cell in one of the table's columns, as it is stored."""

    column: str


@dataclass(frozen=True, eq=False)
class Named(Node):
    """A value that is worked out once for each row: a variable, or a working column."""

    name: str
    expression: Expression
    # If it is one of the model's terms: what a reader calls it.
    title: str = ""

    @property
    def operands(self) -> Sequence[Expression]:
        return (self.expression,)


@dataclass(frozen=True, eq=False)
class Constants(Node):
    """A list of numbers or of texts."""

    name: str
    values: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Document(Node):
    """A mapping from texts, as JSON holds one. SQL and workbooks cannot take it."""

    name: str
    content: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Call(Node):
    """An operator or a function. Each language has a template for those that it can do."""

    function: str
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> Sequence[Expression]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Entry(Node):
    """One of a list's numbers. A workbook refers to its cell, and other languages write it out."""

    constants: Constants
    place: int

    @property
    def value(self) -> float:
        return cast(float, self.constants.values[self.place])


@dataclass(frozen=True, eq=False)
class Among(Node):
    """Whether a value is in a short list. A gap is not."""

    value: Expression
    constants: Constants

    @property
    def operands(self) -> Sequence[Expression]:
        return (self.value,)


@dataclass(frozen=True, eq=False)
class Choice(Node):
    """The result of the first case whose condition holds. Later ones are not evaluated."""

    cases: tuple[tuple[Node, Expression], ...]
    otherwise: Expression

    @property
    def operands(self) -> Sequence[Expression]:
        return (*(part for case in self.cases for part in case), self.otherwise)


@dataclass(frozen=True, eq=False)
class Match(Node):
    """The result in the same place as the key that a value equals."""

    value: Expression
    keys: Constants
    results: Constants
    otherwise: Expression

    @property
    def operands(self) -> Sequence[Expression]:
        return self.value, self.otherwise


@dataclass(frozen=True, eq=False)
class Curve(Node):
    """Straight lines between `heights` at rising `knots`, with a slope below and one above them."""

    x: Node
    knots: Constants
    heights: Constants
    slopes: Constants | None = None

    @property
    def operands(self) -> Sequence[Expression]:
        return (self.x,)

    def beyond(self, end: int) -> Node:
        """Return the curve below its first knot, for an `end` of 0, or above its last, for -1."""
        height = Entry(self.heights, end)
        if self.slopes is None:
            return height
        return height + Entry(self.slopes, end) * (self.x - Entry(self.knots, end))


def call(function: str, *arguments: Expression) -> Node:
    return Call(function, arguments)


def choice(*cases: tuple[Node, Expression], otherwise: Expression) -> Choice:
    """Return a `Choice`, which takes in the cases of one that follows it."""
    if isinstance(otherwise, Choice):
        return Choice((*cases, *otherwise.cases), otherwise.otherwise)
    return Choice(cases, otherwise)


def among(value: Expression, name: str, values: Iterable[float | str]) -> Node:
    return Among(value, Constants(name, tuple(dict.fromkeys(values))))


def match(value: Expression, name: str, results: Mapping[Any, Any], otherwise: Expression) -> Match:
    keys = Constants(f"{name} keys", tuple(results))
    return Match(value, keys, Constants(name, tuple(results.values())), otherwise)


def is_gap(value: Expression) -> Node:
    return call("is_gap", value)


def unless_gaps(values: Iterable[Node], result: Expression, gap: Expression = None) -> Node:
    """Return `gap` if any of the values is one, and otherwise the result."""
    return choice(*((is_gap(value), gap) for value in values), otherwise=result)


def filled(value: Node, filler: Expression) -> Node:
    """Return a number or, for a gap, the filler, which is evaluated only then."""
    return call("filled", value, filler)


def floor(value: Node) -> Node:
    return call("floor", value)


def remainder(value: Node, divisor: float) -> Node:
    return value - divisor * floor(value / divisor)


def clipped(value: Node, lowest: float | None, highest: float | None) -> Node:
    value = value if lowest is None else call("max", value, lowest)
    return value if highest is None else call("min", value, highest)


def exp(value: Node) -> Node:
    """Return the exponential, held where it neither overflows nor underflows, as engines raise."""
    return call("exp", clipped(value, -LARGEST_EXPONENT, LARGEST_EXPONENT))


def power(value: Expression, exponent: Expression) -> Node:
    """Return a power. Only the report's page can work it out."""
    return call("power", value, exponent)


def total(terms: Sequence[Node]) -> Node:
    if len(terms) <= LONGEST_SUM:
        return reduce(add, terms)
    starts = range(0, len(terms), LONGEST_SUM)
    return total([Named("subtotal", total(terms[k : k + LONGEST_SUM])) for k in starts])


def nodes_in(expressions: Iterable[Expression]) -> list[Node]:
    """List the nodes of some expressions, each once, and after all that it needs."""
    listed: dict[Node, None] = {}

    def visit(expression: Expression) -> None:
        if isinstance(expression, Node) and expression not in listed:
            for operand in expression.operands:
                visit(operand)
            listed[expression] = None

    for expression in expressions:
        visit(expression)
    return list(listed)


def named_in(expressions: Iterable[Expression]) -> Iterator[Named]:
    return (node for node in nodes_in(expressions) if isinstance(node, Named))
