"""A formula as a Python module: the functions of runtime.py, the model's tables, and `predict`."""

import builtins
import keyword
from importlib.resources import files
from pprint import pformat
from typing import Any

from regx.export import expressions as e
from regx.export.formula import Formula
from regx.export.languages import runtime
from regx.export.languages.translator import Identifiers, Translator, introduction, number_text
from regx.phrases import printable

_FUNCTIONS = ("abs", "min", "max", "text", "tidy", "number", "seconds", "refuse", "ngrams", "weigh")
_PREDICT = '''

def predict(row: dict) -> {result}:
    """Return a row's prediction{if_none}."""
    prediction = outputs(row)["prediction"]
    return {returned}
'''


def python_text(formula: Formula) -> str:
    python = _Python(formula)
    body = []
    for value in e.named_in(formula.outputs.values()):
        body += [_comment(value.title)] if value.title else []
        body.append(f"{python.write(value)} = {python.write(value.expression)}")
    results = [f"    {name!r}: {python.write(value)}," for name, value in formula.outputs.items()]
    body += ["return {", *results, "}"]

    if formula.fit is None:
        predict = _PREDICT.format(result="str", if_none="", returned="prediction")
    else:
        returned = "math.nan if prediction is None else float(prediction)"
        predict = _PREDICT.format(
            result="float", if_none=", or NaN if it has none", returned=returned
        )
    # A comment on the first two lines could set the file's encoding, so the docstring comes first.
    docstring, helpers = (files(__package__) / "runtime.py").read_text("utf-8").split("\n", 1)
    lines = [
        docstring,
        "",
        *map(_comment, introduction(formula)),
        helpers,
        "",
        *(f"{name} = {text}" for text, name in python.tables.items()),
        "\n",
        "def outputs(row: dict) -> dict:",
        '    """Return the results for a row, which maps the names of columns to their cells."""',
        *(f"    {line}" for line in body),
    ]
    return "\n".join(lines) + "\n" + predict


class _Python(Translator):
    def __init__(self, formula: Formula) -> None:
        self.language = "Python"
        self.templates = {
            "and": "({0} and {1})",
            "or": "({0} or {1})",
            "is_gap": "{0} is None",
            "filled": "(value if (value := {0}) is not None else {1})",
            "greatest": "max({all})",
            "floor": "math.floor({0})",
            "exp": "math.exp({0})",
            "ln": "math.log({0})",
            "lower": "{0}.lower()",
            "length": "len(text({0}))",
            "element": "{0}[{1}]",
            "member": "{0} in {1}",
            **{name: f"{name}({{all}})" for name in _FUNCTIONS},
        }
        # The name of each of the module's tables, by its text.
        self.tables: dict[str, str] = {}
        self._names = Identifiers([*keyword.kwlist, *dir(builtins), *dir(runtime), "row", "value"])
        units = formula.model.known_units
        # A row that lacks the label of units is of a new one.
        self._optional = units.column if units else None

    def node(self, node: e.Node) -> str:
        match node:
            case e.Cell(column):
                return f"row.get({column!r})" if column == self._optional else f"row[{column!r}]"
            case e.Named(name):
                return self._names.of(node, name)
            case e.Constants(name, values):
                return self._table(name, values)
            case e.Document(name, content):
                return self._table(name, content)
            case e.Entry():
                return self.constant(node.value)
            case e.Among(value, constants):
                return (
                    f"{self.write(value)} in {self._table(constants.name, set(constants.values))}"
                )
            case e.Choice(cases, otherwise):
                branches = (
                    f"{self.write(then)} if {self.write(test)} else " for test, then in cases
                )
                return f"({''.join(branches)}{self.write(otherwise)})"
            case e.Match(value, keys, results, otherwise):
                table = self._table(
                    results.name, dict(zip(keys.values, results.values, strict=True))
                )
                return f"{table}.get({self.write(value)}, {self.write(otherwise)})"
            case e.Curve(x, knots, heights, slopes):
                arguments = map(self.write, filter(None, (x, knots, heights, slopes)))
                return f"curve({', '.join(arguments)})"
        raise TypeError(node)

    def _table(self, name: str, content: Any) -> str:
        """Return the name under which the module has a list, a set or a mapping."""
        if isinstance(content, set):
            # Sorted, so that the same model always gives the same file.
            text = f"frozenset({pformat(sorted(content), width=100, compact=True)})"
        else:
            text = pformat(content, width=100, compact=True, sort_dicts=False)
        if text not in self.tables:
            self.tables[text] = self._names.of(text, name).upper()
        return self.tables[text]

    def constant(self, value: float | str | None) -> str:
        return repr(value) if value is None or isinstance(value, str) else number_text(value)


def _comment(text: str) -> str:
    return f"# {printable(text)}".rstrip()
