"""The resolved config as YAML, which loads back equal."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from regx.config.fields import evenly
from regx.config.penalties import DEFAULT_MODELS, keys_of
from regx.config.schema import Config
from regx.engine.penalties import OPTIONS, PENALTIES

_COMMAND_SECTIONS = ("paths", "duplicates", "stability", "effects", "interval", "expect")


def dump_config(config: Config, folder: Path | None = None) -> str:
    """Given the `folder` that will hold it, a table of the same project is named from there."""
    document, path = config.model_dump(), config.data.path
    if folder is not None and path is not None and _one_project(path, folder.resolve()):
        document["data"]["path"] = _relative(path, folder)
    for name, model in (config.models or {}).items():
        document["models"][name] = keys = model.model_dump(include=set(keys_of(name)))
        keys |= {k: _compact(v) for k, v in keys.items() if k in OPTIONS and isinstance(v, tuple)}
    document["paths"]["sweep_ratios"] = _compact(config.paths.sweep_ratios)
    for command, expectations in config.expect.items():
        for key, expected in expectations.items():
            if expected.tolerance is None:
                document["expect"][command][key] = expected.value
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def commented_config(config: Config, folder: Path, notes: Sequence[str]) -> str:
    """A config to edit: the notes, then every common key, commented out where it is the default."""
    lines = [f"# {part}" for note in notes for part in textwrap.wrap(note, 98) or [""]]
    lines += ["", f"name: {_inline(config.name)}"]
    for name in ("data", "features", "holdout", "cv"):
        section, settings = getattr(config, name), []
        for key, field in type(section).model_fields.items():
            value = getattr(section, key)
            if key == "path" and value is not None:
                value = _relative(value, folder)
            default = value == field.get_default(call_default_factory=True)
            if not (default and key in ("builtin", "options")):
                setting = (
                    f"{'# ' if default else ''}{key}: {'' if value is None else _inline(value)}"
                )
                settings.append(f"  {setting:<28} # {field.description}")
        lines += ["", f"{name}:", *settings]
    others = (name for name in PENALTIES if name not in DEFAULT_MODELS)
    lines += [
        "",
        "# Listing models fits just those. With none, regx also tries curves and a log link.",
        f"# Others: {', '.join(others)}.",
    ]
    given = config.model_dump(exclude_defaults=True)
    models = given.get("models", {name: {} for name in config.contenders})
    listed = ["models:", *(f"  {name}: {_inline(keys)}" for name, keys in models.items())]
    lines += (f"# {line}" if config.automatic else line for line in listed)
    lines += (f"{key}: {_inline(given[key])}" for key in given if key in _COMMAND_SECTIONS)
    return "\n".join(line.rstrip() for line in lines) + "\n"


def _one_project(table: Path, folder: Path) -> bool:
    """Whether the table and a command's folder of results are likely to be moved together."""
    out = folder.parent
    around_out = out.parent.parent if out.parent.name == "outputs" else out.parent
    return any(
        project.name and table.is_relative_to(project) and folder.is_relative_to(project)
        for project in (Path.cwd(), table.parent, around_out)
    )


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # Windows has no relative path from one drive to another.
        return str(path)


def _inline(value: Any) -> str:
    text: str = yaml.dump(
        [value],
        Dumper=_Dumper,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=1 << 30,
    )
    return text.strip()[1:-1]


def _compact(ratios: tuple[float, ...]) -> Any:
    low, high, count = ratios[0], ratios[-1], len(ratios)
    if count > 10 and low < high and ratios == evenly(low, high, count):
        return {"min": low, "max": high, "count": count}
    return ratios


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str | Path):
            # Only double quotes keep every kind of line break as it is.
            style = None if str(data).isprintable() else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), style)
        if isinstance(data, list | tuple):
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)
        return super().represent_data(data)
