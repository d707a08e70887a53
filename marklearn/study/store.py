"""Finished cells, kept outside DVC's outputs, which DVC deletes before a rerun."""

from dataclasses import asdict, dataclass
from pathlib import Path

from marklearn.files import json_digest, read_json, write_json
from marklearn.study.results import Cell, CellResult


@dataclass(frozen=True)
class CellStore:
    """The cells of one combination of data, settings and code."""

    folder: Path

    def get(self, cell: Cell) -> CellResult | None:
        """None if the cell is missing or damaged, so that it gets trained."""
        try:
            entry = read_json(self._path(cell))
            is_whole = entry["checksum"] == json_digest(entry["result"])
            return CellResult(**entry["result"]) if is_whole else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def put(self, result: CellResult) -> None:
        stored = asdict(result)
        write_json(self._path(result), {"checksum": json_digest(stored), "result": stored})

    def _path(self, cell: Cell) -> Path:
        return self.folder / f"{cell.method}-{cell.budget}-{cell.seed}.json"
