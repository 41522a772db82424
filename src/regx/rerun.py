"""The run that the user asked for, written out again with a finding's flags applied to it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from regx import flags
from regx.config import parse_setting
from regx.config.document import from_python
from regx.flags import Flag

_BY_SPELLING = {spelling: flag for flag in flags.ALL for spelling in flag.spelling.split("/")}


@dataclass(frozen=True)
class ShellCommand:
    """`given` has each flag's value, by the flag's name."""

    command: str
    source: str | None
    given: Mapping[str, Any]

    def __call__(self, fix: str) -> str:
        changed = {_key(flag, value) for flag, value in _parsed(fix)}
        words = ["regx", self.command, *filter(None, [self.source])]
        for flag in (own for own in flags.ALL if own not in (flags.JSON, flags.JOBS)):
            given = self.given.get(flag.name)
            for value in given if isinstance(given, list) else [] if given is None else [given]:
                words += [] if _key(flag, value) in changed else _words(flag, value)
        return f"{shlex.join(words)} {fix}"


@dataclass(frozen=True)
class PythonCall:
    command: str
    # As Python code.
    source: str
    settings: Mapping[str, Any]

    @staticmethod
    def of(command: str, source: Any, settings: Sequence[tuple[str, Any]]) -> "PythonCall":
        """A frame or a mapping is written as the word `frame` or `config`."""
        if source is None or isinstance(source, str | PathLike):
            code = repr(source and str(source))
        else:
            code = "config" if isinstance(source, Mapping) else "frame"
        return PythonCall(command, code, {key: from_python(own, key) for key, own in settings})

    def __call__(self, fix: str) -> str:
        changed: dict[str, Any] = {}
        for flag, value in _parsed(fix):
            if flag == flags.SET:
                changed.update([parse_setting(value)])
            elif flag.kind == list[str]:
                changed.setdefault(_key(flag, value), []).append(value)
            else:
                changed[_key(flag, value)] = value
        return f"regx.run({self.command!r}, {self.source}, {dict(self.settings) | changed!r})"


def _parsed(fix: str) -> Iterator[tuple[Flag, Any]]:
    words = iter(shlex.split(fix))
    for word in words:
        flag = _BY_SPELLING[word]
        yield flag, not word.startswith("--no-") if flag.kind is bool else next(words)


def _key(flag: Flag, value: Any) -> str:
    if flag == flags.SET:
        return str(value).partition("=")[0].strip()
    return flag.key or ("models" if flag.name == "model" else flag.name)


def _words(flag: Flag, value: Any) -> list[str]:
    on, *off = flag.spelling.split("/")
    if flag.kind is bool:
        return [on] if value else off
    return [on, *map(str, value if isinstance(value, tuple) else [value])]
