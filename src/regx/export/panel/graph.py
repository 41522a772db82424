"""Expressions as JSON, which `output/templates/formula.js` works out.

A node is a list of a function's name and its operands. An operand is a constant, or else a list
that holds the position of a node.
"""

import re
from collections.abc import Mapping
from typing import Any

from regx.export import expressions as e

# Python's classes of characters, which JavaScript takes to be ASCII alone.
_WORD = r"\p{L}\p{N}_"
_CLASSES = {"w": _WORD, "d": r"\p{Nd}", "s": r"\s\x1c-\x1f\x85"}
_BOUNDARY = f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))"


def graph(**groups: Mapping[str, e.Expression]) -> dict[str, Any]:
    """Return the `nodes` that some groups of expressions need, and each group's named operands."""
    roots = [expression for group in groups.values() for expression in group.values()]
    nodes: list[list[Any]] = []
    positions: dict[e.Node, int] = {}

    def operand(expression: e.Expression) -> Any:
        match expression:
            case e.Named():
                return operand(expression.expression)
            case e.Entry():
                return expression.value
            case e.Node():
                if expression not in positions:
                    function, *operands = _spelt_out(expression)
                    nodes.append([function, *map(operand, operands)])
                    positions[expression] = len(nodes) - 1
                return [positions[expression]]
        return expression

    # Operands come first, so that no chain of calls is deep.
    for node in e.nodes_in(roots):
        operand(node)
    named = {
        key: [[name, operand(expression)] for name, expression in group.items()]
        for key, group in groups.items()
    }
    return {"nodes": nodes, **named}


def _spelt_out(node: e.Node) -> tuple[Any, ...]:
    """Return a node's function and its operands."""
    match node:
        case e.Cell(column):
            return "cell", column
        case e.Constants(_, values):
            return "constant", {"value": values}
        case e.Document(_, content):
            return "constant", {"value": list(content.items())}
        case e.Call("ngrams", (text, e.Document(_, splitting))):
            masks = [[mask, _pattern(pattern)] for mask, pattern in splitting["masks"].items()]
            patterns = {key: _pattern(splitting[key]) for key in ("may_need_masks", "word")}
            return "ngrams", text, patterns | {"masks": masks}
        case e.Call(function, arguments):
            return function, *arguments
        case e.Among(value, constants):
            return "member", value, constants
        case e.Choice():
            return "choice", *node.operands
        case e.Match(value, keys, results, otherwise):
            return "match", value, keys, results, otherwise
        case e.Curve(x, knots, heights, slopes):
            return "curve", x, knots, heights, slopes
    raise TypeError(node)


def _pattern(pattern: str) -> str:
    """Translate one of `Splitting`'s regular expressions for JavaScript's Unicode mode."""

    def translated(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith(r"[^\W"):
            return f"(?:(?![{token[4:]})[{_WORD}])"
        if token.startswith("["):
            return re.sub(r"\\(.)", lambda escape: _CLASSES.get(escape[1], escape[0]), token)
        escapes = {name: f"[{characters}]" for name, characters in _CLASSES.items()}
        return (escapes | {"b": _BOUNDARY, "W": f"[^{_WORD}]"}).get(token[1], token)

    return re.sub(r"\[(?:\\.|[^\]])*\]|\\.", translated, pattern, flags=re.DOTALL)
