"""The command-line flags that hints name, ready to paste into a shell."""

import shlex
from collections.abc import Sequence

from regx.phrases import yaml_list, yaml_text


def flag(name: str, value: str) -> str:
    return f"--{name} {shlex.quote(value)}"


def set_key(key: str, value: object) -> str:
    return flag("set", f"data.{key}={value}")


def add_to_key(key: str, given: Sequence[str], entry: str) -> str:
    """`--set` replaces a list, so the flag repeats what the list already holds."""
    plain = not given and yaml_text(entry) == entry
    return set_key(key, entry if plain else yaml_list([*given, entry]))
