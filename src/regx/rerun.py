"""The run that the user asked for, written out again with a finding's flags applied to it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

from regx import flags
from regx.config import parse_setting
from regx.config.document import from_python
from regx.flags import Flag, FlagValues
from regx.result import Rerun

_BY_SPELLING = {spelling: flag for flag in flags.ALL for spelling in flag.spelling.split("/")}


def shell_command(command: str, source: str | None, flag_values: FlagValues, fix: str) -> str:
    """Write the run's command line again, with the flags in `fix` overriding the user's own."""
    replaced = {_key_set_by(flag, value) for flag, value in _parse_flags(fix)}
    words = ["regx", command, source] if source else ["regx", command]
    for flag in flags.ALL:
        passed = flag_values.get(flag.name)
        if passed is None or flag in (flags.JSON, flags.JOBS):
            continue
        for value in passed if isinstance(passed, list) else [passed]:
            if _key_set_by(flag, value) not in replaced:
                words += _shell_words(flag, value)
    return f"{shlex.join(words)} {fix}"


def python_rerun(command: str, source: Any, settings: Sequence[tuple[str, Any]]) -> Rerun:
    """Return a function from a finding's `fix` to the `regx.run(...)` call that applies it.

    A frame or a mapping is not kept, but written as the word `frame` or `config`.
    """
    if source is None:
        source_code = "None"
    elif isinstance(source, str | PathLike):
        source_code = repr(str(source))
    else:
        source_code = "config" if isinstance(source, Mapping) else "frame"
    plain_settings = {key: from_python(value, key) for key, value in settings}
    return partial(_python_call, command, source_code, plain_settings)


def _python_call(command: str, source_code: str, settings: dict[str, Any], fix: str) -> str:
    changed: dict[str, Any] = {}
    for flag, value in _parse_flags(fix):
        key = _key_set_by(flag, value)
        if flag == flags.SET:
            changed.update([parse_setting(value)])
        elif flag.kind == list[str]:
            changed.setdefault(key, []).append(value)
        else:
            changed[key] = value
    return f"regx.run({command!r}, {source_code}, {settings | changed!r})"


def _parse_flags(fix: str) -> Iterator[tuple[Flag, Any]]:
    """Yield each flag in a fix such as `--drop a --no-strict-pipeline`, with its value."""
    words = iter(shlex.split(fix))
    for word in words:
        flag = _BY_SPELLING[word]
        if flag.kind is bool:
            yield flag, not word.startswith("--no-")
        else:
            yield flag, next(words)


def _key_set_by(flag: Flag, value: Any) -> str:
    """Return the config key that a flag sets, or the flag's name if it sets none."""
    if flag == flags.SET:
        return str(value).partition("=")[0].strip()
    if flag.name == "model":
        return "models"
    return flag.key or flag.name


def _shell_words(flag: Flag, value: Any) -> list[str]:
    """Return the words that give a flag this value on the command line."""
    spelling, *negation = flag.spelling.split("/")
    if flag.kind is bool:
        return [spelling] if value else negation
    arguments = value if isinstance(value, tuple) else [value]
    return [spelling, *map(str, arguments)]
