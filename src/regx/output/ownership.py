"""Telling the files that regx wrote from the user's.

A file is regx's only while its SHA-256 is in a hidden record beside it. Once edited, it is the
user's, and regx neither replaces nor deletes it.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from regx.errors import RegxError

RECORD = ".regx-files.json"

HashRecord = dict[str, list[str]]  # a file's name, and the hashes that regx may have left it with


def digest(path: Path) -> str | None:
    """The hash of a regular file. A link has none: regx never writes one."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_of(files: Mapping[str, bytes]) -> HashRecord:
    return {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}


def encode_record(record: HashRecord) -> bytes:
    return json.dumps(record, indent=1, sort_keys=True).encode() + b"\n"


def read_record(path: Path) -> HashRecord:
    """The record saved at this path. A missing or damaged one lists no files."""
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError):
        return {}
    entries = record.items() if isinstance(record, dict) else ()
    return {name: list(map(str, hashes)) for name, hashes in entries if isinstance(hashes, list)}


def require_replaceable(path: Path, record: HashRecord) -> None:
    """Raise if something is at this path that the record does not show to be regx's."""
    if os.path.lexists(path) and digest(path) not in record.get(path.name, ()):
        raise refusal(path, edited=path.name in record)


def refusal(path: Path, *, edited: bool) -> RegxError:
    """The error for a user's file that stands where regx would write."""
    why = "has changed since regx wrote it" if edited else "is not regx's own"
    return RegxError(
        f"{path} {why}, so it will not be overwritten.",
        "move or delete it, or write somewhere else.",
    )
