"""Putting right what a kill or a full disk leaves in a study folder, before it runs again."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from marklearn.errors import full_disk
from marklearn.files import atomic_file, file_lock, remove_temp_files
from marklearn.study.workspace.folder import Study
from marklearn.terminal import note

# Prefect's new database takes about a quarter of it.
_MEGABYTES_TO_START = 8


@contextmanager
def sole_stage(study: Study) -> Iterator[None]:
    """Wait for any other stage, such as one that outlived its DVC, and drop dead ones' drafts."""
    with file_lock(
        study.state / "stage.lock", "Waiting for another stage of this study to finish."
    ):
        outputs = study.root / "outputs"
        for folder in (outputs, *outputs.glob("*/"), *study.state.glob("cells/*/")):
            remove_temp_files(folder)
        yield


def recover(study: Study) -> None:
    """DVC rewrites some of its files in place, and refuses to run once one is cut short."""
    from dvc.lock import LockError, make_lock
    from dvc.rwlock import RWLOCK_FILE

    temporary = study.root / ".dvc" / "tmp"
    if not temporary.parent.is_dir():
        return
    temporary.mkdir(exist_ok=True)
    # A DVC command that is running holds this lock whenever it writes.
    with sole_stage(study), suppress(LockError), make_lock(str(temporary / "lock")):
        _release_claims_of_the_dead(temporary / RWLOCK_FILE)
        _mend_lock_file(study.root / "dvc.lock", study.state / "dvc.lock.whole")
        _drop_cache_drafts(study.root / ".dvc" / "cache")


def _release_claims_of_the_dead(path: Path) -> None:
    """DVC takes a zombie, or a new process with the old number, for the claim's owner."""
    import psutil

    with suppress(FileNotFoundError, ValueError):
        claims, written = json.loads(path.read_bytes()), path.stat().st_mtime
        readers = [each for some in claims.get("read", {}).values() for each in some]
        for owner in [*readers, *claims.get("write", {}).values()]:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(owner["pid"])
                # Start times are known only to the second.
                if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < written + 2:
                    return
    path.unlink(missing_ok=True)


def _mend_lock_file(path: Path, last_whole: Path) -> None:
    """An older one does no harm, since DVC checks every hash in it."""
    # A conflict of git's is the user's to settle.
    if not path.exists() or b"\n<<<<<<< " in path.read_bytes():
        return
    if _is_whole(path):
        _copy(path, last_whole)
        return
    aside = path.replace(last_whole.with_suffix(".damaged"))
    note(f"{path}: it is damaged, so it is being made again. The old one is {aside}.")
    if last_whole.exists():
        _copy(last_whole, path)


def _is_whole(lock_file: Path) -> bool:
    from dvc.exceptions import DvcException
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from dvc.utils.strictyaml import load

    try:
        recorded, text = load(str(lock_file), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        return False
    # One that ends within an output's entry is still valid, and DVC fails on it later.
    stages = recorded.get("stages", {}).values()
    outputs = [output for stage in stages for output in stage.get("outs", [])]
    return text.endswith("\n") and all(output.keys() - {"path", "hash"} for output in outputs)


def _copy(source: Path, target: Path) -> None:
    with atomic_file(target) as draft:
        shutil.copyfile(source, draft)


def _drop_cache_drafts(folder: Path) -> None:
    for draft in list(folder.rglob(".*.tmp")):
        draft.unlink()
    # DVC fails on a record of a run that it began and did not write.
    for record in list(folder.glob("runs/*/*/")):
        if not any(record.iterdir()):
            record.rmdir()


@cache
def prepare_prefect(home: Path) -> FileLock:
    """Prefect restarts for ever a temporary server whose database it cannot open or write.

    The cache keeps the lock alive, so that no other run touches a database that is being made.
    """
    home.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(home).free < _MEGABYTES_TO_START * 2**20:
        raise full_disk(home)
    lock, database = FileLock(home / "start.lock"), home / "prefect.db"
    with suppress(Timeout):
        lock.acquire(blocking=False)
        if database.exists() and not _has_served(database):
            aside = database.replace(home / "prefect.db.damaged")
            for name in ("prefect.db-wal", "prefect.db-shm", "prefect.db-journal"):
                (home / name).unlink(missing_ok=True)
            note(f"{database}: it is unfinished or damaged, so it is set aside as {aside.name}.")
    return lock


def _has_served(database: Path) -> bool:
    """A server knows no flow before its tables are whole."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            is_sound = connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            return is_sound and bool(connection.execute("SELECT 1 FROM flow LIMIT 1").fetchone())
    except sqlite3.Error as error:
        return error.sqlite_errorname not in ("SQLITE_ERROR", "SQLITE_CORRUPT", "SQLITE_NOTADB")
