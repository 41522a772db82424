"""Parse YAML into nodes, with errors that give the line and a likely cure.

People write lists that PyYAML refuses or misreads: `[smoker?]`, `[ NA, ?, - ]` and `[, 5]`. Such a
`?`, `-` or blank is swapped for a stand-in before parsing, and `scalar_text` swaps it back.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from regx.config.limits import MAX_NESTING
from regx.errors import RegxError

TOO_DEEP = f"values are nested more than {MAX_NESTING} deep"
QUOTE_HINT = "put quotes round text that holds any of [ ] { } , : # or starts with a symbol."

# Unicode sets these code points aside for use inside programs. To YAML they are letters.
_QUESTION_MARK = "\ufdd0"
_DASH = "\ufdd1"
_BLANK = "\ufdd2"
_ORIGINALS = {_QUESTION_MARK: "?", _DASH: "-", _BLANK: ""}

# A `?` is syntax only where it comes first, and a space and a key follow. Any other is text.
_KEY_OPENER_OR_QUESTION_MARK = re.compile(
    r"(?P<opener>(?:^[ -]*|[{,][ \t]*)\?[ \t]+(?=[^\s,\]}#]))|\?", re.MULTILINE
)
_BRACKET_BEFORE_COMMA = re.compile(r"\[(?=\s*,)")
_OPENING_BRACKETS = (yaml.FlowSequenceStartToken, yaml.FlowMappingStartToken)
_CLOSING_BRACKETS = (yaml.FlowSequenceEndToken, yaml.FlowMappingEndToken)
_OPENING_BLOCKS = (yaml.BlockSequenceStartToken, yaml.BlockMappingStartToken)


def compose(text: str, label: str) -> tuple[yaml.Node | None, str]:
    """Return the root node, or None for an empty document, and the text that its marks index."""
    text = _KEY_OPENER_OR_QUESTION_MARK.sub(lambda match: match["opener"] or _QUESTION_MARK, text)
    text = _BRACKET_BEFORE_COMMA.sub(f"[{_BLANK}", text)
    text = _with_dashes_as_text(text, label)
    try:
        return yaml.compose(text, yaml.BaseLoader), text
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, label) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        message = f"{label}, line {line}: the character U+{error.character:04X} is not allowed."
        raise RegxError(message, "remove it, and save the file as UTF-8.") from None
    except (ValueError, OverflowError) as error:
        # PyYAML hands the number in an escape such as "\U99999999" straight to chr().
        raise RegxError(f"{label}: not valid YAML: {error}.", QUOTE_HINT) from None


def scalar_text(node: yaml.ScalarNode) -> str:
    """Return a scalar as the user wrote it."""
    return str(node.value).translate(str.maketrans(_ORIGINALS))


def _with_dashes_as_text(text: str, label: str) -> str:
    """Swap each `-` that stands alone inside brackets, where it cannot open a list.

    This pass also refuses deep nesting, on which composing would overflow the stack.
    """
    characters = list(text)
    brackets = blocks = 0
    for token in _tokens(text):
        start = token.start_mark
        if isinstance(token, _OPENING_BRACKETS):
            brackets += 1
        elif isinstance(token, _CLOSING_BRACKETS):
            brackets = max(brackets - 1, 0)
        elif isinstance(token, _OPENING_BLOCKS):
            blocks += 1
        elif isinstance(token, yaml.BlockEndToken):
            blocks -= 1
        elif isinstance(token, yaml.BlockEntryToken) and brackets:
            characters[start.index] = _DASH
        if brackets + blocks > MAX_NESTING:
            place = f"{label}, line {start.line + 1}"
            raise RegxError(f"{place}: {TOO_DEEP}.", "check the indent and the brackets.")
    return "".join(characters)


def _tokens(text: str) -> Iterator[Any]:
    """Yield the tokens up to the first fault, which composing meets again and reports."""
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        yield from yaml.scan(text, yaml.BaseLoader)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, label: str) -> RegxError:
    problem = error.problem or ""
    for stand_in, original in _ORIGINALS.items():
        problem = problem.replace(repr(stand_in), repr(original))
    fault = error.problem_mark
    if fault is None:
        return RegxError(f"{label}: not valid YAML: {problem}.", QUOTE_HINT)
    opened = error.context_mark
    if error.context and opened and opened.line != fault.line:
        problem += f" ({error.context} from line {opened.line + 1})"
    hint = _syntax_hint(text, fault.index, error.context or "")
    return RegxError(f"{label}, line {fault.line + 1}: not valid YAML: {problem}.", hint)


def _syntax_hint(text: str, position: int, context: str) -> str:
    """Guess the cure for a syntax error at this position, from the text around it."""
    if text.startswith("\t", position):
        return "YAML takes spaces here, not tabs."
    if text.startswith("```", position):
        return "remove the ``` lines, which came with the text when it was copied."
    hard_space = text.rfind("\xa0", 0, position + 2)
    if hard_space >= 0:
        line = text.count("\n", 0, hard_space) + 1
        return f"line {line} has a non-breaking space, as pasted text may; YAML needs a plain one."
    if "double-quoted" in context:
        return "close the quotes, and use single quotes round text that holds a backslash."
    return f"check the indent and the brackets; {QUOTE_HINT}"
