"""Writing files so that a crash leaves the old content or the new, never a part."""

import csv
import errno
import glob
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from marklearn.errors import InputError
from marklearn.terminal import note

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cache_folder() -> Path:
    """Where vectors and downloads are kept, for all of one user's studies and models."""
    if chosen := os.environ.get("MARKLEARN_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "marklearn"


def _sibling(path: Path, kind: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.{kind}")


def remove_temp_files(folder: Path, name: str | None = None) -> None:
    """Delete what killed writers left there, of one file or of all. No writer may be alive."""
    start = f".{glob.escape(name) if name else '*'}.{'[0-9a-f]' * 8}"
    for draft in [*folder.glob(f"{start}.partial*"), *folder.glob(f"{start}.previous")]:
        with suppress(OSError):
            (shutil.rmtree if draft.is_dir() else os.unlink)(draft)


@contextmanager
def file_lock(path: Path, waiting: str) -> Iterator[None]:
    """Hold a lock that ends with its process. If another holds it, say `waiting` and wait."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def lock_or_refuse(path: Path, refusal: str) -> AbstractContextManager[object]:
    """Take a lock that ends with its process. If another holds it, raise `refusal`."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A write that finds no room names no file, or only a draft."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and (not error.filename or ".partial" in str(error.filename)):
            error.filename = str(path)
        raise


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path = path.resolve()
    draft = _sibling(path, "partial")
    try:
        with _naming(path):
            yield draft
            _flush_to_disk(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    """The same, as an open UTF-8 file whose line ends are written as given."""
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def is_vacant(folder: Path) -> bool:
    """Whether writing a folder there would replace nothing."""
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty temporary folder that replaces `path` if the block succeeds."""
    path = path.resolve()
    draft, previous = _sibling(path, "partial"), _sibling(path, "previous")
    draft.mkdir()
    try:
        with _naming(path):
            yield draft
        if path == Path.cwd() and not any(path.iterdir()):
            # Replacing it would leave the user's shell in a folder that no longer exists.
            for entry in list(draft.iterdir()):
                entry.rename(path / entry.name)
            return
        if path.exists():
            path.rename(previous)
        draft.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def json_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_text(path: Path, text: str) -> None:
    with atomic_text(path) as file:
        file.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def spreadsheet_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        try:
            float(value)
        except ValueError:
            return f"'{value}"
    return value


def plain_text(value: Any) -> Any:
    """Undo `spreadsheet_text`, so that offsets into the text hold again."""
    is_guarded = isinstance(value, str) and value[1:] != value == spreadsheet_text(value[1:])
    return value[1:] if is_guarded else value


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], delimiter: str = ","
) -> None:
    with atomic_text(path) as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(spreadsheet_text, columns))
        writer.writerows([spreadsheet_text(row.get(name)) for name in columns] for row in rows)
