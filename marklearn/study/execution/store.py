"""Finished cells, kept outside DVC's outputs, which DVC deletes before a rerun."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from marklearn.files import json_digest, read_json, write_json
from marklearn.study.results import Cell, CellResult, Results
from marklearn.study.workspace.folder import Study
from marklearn.terminal import note


@dataclass(frozen=True)
class CellStore:
    folder: Path
    # By `Cell.family`: the data, settings and code that its cells depend on.
    keys: Mapping[str, Mapping[str, Any]]

    def get(self, cell: Cell) -> CellResult | None:
        """Return the finished cell, or None if it is missing or damaged."""
        return _read(self._path(cell, "json"), lambda stored: CellResult(**stored))

    def put(self, result: CellResult) -> None:
        _write(self._path(result, "json"), asdict(result))

    def get_sequence(self, cell: Cell) -> list[int]:
        """Return the documents that this cell's method and seed have selected so far."""
        return _read(self._sequence_path(cell), list) or []

    def put_sequence(self, cell: Cell, sequence: list[int]) -> None:
        _write(self._sequence_path(cell), sequence)

    def checkpoint_path(self, cell: Cell) -> Path:
        return self._path(cell, "checkpoint")

    def _sequence_path(self, cell: Cell) -> Path:
        return self._place(cell, f"{cell.method}-{cell.seed}.sequence")

    def _path(self, cell: Cell, suffix: str) -> Path:
        parts = filter(None, [f"{cell.method}-{cell.budget}-{cell.seed}", cell.variant])
        return self._place(cell, f"{'-'.join(parts)}.{suffix}")

    def _place(self, cell: Cell, name: str) -> Path:
        # The name of a folder's own method has a colon, and that of a file may have slashes.
        return self.folder / json_digest(self.keys[cell.family])[:24] / re.sub(r"[:/\\]", ".", name)


def adopt_cells(study: Study, dataset: str) -> None:
    """Store the cells of the results that dvc.lock records, since a clone has no others."""
    output, lock = f"outputs/train/{dataset}", study.home / "dvc.lock"
    if not (lock.exists() and output.encode() in lock.read_bytes()):
        return
    import dvc.api

    try:
        # From DVC's cache: it deletes a stage's outputs before it runs the stage.
        text = dvc.api.read(f"{output}/results.json", repo=str(study.home), encoding="utf-8")
        results = Results.parse(text, output)
    except Exception:
        # They would only have saved time.
        return
    store = CellStore(study.state / "cells", results.keys)
    for cell in [*results.cells, *results.experiments]:
        if cell.family in results.keys and store.get(cell) is None:
            store.put(cell)


def with_peak_memory(study: Study, results: Results) -> Results:
    """Put back what a results file leaves out, for the fine-tuned cells that the store has."""
    store = CellStore(study.state / "cells", results.keys)

    def measured(cell: CellResult) -> CellResult:
        stored = store.get(cell) if cell.trace and cell.family in results.keys else None
        return stored if stored and stored.repeatable() == cell else cell

    cells, experiments = map(measured, results.cells), map(measured, results.experiments)
    return replace(results, cells=list(cells), experiments=list(experiments))


def _read(path: Path, parse: Callable[[Any], Any]) -> Any:
    try:
        with suppress(ValueError, KeyError, TypeError):
            entry = read_json(path)
            if entry["checksum"] == json_digest(entry["result"]):
                return parse(entry["result"])
    except FileNotFoundError:
        return None
    note(f"{path}: damaged, so this cell is trained again.")
    path.unlink(missing_ok=True)
    return None


def _write(path: Path, result: Any) -> None:
    write_json(path, {"checksum": json_digest(result), "result": result})
