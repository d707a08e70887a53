"""All that touches DVC's and Prefect's private files, mostly to repair what a kill leaves.

On a release that these functions were not checked against, they leave those files alone.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from filelock import FileLock, Timeout

from marklearn.errors import InputError, MarklearnError, full_disk, is_full_disk
from marklearn.files import file_digest
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study, copy_file
from marklearn.terminal import note

if TYPE_CHECKING:
    from dvc.repo import Repo

# The newest (major, minor) of each that tests/study/workspace/test_internals.py has passed with.
NEWEST_KNOWN = {"dvc": (3, 67), "prefect": (3, 9)}
# Prefect's new database takes about a quarter of it.
_MEGABYTES_TO_START = 8


@cache
def is_known(tool: str) -> bool:
    """Return whether the installed release's private files are known, and say so once if not."""
    if tuple(map(int, version(tool).split(".")[:2])) <= NEWEST_KNOWN[tool]:
        return True
    note(
        f"marklearn does not know the files of {tool} {version(tool)}, so it will not repair them "
        "after a kill or a full disk. The study runs as usual."
    )
    return False


def recover(study: Study) -> None:
    """Repair the files that DVC rewrites in place: it refuses to run once one is cut short."""
    temporary = study.root / ".dvc" / "tmp"
    if not temporary.parent.is_dir() or not is_known("dvc"):
        return
    from dvc.lock import LockError, make_lock
    from dvc.rwlock import RWLOCK_FILE

    temporary.mkdir(exist_ok=True)
    # A DVC command that is running holds this lock whenever it writes.
    with study.sole_stage(), suppress(LockError), make_lock(str(temporary / "lock")):
        _release_stale_claims(temporary / RWLOCK_FILE)
        _mend_lock_file(study.root / "dvc.lock", study.state / "dvc.lock.whole")
        _drop_cache_drafts(study.root / ".dvc" / "cache")


def _release_stale_claims(path: Path) -> None:
    """Drop dead processes' claims. DVC takes a zombie, or a reused pid, for a claim's owner."""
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
    """Replace a damaged dvc.lock by the last whole one, which is safe: DVC checks its hashes."""
    # A conflict of git's is the user's to settle.
    if not path.exists() or b"\n<<<<<<< " in path.read_bytes():
        return
    if _is_whole(path):
        copy_file(path, last_whole)
        return
    aside = path.replace(last_whole.with_suffix(".damaged"))
    note(f"{path}: it is damaged, so it is being made again. The old one is {aside}.")
    if last_whole.exists():
        copy_file(last_whole, path)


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


def _drop_cache_drafts(folder: Path) -> None:
    for draft in list(folder.rglob(".*.tmp")):
        draft.unlink()
    # DVC fails on a record of a run that it began and did not write.
    for record in list(folder.glob("runs/*/*/")):
        if not any(record.iterdir()):
            record.rmdir()


def reproduce(repository: "Repo", name: str) -> bool:
    """Run a stage if it is stale or DVC's copy of it is damaged, and return whether it ran."""
    if not is_known("dvc"):
        return bool(repository.reproduce(name, single_item=True))
    stage = repository.stage.get_target(name)
    _discard_damaged(stage)
    for output in stage.outs:
        if output.hash_info and output.exists and output.changed_checksum():
            note(f"{output}: it is not what dvc.lock records, so it is being replaced.")
    ran = _run(repository, name)
    # It may have been restored from an earlier run.
    if ran and _discard_damaged(ran):
        _run(repository, name, force=True)
    return bool(ran)


def _run(repository: "Repo", name: str, force: bool = False) -> Any:
    """Reproduce a stage and return it, or None if it was up to date."""
    from dvc.exceptions import DvcException

    try:
        ran = repository.reproduce(name, single_item=True, force=force)
    except DvcException as error:
        if is_full_disk(error):
            raise full_disk(Path(repository.root_dir)) from error
        raise
    for output in (output for stage in ran for output in stage.outs):
        # DVC only logs a copy that fails, and goes on.
        if output.use_cache and output.changed_cache():
            raise MarklearnError(
                f"{output.cache.path}: DVC could not keep a copy of {output}. Check whether the "
                "disk is full, and run the command again."
            )
    return ran[0] if ran else None


def _discard_damaged(stage: Any) -> bool:
    found = False
    for output in stage.outs:
        if output.hash_info and output.hash_name == "md5":
            for path, is_whole in _objects(output.cache, output.hash_info.value):
                if not is_whole:
                    note(f"{path}: DVC's copy of {output} is damaged, so it is being made again.")
                    path.unlink()
                    found = True
    return found


def _objects(cache: Any, name: str) -> Iterator[tuple[Path, bool]]:
    """Yield a cached file, or a cached folder's files, each with whether its hash is right."""
    path = Path(cache.oid_to_path(name))
    if not path.exists():
        return
    is_whole = file_digest(path, "md5") == name.removesuffix(".dir")
    if is_whole and name.endswith(".dir"):
        for entry in json.loads(path.read_bytes()):
            yield from _objects(cache, entry["md5"])
    else:
        yield path, is_whole


def datasets_to_train(study: Study, repository: "Repo") -> list[str]:
    """Return the datasets whose train stage is stale, and which DVC's cache cannot restore."""
    if not is_known("dvc"):
        return study.datasets
    from dvc.stage.cache import RunCacheNotFoundError

    datasets = []
    with repository.lock:
        for stage in repository.index.stages:
            kind, _, dataset = stage.addressing.partition("@")
            if kind != "train" or not dataset or stage.frozen or not stage.changed():
                continue
            try:
                # In memory only. A dry restore would otherwise go by what dvc.lock records.
                stage.save_deps()
                for output in stage.outs:
                    output.hash_info.value = None
                repository.stage_cache.restore(stage, dry=True)
            except RunCacheNotFoundError:
                datasets.append(dataset)
    return datasets


def recorded_results(study: Study, dataset: str) -> list[Results]:
    """Read the results that dvc.lock names from DVC's cache: it deletes them before a rerun."""
    lock, wanted = study.root / "dvc.lock", study.output("train", dataset).relative_to(study.root)
    if not (lock.exists() and wanted.as_posix().encode() in lock.read_bytes() and is_known("dvc")):
        return []
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # They only save time.
    with suppress(DvcException, InputError), Repo(str(study.root)) as repository:
        return [
            Results.read_file(path)
            for output in repository.find_outs_by_path(str((study.root / wanted).absolute()))
            if output.hash_info
            for path, is_whole in _objects(output.cache, output.hash_info.value)
            if is_whole
        ]
    return []


def study_of_stage() -> Study:
    """Open the working folder's study, which `dvc exp run --temp` or `--queue` makes a copy."""
    study, given = Study.open(Path()), os.environ.get("DVC_ROOT")
    if given and Path.cwd().resolve().is_relative_to(Path(given).resolve() / ".dvc/tmp/exps"):
        return Study(study.root, study.settings, copy_of=Path(given))
    return study


@cache
def prepare_prefect(home: Path) -> FileLock:
    """Set aside a damaged database, on which Prefect would restart its server for ever.

    The cache keeps the lock alive, so that no other run touches a database that is being made.
    """
    home.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(home).free < _MEGABYTES_TO_START * 2**20:
        raise full_disk(home)
    lock, database = FileLock(home / "start.lock"), home / "prefect.db"
    with suppress(Timeout):
        lock.acquire(blocking=False)
        if database.exists() and is_known("prefect") and not _has_served(database):
            aside = database.replace(home / "prefect.db.damaged")
            for name in ("prefect.db-wal", "prefect.db-shm", "prefect.db-journal"):
                (home / name).unlink(missing_ok=True)
            note(f"{database}: it is unfinished or damaged, so it is set aside as {aside.name}.")
    return lock


def _has_served(database: Path) -> bool:
    """Return whether the database is sound and has a flow, which shows its tables are whole."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            is_sound = connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            return is_sound and bool(connection.execute("SELECT 1 FROM flow LIMIT 1").fetchone())
    except sqlite3.Error as error:
        return error.sqlite_errorname not in ("SQLITE_ERROR", "SQLITE_CORRUPT", "SQLITE_NOTADB")
