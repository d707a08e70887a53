"""The versions of a study that DVC keeps: in its cache, which it trusts unread, and as copies."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from marklearn.errors import InputError, MarklearnError, full_disk, is_full_disk
from marklearn.files import file_digest
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.terminal import note

if TYPE_CHECKING:
    from dvc.repo import Repo


def reproduce(repository: "Repo", name: str) -> bool:
    """Run a stage if it is stale, or if what DVC keeps of it is damaged. Whether it ran."""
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
    """The stage, unless it was up to date."""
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
    """A folder's files or else the object itself, each with whether it matches its name."""
    path = Path(cache.oid_to_path(name))
    if not path.exists():
        return
    is_whole = file_digest(path, "md5") == name.removesuffix(".dir")
    if is_whole and name.endswith(".dir"):
        for entry in json.loads(path.read_bytes()):
            yield from _objects(cache, entry["md5"])
    else:
        yield path, is_whole


def adopt_cells(study: Study, dataset: str) -> None:
    """Put in the store the cells of the results that dvc.lock records, as a clone has no others."""
    from marklearn.study.execution.store import CellStore

    for results in _recorded_results(study, dataset):
        store = CellStore(study.state / "cells", results.keys)
        for cell in [*results.cells, *results.experiments]:
            if cell.family in results.keys and store.get(cell) is None:
                store.put(cell)


def _recorded_results(study: Study, dataset: str) -> list[Results]:
    """From the cache, since DVC deletes a stage's output before it runs the stage."""
    lock, wanted = study.root / "dvc.lock", study.output("train", dataset).relative_to(study.root)
    if not lock.exists() or wanted.as_posix().encode() not in lock.read_bytes():
        return []
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # They only save time.
    with suppress(DvcException, InputError), Repo(str(study.root)) as repository:
        return [
            _read_results(path)
            for output in repository.find_outs_by_path(str((study.root / wanted).absolute()))
            if output.hash_info
            for path, is_whole in _objects(output.cache, output.hash_info.value)
            if is_whole
        ]
    return []


def _read_results(path: Path) -> Results:
    with TemporaryDirectory() as folder:
        shutil.copyfile(path, Path(folder) / "results.json")
        return Results.read(Path(folder))


@dataclass(frozen=True)
class _Experiment(Study):
    """A copy that DVC deletes after its run. It shares the cells of the study that it is of."""

    original: Path

    @property
    def state(self) -> Path:
        return Study(self.original, self.settings).state


def original_folder(study: Study) -> Path:
    """The study's folder, or under `dvc exp run --temp` or `--queue` the one that it copies."""
    if given := os.environ.get("DVC_ROOT"):
        copies = Path(given).resolve() / ".dvc" / "tmp" / "exps"
        if study.root.resolve().is_relative_to(copies):
            return Path(given)
    return study.root


def study_of_stage() -> Study:
    study = Study.open(Path())
    original = original_folder(study)
    return study if original == study.root else _Experiment(study.root, study.settings, original)
