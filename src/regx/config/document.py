"""YAML, or Python values, as plain mappings and lists of text.

Nothing is typed here: YAML's own rules would make `no` false and `010` eight. Each key's field
converts its text later.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from regx.config.fields import EMPTY
from regx.config.limits import MAX_CHARACTERS, MAX_FILE_BYTES, MAX_NESTING, MAX_VALUES
from regx.config.origins import Origins
from regx.errors import RegxError

_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map")}
_TOO_DEEP = f"values are nested more than {MAX_NESTING} deep"
_LONE_QUESTION_MARK = re.compile(r"\?[ \t]*[,\]}#\r\n\0]")
_BY_COLUMN = ("penalty_factors", "bounds", "placeholders")
QUOTE_HINT = "put quotes round text that holds any of [ ] { } , : # or starts with a symbol."


def read_file(path: Path) -> tuple[Any, Origins]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RegxError(f"cannot read {path}: {error.strerror}.", "check the path.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise RegxError(
            f"{path.name} is over {MAX_FILE_BYTES:,} bytes, the limit for a config.",
            "a config names its table under data.path; it does not hold the rows.",
        )
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RegxError(f"{path.name}, line {line}: not UTF-8.", "save it as UTF-8.") from None
    return read_text(text, path.name)


def read_text(text: str, label: str, path: tuple[str, ...] = ()) -> tuple[Any, Origins]:
    reader = _Reader(label)
    try:
        root = yaml.compose(text, _Composer)
        return None if root is None else reader.value(root, path), reader.origins
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, label) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        message = f"{label}, line {line}: the character U+{error.character:04X} is not allowed."
        raise RegxError(message, "remove it, and save the file as UTF-8.") from None
    except (ValueError, OverflowError) as error:
        if isinstance(error, RegxError):
            raise
        # PyYAML hands the number in an escape such as "\U99999999" straight to chr().
        raise RegxError(f"{label}: not valid YAML: {error}.", QUOTE_HINT) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, label: str) -> RegxError:
    mark, opened = error.problem_mark, error.context_mark
    place = label if mark is None else f"{label}, line {mark.line + 1}"
    problem = error.problem or ""
    if error.context and opened and mark and opened.line != mark.line:
        problem += f" ({error.context} from line {opened.line + 1})"
    if mark and text[mark.index : mark.index + 1] == "\t":
        hint = "YAML takes spaces here, not tabs."
    elif mark and text.startswith("```", mark.index):
        hint = "remove the ``` lines, which came with the text when it was copied."
    elif mark and "\xa0" in text[: mark.index + 2]:
        line = text.count("\n", 0, text.rindex("\xa0", 0, mark.index + 2)) + 1
        hint = f"line {line} has a non-breaking space, as pasted text may; YAML needs a plain one."
    elif "double-quoted" in (error.context or ""):
        hint = "close the quotes, and use single quotes round text that holds a backslash."
    else:
        hint = f"check the indent and the brackets; {QUOTE_HINT}"
    return RegxError(f"{place}: not valid YAML: {problem}.", hint)


class _Composer(yaml.BaseLoader):
    depth = 0
    in_plain_text = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem=_TOO_DEEP, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def parse_flow_sequence_entry(self: Any, first: bool = False) -> Any:
        """Read the blank in `[, 5]`, the way that people write an open lower bound."""
        if first and self.check_token(yaml.FlowEntryToken):
            self.state = self.parse_flow_sequence_entry
            return self.process_empty_scalar(self.peek_token().start_mark)
        return super().parse_flow_sequence_entry(first)

    def check_key(self: Any) -> Any:
        """A `?` opens a key only if a space and a key follow. In `[ NA, ? ]` it is text."""
        alone = _LONE_QUESTION_MARK.match(self.buffer, self.pointer)
        return not alone and self.peek(1) in " \t"

    def check_block_entry(self: Any) -> Any:
        """Inside brackets a `-` cannot open a list, so in `[ NA, - ]` it is text."""
        return not self.flow_level and super().check_block_entry()

    def check_plain(self: Any) -> Any:
        return self.peek() in "?-" or super().check_plain()

    def scan_plain(self: Any) -> Any:
        self.in_plain_text = True
        token = super().scan_plain()
        self.in_plain_text = False
        return token

    def peek(self, index: int = 0) -> Any:
        """Show PyYAML a letter for the `?` in `[smoker?]`, where it would end the text.

        YAML 1.2 allows it there. The text itself is copied from the buffer, and keeps its `?`.
        """
        character = self.buffer[self.pointer + index]
        return "x" if character == "?" and self.in_plain_text else character


class _Reader:
    """Walks composed nodes, counting as it goes, since an alias can repeat or contain itself."""

    def __init__(self, label: str) -> None:
        self.origins = Origins(label)
        self.values = self.characters = 0

    def value(self, node: yaml.Node, path: tuple[str, ...], in_list: bool = False) -> Any:
        self.admit(node, path)
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, path)
        if isinstance(node, yaml.ScalarNode):
            # A list has no default to fall back on, so there even null is a name.
            return (
                None if node.style is None and node.value in EMPTY and not in_list else node.value
            )
        items = []
        for index, item in enumerate(node.value):
            self.origins.lines[".".join((*path, str(index)))] = item.start_mark.line + 1
            items.append(self.value(item, (*path, str(index)), in_list=True))
        # YAML drops the blank in `[0, ]`, which is an open upper bound.
        if path[:2] == ("features", "bounds") and len(items) == 1 and _ends_in_comma(node):
            items.append("")
        return items

    def mapping(self, node: yaml.MappingNode, path: tuple[str, ...]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(key, path, "a key must be text", QUOTE_HINT)
            self.admit(key, path)
            if key.value == "<<" and key.style is None:
                for merged in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    shared = self.value(merged, (*path, "<<"))
                    if not isinstance(shared, dict):
                        raise self.error(key, path, "<< needs keys to merge", QUOTE_HINT)
                    found = found | shared | found
                continue
            here = (*path, key.value)
            if key.value in seen:
                problem = f"this key is already set on line {seen[key.value]}"
                raise self.error(key, here, problem, "keep one of the two.")
            seen[key.value] = self.origins.lines[".".join(here)] = key.start_mark.line + 1
            found[key.value] = self.value(child, here)
        return found

    def admit(self, node: yaml.Node, path: tuple[str, ...]) -> None:
        self.values += 1
        self.characters += sum(map(len, path))
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if len(path) > MAX_NESTING:
            raise self.error(node, path[:2], _TOO_DEEP, "an alias cannot contain itself.")
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            problem = f"it expands past {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise self.error(node, path[:2], problem, "use fewer aliases and shorter lists.")
        if node.tag not in _TAGS:
            raise self.error(node, path, f"the tag {node.tag} has no meaning here", QUOTE_HINT)

    def error(self, node: yaml.Node, path: tuple[str, ...], problem: str, hint: str) -> RegxError:
        place = f"{self.origins.file}, line {node.start_mark.line + 1}, {'.'.join(path)}"
        return RegxError(f"{place.removesuffix(', ')}: {problem}.", hint)


def _ends_in_comma(node: Any) -> bool:
    return "," in node.end_mark.buffer[node.value[-1].end_mark.pointer : node.end_mark.pointer]


def from_python(given: Any, key: str) -> Any:
    """A copy of native values in the form that a file gives, so that both are checked alike."""
    count = 0

    def convert(value: Any, depth: int, name: str = "") -> Any:
        nonlocal count
        count += 1
        if depth > MAX_NESTING or count > MAX_VALUES:
            problem = _TOO_DEEP if depth > MAX_NESTING else f"more than {MAX_VALUES:,} values"
            raise RegxError(f"{key}: {problem}.", "a config holds settings, not data.")
        if isinstance(value, BaseModel):
            value = value.model_dump()
        # A pandas Series is a list of its values, except where a key takes values by column.
        by_column = name.endswith(_BY_COLUMN) and hasattr(value, "items")
        if isinstance(value, Mapping) or by_column:
            return {str(own): convert(item, depth + 1, str(own)) for own, item in value.items()}
        if isinstance(value, bytes | os.PathLike):
            return os.fsdecode(value)
        if (
            isinstance(value, Iterable)
            and not isinstance(value, str)
            and getattr(value, "ndim", True)
        ):
            return ["null" if item is None else convert(item, depth + 1) for item in value]
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value)

    return convert(given, 0, key)
