"""Putting results on disk: whole or not at all, and never over a file that is not regx's.

Results are first written in full under STAGING/new. The previous files then move to STAGING/old,
and the new ones into their places. For as long as STAGING/old exists, `_recover` undoes those
moves, in this process or, after a kill, in the next. The user's files are never moved.
"""

import errno
import hashlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from regx.errors import RegxError
from regx.output.ownership import (
    RECORD,
    digest,
    encode_record,
    read_record,
    record_of,
    refusal,
    require_replaceable,
)

if sys.platform != "win32":
    import fcntl

STAGING = ".regx-swap"
LOCK_SECONDS = 60.0
_JOURNAL = "journal.json"  # the hashes of the staged files, by their paths in the output folder
_EVERY_COMMAND_WRITES = ("summary.json", "config.yaml")


def publish(out: Path, files: Mapping[str, bytes]) -> None:
    """Write `<command>/<file>` and top-level files, in place of those commands' earlier files."""
    folders: dict[str, dict[str, bytes]] = {}  # "" is the output folder itself
    for key, content in files.items():
        parts = key.split("/")
        *parents, name = parts
        if len(parents) > 1 or any(not part or part[0] == "." or "\\" in part for part in parts):
            raise ValueError(f"not <command>/<file> or <file>: {key!r}")
        folders.setdefault("".join(parents), {})[name] = content
    with _explaining_os_errors(out):
        _require_writable(out)
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            _recover(out)
            outgoing: dict[Path, str | None] = {}
            for folder, names in folders.items():
                outgoing |= _files_to_replace(out, folder, names)
            try:
                _swap(out, outgoing, _stage(out, folders))
            finally:
                with suppress(OSError):  # what cannot be tidied now is left to the next run
                    _recover(out)


def check_writable(out: Path, names: Iterable[str]) -> None:
    """Raise now, before a long run, any error that `publish` would raise afterwards.

    `names` are commands' folders or, with a suffix, top-level files. A command is assumed to
    write the same files as it did last time.
    """
    with _explaining_os_errors(out):
        _require_writable(out)
        if not out.is_dir():
            return
        with _locked(out):
            _recover(out)
            for name in names:
                if Path(name).suffix:
                    _files_to_replace(out, "", [name])
                else:
                    written = read_record(out / name / RECORD)
                    _files_to_replace(out, name, [*_EVERY_COMMAND_WRITES, *written])


def write_new(path: Path, chunks: Iterable[bytes]) -> None:
    """Write the chunks as one file that the user named, as `open_new` does."""
    with open_new(path) as file:
        file.writelines(chunks)


@contextmanager
def open_new(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file, and move it to `path` when the block succeeds.

    An existing file is replaced only if regx wrote it and the user has not edited it.
    """
    with _explaining_os_errors(path), ExitStack() as stack:
        if path.is_dir():
            raise RegxError(f"{path} is a folder.", "give the name of a file.")
        folder = path.parent
        record = path.with_name(f".{path.name}.regx")
        require_replaceable(path, read_record(record))
        _require_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        new_file, new_record = (folder / f".regx-{secrets.token_hex(8)}.tmp" for _ in range(2))
        stack.callback(new_file.unlink, missing_ok=True)
        stack.callback(new_record.unlink, missing_ok=True)
        with _locked(folder):
            _remove_abandoned(folder)
            file = stack.enter_context(new_file.open("x+b"))
            _try_lock(file.fileno())
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.seek(0)
        hashed = hashlib.file_digest(file, "sha256")
        with _locked(folder):
            file.close()
            require_replaceable(path, read_record(record))
            # The record goes first and holds both hashes, so a kill leaves either file known.
            hashes = [hashed.hexdigest()]
            if previous := digest(path):
                hashes.append(previous)
                shutil.copymode(path, new_file)
            _write_synced(new_record, encode_record({path.name: hashes}))
            new_record.replace(record)
            new_file.replace(path)


def _files_to_replace(out: Path, folder: str, names: Collection[str]) -> dict[Path, str | None]:
    """Return the earlier results that writing `names` in `folder` removes, with their hashes.

    Raises if any of the names would overwrite a file of the user's.
    """
    path = out / folder
    if folder and path.is_symlink():
        raise RegxError(
            f"{path} is a link, and regx does not write results through one.",
            "remove the link, or pass --out; the output folder itself may be a link.",
        )
    _require_writable(path)
    if (path / RECORD).is_dir():
        raise refusal(path / RECORD, edited=False)
    record = read_record(path / RECORD)
    for name in names:
        require_replaceable(path / name, record)
    # A command's stale files go too. Other top-level files belong to other commands.
    listed = (file for file in path.glob("*") if file.name in (record if folder else names))
    hashes = {Path(folder, file.name): digest(file) for file in listed}
    ours = {file: known for file, known in hashes.items() if known in record.get(file.name, ())}
    if os.path.lexists(path / RECORD):
        ours[Path(folder, RECORD)] = digest(path / RECORD)
    return ours


def _stage(out: Path, folders: Mapping[str, Mapping[str, bytes]]) -> list[str]:
    """Write the new files and their records under STAGING/new, and return their paths in it."""
    (out / STAGING).mkdir(exist_ok=True)
    staged = {}
    for folder, files in folders.items():
        (out / STAGING / "new" / folder).mkdir(parents=True, exist_ok=True)
        record = ({} if folder else read_record(out / RECORD)) | record_of(files)
        for name, content in {RECORD: encode_record(record), **files}.items():
            _write_synced(out / STAGING / "new" / folder / name, content)
            staged[Path(folder, name).as_posix()] = content
    _write_synced(out / STAGING / _JOURNAL, encode_record(record_of(staged)))
    return list(staged)


def _swap(out: Path, outgoing: Mapping[Path, str | None], incoming: Iterable[str]) -> None:
    """Move all the previous files out and then the new ones in, so that the two never mix.

    `outgoing` has the previous files' hashes, to detect an edit that the user saves meanwhile.
    """
    new = out / STAGING / "new"
    old = out / STAGING / "old"
    old.mkdir()
    for file in outgoing:
        _move(out / file, old / file)
    for key in incoming:
        require_replaceable(out / key, {})
        _move(new / key, out / key)
    for file, known in outgoing.items():
        if digest(old / file) != known:
            raise refusal(out / file, edited=True)
    old.rename(out / STAGING / "replaced")  # from here on, the new results stand


def _recover(out: Path) -> None:
    """Undo a swap that did not finish, and remove the staging folder."""
    staging = out / STAGING
    if not os.path.lexists(staging):
        return
    if staging.is_symlink() or not staging.is_dir():
        raise RegxError(f"{staging} is not regx's own, but regx needs that name.", "move it.")
    if (old := staging / "old").exists():
        journal = read_record(staging / _JOURNAL)
        for key in journal.keys() & _contents(out):
            if not (staging / "new" / key).exists() and digest(out / key) in journal[key]:
                (out / key).unlink()
        # Were this killed too, the next run must not take a restored file for an identical new one.
        (staging / _JOURNAL).unlink(missing_ok=True)
        for key in _contents(old):
            if not (old / key).is_dir() and not os.path.lexists(out / key):
                _move(old / key, out / key)
    shutil.rmtree(staging)


def _contents(folder: Path) -> list[str]:
    """The relative paths of what is in a folder and in its immediate subfolders."""
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    return [path.relative_to(folder).as_posix() for path in paths]


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    source.rename(target)


def _write_synced(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk only here


def _require_writable(folder: Path) -> None:
    """Raise unless the folder, or the nearest above it that exists, can be written in."""
    nearest = next(filter(os.path.lexists, (folder, *folder.absolute().parents)))
    if not nearest.is_dir():
        raise RegxError(f"{nearest} is not a folder.", "move it, or write somewhere else.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        hint = "change its permissions, or write somewhere else."
        raise RegxError(f"the folder {nearest} is not writable.", hint)


def _remove_abandoned(folder: Path) -> None:
    """Delete the temporary files of killed runs. A live run's file is locked, and is kept."""
    for path in filter(Path.is_file, folder.glob(f".regx-{'[0-9a-f]' * 16}.tmp")):
        with suppress(OSError):
            with path.open("rb") as file:
                abandoned = _try_lock(file.fileno())
            if abandoned:
                path.unlink()


def _try_lock(descriptor: int) -> bool:
    """Lock a file or folder until it is closed. False only if someone else holds the lock."""
    if sys.platform != "win32":
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno != errno.EWOULDBLOCK  # some network file systems have no locks
    return True


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make runs that write to one folder take turns."""
    if sys.platform == "win32":  # where a folder cannot be opened
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                hint = "let it finish, or write somewhere else."
                raise RegxError(f"another process is writing to {folder}.", hint)
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _explaining_os_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors in writing to this path into a `RegxError` with a hint."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "free some space" if full else "check the path and its permissions"
        message = f"cannot write {path}: {error.strerror or error}."
        raise RegxError(message, f"{fix}, or write somewhere else.") from error
