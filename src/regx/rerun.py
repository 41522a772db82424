"""The run that the user asked for, written out again with a finding's flags applied to it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from regx import flags
from regx.config import parse_setting
from regx.config.document import from_python
from regx.flags import Flag, FlagValues

_BY_SPELLING = {spelling: flag for flag in flags.ALL for spelling in flag.spelling.split("/")}


@dataclass(frozen=True)
class ShellCommand:
    """A run from the command line. Called with a fix, it returns the command that applies it."""

    command: str
    source: str | None
    flag_values: FlagValues

    def __call__(self, fix: str) -> str:
        replaced = {_key_set_by(flag, value) for flag, value in _parse_flags(fix)}
        words = ["regx", self.command]
        if self.source:
            words.append(self.source)
        for flag in flags.ALL:
            passed = self.flag_values.get(flag.name)
            if passed is None or flag in (flags.JSON, flags.JOBS):
                continue
            for value in passed if isinstance(passed, list) else [passed]:
                if _key_set_by(flag, value) not in replaced:
                    words += _shell_words(flag, value)
        return f"{shlex.join(words)} {fix}"


@dataclass(frozen=True)
class PythonCall:
    """A run from Python. Called with a fix, it returns the call of `regx.run` that applies it."""

    command: str
    source_code: str
    settings: Mapping[str, Any]

    @staticmethod
    def of(command: str, source: Any, settings: Sequence[tuple[str, Any]]) -> "PythonCall":
        """Record a call. A frame or a mapping is written as the word `frame` or `config`."""
        if source is None:
            source_code = "None"
        elif isinstance(source, str | PathLike):
            source_code = repr(str(source))
        else:
            source_code = "config" if isinstance(source, Mapping) else "frame"
        plain_settings = {key: from_python(value, key) for key, value in settings}
        return PythonCall(command, source_code, plain_settings)

    def __call__(self, fix: str) -> str:
        changed: dict[str, Any] = {}
        for flag, value in _parse_flags(fix):
            key = _key_set_by(flag, value)
            if flag == flags.SET:
                changed.update([parse_setting(value)])
            elif flag.kind == list[str]:
                changed.setdefault(key, []).append(value)
            else:
                changed[key] = value
        settings = dict(self.settings) | changed
        return f"regx.run({self.command!r}, {self.source_code}, {settings!r})"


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
