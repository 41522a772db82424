"""Putting results on disk: whole or not at all, and never over a file that is not regx's.

Everything is first written under STAGING/new. A journal then names the entries, and each is
swapped with its live counterpart. Renaming the journal commits. Until then `_settle` undoes the
swaps, whether it runs in this process or, after a kill, in the next.
"""

import ctypes
import errno
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from regx.errors import RegxError
from regx.output.ownership import (
    RECORD,
    digest,
    encode,
    is_folder,
    link_user_files,
    locked,
    read_record,
    record_of,
    require_replaceable,
    retire,
    try_lock,
)

STAGING = ".regx-staging"
_OPEN, _CLOSED = "swapping.json", "swapped.json"
_EVERY_COMMAND_WRITES = ("summary.json", "config.yaml")
_TEMPORARY = re.compile(r"\.regx-[0-9a-f]{16}\.tmp")


def publish(out: Path, files: Mapping[str, bytes]) -> None:
    """Write `<command>/<file>` and top-level files; each command folder is replaced as a whole."""
    folders: dict[str, dict[str, bytes]] = {"": {}}
    for key, content in files.items():
        *parents, name = parts = key.split("/")
        if len(parents) > 1 or any(not part or part[0] == "." or "\\" in part for part in parts):
            raise ValueError(f"not <command>/<file> or <file>: {key!r}")
        folders.setdefault("".join(parents), {})[name] = content
    with _writing(out):
        _require_writable(out)
        out.mkdir(parents=True, exist_ok=True)
        out = out.resolve()  # the working directory may be one of the folders replaced
        with locked(out):
            _settle(out)
            _require_free(out, folders)
            try:
                _stage(out, folders)
                _require_free(out, folders)  # the user may have saved a file meanwhile
                _swap_in(out)
            finally:
                # The outcome is decided; what cannot be tidied now is left to the next run.
                with suppress(OSError):
                    _settle(out)


def check_writable(out: Path, names: Iterable[str]) -> None:
    """Fail before a long run if `publish` is bound to. A name with a suffix is a top-level file.

    A command is taken to write again the files that it wrote last time.
    """
    with _writing(out):
        _require_writable(out)
        if not out.is_dir():
            return
        with locked(out):
            _settle(out)
            for name in names:
                if Path(name).suffix:
                    _require_free(out, {"": [name]})
                else:
                    written = read_record(out / name / RECORD)
                    _require_free(out, {name: [*_EVERY_COMMAND_WRITES, *written]})


def write_new(path: Path, chunks: Iterable[bytes]) -> None:
    """Write one file that the user named, replacing only an unchanged one that regx wrote."""
    with _writing(path), ExitStack() as stack:
        if path.is_dir():
            raise RegxError(f"{path} is a folder.", "give the name of a file.")
        folder, record = path.parent, path.with_name(f".{path.name}.regx")
        require_replaceable(path, read_record(record))
        _require_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        content, note = (folder / f".regx-{secrets.token_hex(8)}.tmp" for _ in range(2))
        stack.callback(content.unlink, missing_ok=True)
        stack.callback(note.unlink, missing_ok=True)
        with locked(folder):
            _remove_abandoned(folder)
            file = stack.enter_context(content.open("xb"))
            try_lock(file.fileno())
        hashed = hashlib.sha256()
        for chunk in chunks:
            file.write(chunk)
            hashed.update(chunk)
        file.flush()
        os.fsync(file.fileno())
        with locked(folder):
            file.close()
            require_replaceable(path, read_record(record))
            # The record goes first and holds both hashes, so a kill leaves either file known.
            hashes = [hashed.hexdigest()]
            if previous := digest(path):
                hashes.append(previous)
                shutil.copymode(path, content)
            _write_synced(note, encode({path.name: hashes}))
            note.replace(record)
            content.replace(path)


def _stage(out: Path, folders: Mapping[str, Mapping[str, bytes]]) -> None:
    new = out / STAGING / "new"
    new.mkdir(parents=True)
    for folder, files in folders.items():
        if not files:
            continue
        (new / folder).mkdir(exist_ok=True)
        for name, content in files.items():
            _write_synced(new / folder / name, content)
        kept = {} if folder else read_record(out / RECORD)
        _write_synced(new / folder / RECORD, encode(kept | record_of(files)))
        if folder and is_folder(out / folder):
            link_user_files(out / folder, new / folder)


def _swap_in(out: Path) -> None:
    """Make the staged entries live. `_settle` must follow, whether or not this succeeds."""
    staging = out / STAGING
    journal = {entry.name: [_fingerprint(entry)] for entry in sorted((staging / "new").iterdir())}
    (staging / "old").mkdir()
    _write_synced(staging / "journal", encode(journal))
    (staging / "journal").rename(staging / _OPEN)
    for name in journal:
        _install(out, name)
    (staging / _OPEN).rename(staging / _CLOSED)


def _settle(out: Path) -> None:
    """Undo a swap that was not committed, and clear the staging folder."""
    staging = out / STAGING
    if not os.path.lexists(staging):
        return
    if not is_folder(staging):
        raise RegxError(f"{staging} is not regx's own, but regx needs that name.", "move it.")
    if (staging / _OPEN).exists():
        for name, fingerprints in read_record(staging / _OPEN).items():
            _undo(out, name, fingerprints)
        (staging / _OPEN).rename(staging / _CLOSED)
    if (staging / _CLOSED).exists():
        for folder in filter(is_folder, list(staging.glob("*/*"))):
            retire(folder, out / folder.name)
    shutil.rmtree(staging)


def _install(out: Path, name: str) -> None:
    live, new = out / name, out / STAGING / "new" / name
    if os.path.lexists(live):
        if _exchange(live, new):
            return
        live.rename(out / STAGING / "old" / name)
    new.rename(live)


def _undo(out: Path, name: str, fingerprints: list[str]) -> None:
    live, new, old = out / name, out / STAGING / "new" / name, out / STAGING / "old" / name
    if _fingerprint(live) in fingerprints and _fingerprint(new) not in fingerprints:
        if os.path.lexists(new):
            _install(out, name)  # a second exchange reverses the first
        else:
            live.rename(new)
    if os.path.lexists(old) and not os.path.lexists(live):
        old.rename(live)


def _fingerprint(entry: Path) -> str:
    return digest(entry / RECORD if is_folder(entry) else entry) or ""


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step; False where the system or the file system cannot."""
    if os.name != "posix":
        return False
    libc, a, b = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(here, a, here, b, swap) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(a, b, swap) == 0


def _write_synced(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk only here


def _require_free(out: Path, folders: Mapping[str, Iterable[str]]) -> None:
    for folder, names in folders.items():
        path = out / folder
        if folder and path.is_symlink():
            raise RegxError(
                f"{path} is a link, and regx replaces that folder as a whole.",
                "remove the link, or pass --out; the output folder itself may be a link.",
            )
        _require_writable(path)
        if (path / RECORD).is_dir():
            require_replaceable(path / RECORD, {})
        record = read_record(path / RECORD)
        for name in names:
            require_replaceable(path / name, record)


def _require_writable(folder: Path) -> None:
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise RegxError(f"{nearest} is not a folder.", "move it, or write somewhere else.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        hint = "change its permissions, or write somewhere else."
        raise RegxError(f"the folder {nearest} is not writable.", hint)


def _remove_abandoned(folder: Path) -> None:
    """Delete the temporaries of killed runs; a live run holds a lock on its own."""
    for path in folder.glob(".regx-*.tmp"):
        if _TEMPORARY.fullmatch(path.name) and path.is_file():
            with suppress(OSError):
                with path.open("rb") as file:
                    abandoned = try_lock(file.fileno())
                if abandoned:
                    path.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "free some space" if full else "check the path and its permissions"
        message = f"cannot write {path}: {error.strerror or error}."
        raise RegxError(message, f"{fix}, or write somewhere else.") from error
