"""What the languages share: operators and brackets, templates, names, and the opening text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import count

from regx.errors import RegxError
from regx.export import expressions as e
from regx.export.formula import Formula

_PRECEDENCE = {"<": 0, ">": 0, ">=": 0, "+": 1, "-": 1, "*": 2, "/": 2}
# PostgreSQL cuts a name at 63 bytes.
LONGEST_NAME = 50


class Translator(ABC):
    """Writes expressions in one language."""

    language: str
    # By function: its text, with {0}, {1} and so on for the arguments, or {all} for them all.
    # Each must be able to stand beside any operator without brackets.
    templates: dict[str, str]

    def write(self, expression: e.Expression) -> str:
        match expression:
            case e.Call(function, (left, right)) if function in _PRECEDENCE:
                level = _PRECEDENCE[function]
                return f"{self._operand(left, level)} {function} {self._operand(right, level + 1)}"
            case e.Call(function, arguments):
                if function not in self.templates:
                    raise RegxError(
                        f"{self.language} cannot split a text into words, as this model does.",
                        "export it to Python, or train a model without the text (--drop).",
                    )
                texts = list(map(self.write, arguments))
                return self.templates[function].format(*texts, all=", ".join(texts))
            case e.Node():
                return self.node(expression)
        return self.constant(expression)

    def _operand(self, operand: e.Expression, level: int) -> str:
        """Write an operand, in brackets if its own operator binds less tightly than `level`."""
        text = self.write(operand)
        is_looser = isinstance(operand, e.Call) and _PRECEDENCE.get(operand.function, level) < level
        return f"({text})" if is_looser else text

    @abstractmethod
    def node(self, node: e.Node) -> str:
        """Write any node but a `Call`, so that it can stand beside an operator."""

    @abstractmethod
    def constant(self, value: float | str | None) -> str:
        """Write a number, a text or a gap."""


class Identifiers:
    """Gives each thing a name of its own, in ASCII letters, digits and underscores."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}
        self._names: dict[object, str] = {}

    def of(self, thing: object, words: str) -> str:
        if thing not in self._names:
            stem = "_".join(re.findall("[a-z0-9]+", words.lower()))[-LONGEST_NAME:]
            stem = stem if stem[:1].isalpha() else f"x_{stem}"
            names = (f"{stem}_{k}" if k > 1 else stem for k in count(1))
            self._names[thing] = next(name for name in names if name not in self._taken)
            self._taken.add(self._names[thing])
        return self._names[thing]


def number_text(value: float) -> str:
    """Write a number with all its digits, and a whole one with no point."""
    return repr(float(value)).removesuffix(".0")


def introduction(formula: Formula) -> list[str]:
    """Return the lines that say what an export predicts, and from what."""
    model = formula.model
    target = formula.target
    lines = [
        f"Predicts {target.predicted}. Fitted to {model.rows:,} rows by regx {model.regx_version}.",
        *target.prediction_sentences(),
    ]
    if model.decision:
        lines.append(model.decision.sentence(target.positive))
    lines += ["", "A row needs these columns. A blank is a missing value."]
    return lines + [f"  {name}: {words}" for name, words in formula.inputs.items()]
