"""From whatever the user named, and their flags, to a checked config."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from regx.builtin import TARGETS
from regx.config.commands import names_a_model
from regx.config.document import from_python, read_file
from regx.config.explain import validate
from regx.config.origins import Origins
from regx.config.overrides import apply
from regx.config.schema import Config, folder_name
from regx.errors import RegxError, did_you_mean

Source = str | Path | Mapping[str, Any] | None
_FILE_KEYS = (("data", "path"), *(("evaluate", key) for key in ("model", "table", "against")))


def load_config(source: Source, overrides: Sequence[tuple[str, Any]] = ()) -> Config:
    """Load a YAML file, a table, a built-in name or a mapping; None is the retail example."""
    config = _load(source, overrides)
    if config.data.path is None and config.data.builtin is None:
        hint = "set data.path and data.target, or data.builtin."
        raise RegxError(f"{config._origins.nearest(('data',))}: no data is named.", hint)
    return config


def config_for_frame(overrides: Sequence[tuple[str, Any]]) -> Config:
    """Make the config for a table that is already in memory, and so has no path."""
    config = _load({}, overrides)
    if config.data.path or config.data.builtin:
        hint = "leave data.path and data.builtin out of the settings."
        raise RegxError("the source is a data frame, but the settings name other data.", hint)
    if config.data.target is None:
        hint = 'pass it in the settings: {"data.target": "COLUMN"}.'
        raise RegxError("the column to predict is not named.", hint)
    return config


def _load(source: Source, overrides: Sequence[tuple[str, Any]]) -> Config:
    """Open a source, apply the overrides in order, and check the outcome."""
    flagged = {key for key, value in overrides if value is not None}
    if source is None and {"data.path", "data.target"} <= flagged:
        source = {}  # The user's own table should not get the example's name and grids.
    document, origins, file = _open(source)
    if document.get("data") is None:
        document["data"] = {}
    _make_paths_absolute(document, origins, Path() if file is None else file.parent)
    for key, value in overrides:
        apply(document, origins, key, value)
        if value is not None:
            _forget_replaced_data(document["data"], key)
    _make_paths_absolute(document, origins, Path())
    data = document["data"] if isinstance(document["data"], dict) else {}
    if document.get("name") is None:
        document["name"] = folder_name(file.stem if file else _data_name(data))
    # A table that is given a target of its own does not stand in for a built-in set.
    if flagged & {"data.path", "data.target"} and data.get("path") and data.get("target"):
        data.pop("builtin", None)
    return validate(document, origins)


def _forget_replaced_data(data: dict[str, Any], flagged_key: str) -> None:
    """When a flag switches the data source, drop the keys that described the previous source."""
    if flagged_key == "data.path":
        data.pop("options", None)
    if flagged_key == "data.builtin" and data.pop("path", None):
        data.pop("target", None)


def _open(source: Source) -> tuple[dict[str, Any], Origins, Path | None]:
    """Return the document, where its keys were written, and the config file if there is one."""
    if isinstance(source, Mapping):
        return from_python(source, "config"), Origins(), None
    name = "retail" if source is None else str(source)
    path = Path(name)
    if source is None or (name in TARGETS and not _holds_data(path)):
        if name == "retail":
            return read_file(Path(__file__).with_name("retail.yaml"))[0], Origins(), None
        return {"data": {"builtin": name}}, Origins(), None
    if not os.path.exists(name):  # noqa: PTH110 (Path.exists raises on some bad names)
        raise RegxError(f'"{name}" is not a file or a built-in data set.', _suggest(path))
    if path.suffix.lower() not in (".yaml", ".yml") or path.is_dir():
        return {"data": {"path": name}}, Origins(), None
    document, origins = read_file(path)
    if not isinstance(document, dict):
        raise RegxError(
            f"{path.name}: expected keys with values, starting with data.",
            "a whole config can be just this: data: {path: sales.csv, target: orders}",
        )
    return document, origins, path


def _holds_data(path: Path) -> bool:
    """Whether a path is a file or a Parquet folder, and not just a folder of results."""
    return path.is_file() or any(path.glob("*.parquet"))


def _suggest(path: Path) -> str:
    """Return the hint for a source that does not exist: a similar name, or else the choices."""
    try:
        nearby = [entry.name for entry in path.parent.iterdir()]
    except (OSError, ValueError):
        nearby = []
    hint = did_you_mean(path.name, [*TARGETS, *nearby] if len(path.parts) == 1 else nearby)
    return hint or f"give a YAML config, a table, or one of {', '.join(TARGETS)}."


def _make_paths_absolute(document: dict[str, Any], origins: Origins, folder: Path) -> None:
    """Resolve each key that names a file against the folder in which it was written."""
    for name, key in _FILE_KEYS:
        section = document.get(name)
        text = section.get(key) if isinstance(section, dict) else None
        if isinstance(text, str) and (key != "against" or names_a_model(text)):
            document[name][key] = _absolute(text, folder, origins.where(f"{name}.{key}"))


def _absolute(text: str, folder: Path, where: str) -> str:
    try:
        if not text or "\0" in text:
            raise ValueError(text)
        path = folder / (Path(text).expanduser() if text.startswith("~/") else text)
        # The last part stays as written: a link's own name says what format it holds.
        return str(path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name)
    except (OSError, RuntimeError, ValueError):
        raise RegxError(f"{where}: {text!r} is not a usable path.") from None


def _data_name(data: Mapping[str, Any]) -> str:
    """Return the name of the built-in set or of the table's file, to name the results by."""
    if data.get("builtin") or not isinstance(data.get("path"), str):
        return str(data.get("builtin", ""))
    return Path(data["path"].removesuffix(".gz")).stem
