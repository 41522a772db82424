"""YAML, or Python values, as plain mappings and lists of text.

Nothing is typed here: YAML's own rules would make `no` false and `010` eight. Each key's field
converts its text later.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from regx.config.fields import EMPTY
from regx.config.limits import MAX_CHARACTERS, MAX_FILE_BYTES, MAX_NESTING, MAX_VALUES
from regx.config.origins import Origins
from regx.config.yaml_nodes import QUOTE_HINT, TOO_DEEP, compose, scalar_text
from regx.errors import RegxError

_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map")}
# The keys whose values are given by column.
_BY_COLUMN = ("penalty_factors", "bounds", "monotone", "placeholders")
# The keys that hold [low, high].
_BOUNDS = (("features", "bounds"), ("data", "target_range"))

KeyPath = tuple[str, ...]


def read_file(path: Path) -> tuple[Any, Origins]:
    """Read a YAML file into plain values, with the line on which each key was written."""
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


def read_text(text: str, label: str, path: KeyPath = ()) -> tuple[Any, Origins]:
    """Read YAML that is the value of the key at `path`. Errors call the text `label`."""
    root, parsed_text = compose(text, label)
    reader = _NodeReader(parsed_text, label)
    document = None if root is None else reader.value(root, path)
    return document, reader.origins


class _NodeReader:
    """Converts YAML nodes to plain values, within size limits, as aliases can expand endlessly."""

    def __init__(self, text: str, label: str) -> None:
        self.origins = Origins(label)
        self._text = text
        self._values = 0
        self._characters = 0

    def value(self, node: yaml.Node, path: KeyPath, *, in_list: bool = False) -> Any:
        """Return a node as a dict, a list, text, or None for an empty value."""
        self._check_limits(node, path)
        if isinstance(node, yaml.ScalarNode):
            text = scalar_text(node)
            # A list has no default to fall back on, so there even null is a name.
            is_empty = node.style is None and text in EMPTY and not in_list
            return None if is_empty else text
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        return self._list(node, path)

    def _list(self, node: yaml.Node, path: KeyPath) -> list[Any]:
        entries = []
        for index, child in enumerate(node.value):
            child_path = (*path, str(index))
            self.origins.lines[".".join(child_path)] = _line(child)
            entries.append(self.value(child, child_path, in_list=True))
        # YAML drops the blank in `[0, ]`, which is an open upper bound.
        if path[:2] in _BOUNDS and len(entries) == 1:
            after_entry = self._text[node.value[0].end_mark.index : node.end_mark.index]
            if "," in after_entry:
                entries.append("")
        return entries

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        key_lines: dict[str, int] = {}
        for key_node, child in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(key_node, path, "a key must be text", QUOTE_HINT)
            self._check_limits(key_node, path)
            key = scalar_text(key_node)
            if key == "<<" and key_node.style is None:
                self._merge(mapping, key_node, child, path)
                continue
            child_path = (*path, key)
            if key in key_lines:
                problem = f"this key is already set on line {key_lines[key]}"
                raise self._error(key_node, child_path, problem, "keep one of the two.")
            key_lines[key] = _line(key_node)
            self.origins.lines[".".join(child_path)] = key_lines[key]
            mapping[key] = self.value(child, child_path)
        return mapping

    def _merge(
        self, mapping: dict[str, Any], key_node: yaml.Node, node: yaml.Node, path: KeyPath
    ) -> None:
        """Add the keys that `<<` brings in, except those that the mapping has already."""
        for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            shared = self.value(source, (*path, "<<"))
            if not isinstance(shared, dict):
                raise self._error(key_node, path, "<< needs keys to merge", QUOTE_HINT)
            for key, value in shared.items():
                mapping.setdefault(key, value)

    def _check_limits(self, node: yaml.Node, path: KeyPath) -> None:
        """Refuse a node that takes the config past its depth or size limit, or has a custom tag."""
        self._values += 1
        self._characters += sum(map(len, path))
        if isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
        if len(path) > MAX_NESTING:
            raise self._error(node, path[:2], TOO_DEEP, "an alias cannot contain itself.")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            problem = f"it expands past {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise self._error(node, path[:2], problem, "use fewer aliases and shorter lists.")
        if node.tag not in _TAGS:
            raise self._error(node, path, f"the tag {node.tag} has no meaning here", QUOTE_HINT)

    def _error(self, node: yaml.Node, path: KeyPath, problem: str, hint: str) -> RegxError:
        place = f"{self.origins.file}, line {_line(node)}, {'.'.join(path)}"
        return RegxError(f"{place.removesuffix(', ')}: {problem}.", hint)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def from_python(setting: Any, key: str) -> Any:
    """Convert Python values to the text, lists and dicts that a YAML file would give."""
    count = 0

    def convert(value: Any, depth: int, name: str = "") -> Any:
        nonlocal count
        count += 1
        if depth > MAX_NESTING or count > MAX_VALUES:
            problem = TOO_DEEP if depth > MAX_NESTING else f"more than {MAX_VALUES:,} values"
            raise RegxError(f"{key}: {problem}.", "a config holds settings, not data.")
        if isinstance(value, BaseModel):
            value = value.model_dump()
        # A pandas Series is a list of its values, except where a key takes values by column.
        by_column = name.endswith(_BY_COLUMN) and hasattr(value, "items")
        if isinstance(value, Mapping) or by_column:
            return {
                str(label): convert(child, depth + 1, str(label)) for label, child in value.items()
            }
        if isinstance(value, bytes | os.PathLike):
            return os.fsdecode(value)
        is_single = isinstance(value, str) or getattr(value, "ndim", None) == 0
        if isinstance(value, Iterable) and not is_single:
            return ["null" if child is None else convert(child, depth + 1) for child in value]
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value)

    return convert(setting, 0, key)
