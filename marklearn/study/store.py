"""Finished cells, kept outside DVC's outputs, which DVC deletes before a rerun."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from marklearn.files import json_digest, read_json, write_json
from marklearn.study.results import Cell, CellResult


@dataclass(frozen=True)
class CellStore:
    folder: Path
    # By `Cell.family`: the data, settings and code that its cells depend on.
    keys: Mapping[str, Mapping[str, Any]]

    def get(self, cell: Cell) -> CellResult | None:
        """None if the cell is missing or damaged, so that it gets trained."""
        try:
            stored = _read_whole(self._path(cell, "json"))
            return CellResult(**stored) if stored else None
        except TypeError:
            return None

    def put(self, result: CellResult) -> None:
        _write(self._path(result, "json"), asdict(result))

    def get_sequence(self, cell: Cell) -> list[int]:
        """The documents that this cell's method and seed have selected so far."""
        return _read_whole(self._sequence_path(cell)) or []

    def put_sequence(self, cell: Cell, sequence: list[int]) -> None:
        _write(self._sequence_path(cell), sequence)

    def checkpoint_path(self, cell: Cell) -> Path:
        return self._path(cell, "checkpoint")

    def _sequence_path(self, cell: Cell) -> Path:
        return self._folder(cell) / f"{cell.method}-{cell.seed}.sequence"

    def _path(self, cell: Cell, suffix: str) -> Path:
        parts = filter(None, [f"{cell.method}-{cell.budget}-{cell.seed}", cell.variant])
        return self._folder(cell) / f"{'-'.join(parts)}.{suffix}"

    def _folder(self, cell: Cell) -> Path:
        return self.folder / json_digest(self.keys[cell.family])[:24]


def _read_whole(path: Path) -> Any:
    try:
        entry = read_json(path)
        return entry["result"] if entry["checksum"] == json_digest(entry["result"]) else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _write(path: Path, result: Any) -> None:
    write_json(path, {"checksum": json_digest(result), "result": result})
