"""Which files are regx's own, how everyone else's are kept safe, and whose turn it is to write.

A file is regx's only while its SHA-256 is in a record beside it. Once edited, it is the user's.
"""

import errno
import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from regx.errors import RegxError

if sys.platform != "win32":
    import fcntl

RECORD = ".regx-files.json"
LOCK_SECONDS = 60.0

Record = dict[str, list[str]]  # a file's name, and the hashes that regx may have left it with


def digest(path: Path) -> str | None:
    """The hash of a regular file. A link has none: regx never writes one."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_of(files: Mapping[str, bytes]) -> Record:
    return {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}


def encode(record: Record) -> bytes:
    return json.dumps(record, indent=1, sort_keys=True).encode() + b"\n"


def read_record(path: Path) -> Record:
    """A missing or damaged record claims nothing."""
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError):
        return {}
    entries = record.items() if isinstance(record, dict) else ()
    return {
        name: [str(known) for known in hashes]
        for name, hashes in entries
        if isinstance(hashes, list) and name == Path(name).name and name not in ("", "..")
    }


def is_ours(path: Path, record: Record) -> bool:
    return path.name in record and digest(path) in record[path.name]


def require_replaceable(path: Path, record: Record) -> None:
    if os.path.lexists(path) and not is_ours(path, record):
        why = "has changed since regx wrote it" if path.name in record else "is not regx's own"
        raise RegxError(
            f"{path} {why}, so it will not be overwritten.",
            "move or delete it, or write somewhere else.",
        )


def link_user_files(folder: Path, successor: Path) -> None:
    """Hard-link the user's files into the folder's successor, so that they never leave their paths.

    Whatever cannot be linked is moved over by `retire`.
    """
    record = read_record(folder / RECORD)
    for entry in folder.iterdir():
        if entry.name != RECORD and not is_ours(entry, record):
            _link(entry, successor / entry.name)
    _copy_access(folder, successor)


def _link(entry: Path, twin: Path) -> None:
    with suppress(OSError, NotImplementedError):
        if not is_folder(entry):
            os.link(entry, twin, follow_symlinks=False)
        elif os.path.ismount(entry) or not os.access(entry, os.R_OK | os.W_OK | os.X_OK):
            raise RegxError(
                f"{entry} cannot be moved, so the results around it cannot be replaced.",
                "make it writable, move it out, or write somewhere else.",
            )
        else:
            twin.mkdir()
            for child in entry.iterdir():
                _link(child, twin / child.name)
            _copy_access(entry, twin)


def _copy_access(folder: Path, twin: Path) -> None:
    with suppress(OSError, AttributeError):
        os.chown(twin, -1, folder.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(folder, twin)


def retire(old: Path, live: Path) -> None:
    """Remove a replaced folder: regx's files are deleted, and any others end up in `live`."""
    record = read_record(old / RECORD)
    for entry in list(old.iterdir()):
        if is_ours(entry, record):
            entry.unlink()
        elif entry.name != RECORD:
            live.mkdir(exist_ok=True)
            _rescue(entry, live / entry.name)
    (old / RECORD).unlink(missing_ok=True)
    old.rmdir()


def _rescue(entry: Path, home: Path) -> None:
    if is_folder(entry) and is_folder(home):
        for child in list(entry.iterdir()):
            _rescue(child, home / child.name)
        entry.rmdir()
    elif os.path.lexists(home) and os.path.samestat(entry.lstat(), home.lstat()):
        entry.unlink()
    else:
        # The name is taken only if the user saved a file in the middle of a swap.
        places = (home.with_stem(f"{home.stem}.kept{n}") if n else home for n in count())
        entry.rename(next(place for place in places if not os.path.lexists(place)))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def try_lock(descriptor: int) -> bool:
    """False only if someone else holds the lock, which the system frees when they die."""
    if sys.platform != "win32":
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno != errno.EWOULDBLOCK  # some network file systems have no locks
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make runs that write to one folder take turns."""
    if sys.platform == "win32":  # where a folder cannot be opened
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while not try_lock(descriptor):
            if time.monotonic() > deadline:
                hint = "let it finish, or write somewhere else."
                raise RegxError(f"another process is writing to {folder}.", hint)
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)
