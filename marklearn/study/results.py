"""A dataset's results file. The report and MLflow are both made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from marklearn.errors import InputError
from marklearn.files import read_json, write_json

RESULTS_VERSION = 1
_FILE = "results.json"


@dataclass(frozen=True)
class Cell:
    """One training run."""

    method: str
    budget: int
    seed: int


@dataclass(frozen=True)
class CellResult(Cell):
    # Of the training documents' ids: cells that a t-test pairs have the same one.
    documents_hash: str
    # On the test split.
    accuracy: float
    macro_f1: float
    validation_accuracy: float
    chosen: Mapping[str, float]


@dataclass(frozen=True)
class Results:
    dataset: str
    data_hash: str
    code_hash: str
    commit: str
    library_version: str
    device: str
    encoder: Mapping[str, Any]
    learner: Mapping[str, Any]
    cells: Sequence[CellResult]

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, {"results_version": RESULTS_VERSION} | asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Results":
        path = folder / _FILE
        try:
            stored = read_json(path)
            if (version := stored.pop("results_version")) == RESULTS_VERSION:
                return cls(**stored | {"cells": [CellResult(**cell) for cell in stored["cells"]]})
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path}: missing or damaged. Run the study again.") from None
        raise InputError(
            f"{path}: these results are of version {version}, and this marklearn reads "
            f"{RESULTS_VERSION}. Upgrade marklearn."
        )
