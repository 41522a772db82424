"""The resolved config as YAML, which loads back equal."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from regx.config.fields import Section, evenly_spaced
from regx.config.penalties import DEFAULT_MODELS, keys_of
from regx.config.schema import Config
from regx.engine.penalties import OPTIONS, PENALTIES

_COMMAND_SECTIONS = (
    "paths",
    "duplicates",
    "stability",
    "effects",
    "interval",
    "decision",
    "evaluate",
    "expect",
)


def dump_config(config: Config, folder: Path | None = None) -> str:
    """Return YAML with every key. The data path is relative to `folder` if in the same project."""
    document = config.model_dump()
    table = config.data.path
    if folder is not None and table is not None and _in_same_project(table, folder.resolve()):
        document["data"]["path"] = _relative(table, folder)
    for name, model in (config.models or {}).items():
        settings = model.model_dump(include=set(keys_of(name)))
        for key, value in settings.items():
            if key in OPTIONS and isinstance(value, tuple):
                settings[key] = _as_range_if_even(value)
        document["models"][name] = settings
    document["paths"]["sweep_ratios"] = _as_range_if_even(config.paths.sweep_ratios)
    for expectations in document["expect"].values():
        for key, expected in expectations.items():
            written = {name: entry for name, entry in expected.items() if entry is not None}
            expectations[key] = written["value"] if written.keys() == {"value"} else written
    return _yaml(document, width=100)


def commented_config(config: Config, folder: Path, notes: Sequence[str]) -> str:
    """Write a config to edit: the notes, then every common key, commented out if at its default."""
    lines = [f"# {part}" for note in notes for part in textwrap.wrap(note, 98) or [""]]
    lines += ["", f"name: {_inline(config.name)}"]
    for name in ("data", "features", "holdout", "cv"):
        lines += ["", f"{name}:", *_commented_section(getattr(config, name), folder)]
    other_models = (name for name in PENALTIES if name not in DEFAULT_MODELS)
    lines += [
        "",
        "# Listing models fits just those. With none, regx also tries curves and a log link.",
        f"# Others: {', '.join(other_models)}.",
    ]
    changed = config.model_dump(exclude_defaults=True)
    models = changed.get("models", {name: {} for name in config.contenders})
    model_lines = ["models:", *(f"  {name}: {_inline(keys)}" for name, keys in models.items())]
    lines += (f"# {line}" if config.automatic else line for line in model_lines)
    lines += (f"{key}: {_inline(changed[key])}" for key in changed if key in _COMMAND_SECTIONS)
    return "\n".join(line.rstrip() for line in lines) + "\n"


def _commented_section(section: Section, folder: Path) -> Iterator[str]:
    """Yield a line for each key of a section, with its description as a comment."""
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        is_default = value == field.get_default(call_default_factory=True)
        if is_default and key in ("builtin", "options"):
            continue
        if isinstance(value, Path):
            value = _relative(value, folder)
        setting = f"{key}: {'' if value is None else _inline(value)}"
        if is_default:
            setting = f"# {setting}"
        yield f"  {setting:<28} # {field.description}"


def _in_same_project(table: Path, folder: Path) -> bool:
    """Whether the table and a command's folder of results are likely to be moved together."""
    out = folder.parent
    results_root = out.parent.parent if out.parent.name == "outputs" else out.parent
    return any(
        project.name and table.is_relative_to(project) and folder.is_relative_to(project)
        for project in (Path.cwd(), table.parent, results_root)
    )


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # Windows has no relative path from one drive to another.
        return str(path)


def _as_range_if_even(ratios: tuple[float, ...]) -> Any:
    """Return a long list of evenly spaced values as {min, max, count}, and any other as it is."""
    low, high = ratios[0], ratios[-1]
    count = len(ratios)
    if count > 10 and low < high and ratios == evenly_spaced(low, high, count):
        return {"min": low, "max": high, "count": count}
    return ratios


def _inline(value: Any) -> str:
    """Write a value as YAML on one line."""
    in_brackets = _yaml([value], width=1 << 30).strip()
    return in_brackets[1:-1]


def _yaml(value: Any, width: int) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)


class _Dumper(yaml.SafeDumper):
    """Writes lists in brackets, and paths as text."""


def _represent_text(dumper: _Dumper, text: str | Path) -> yaml.Node:
    # Only double quotes keep every kind of line break as it is.
    style = None if str(text).isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


def _represent_list(dumper: _Dumper, values: Sequence[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", values, flow_style=True)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_multi_representer(Path, _represent_text)
_Dumper.add_representer(list, _represent_list)
_Dumper.add_representer(tuple, _represent_list)
