"""A dataset's results file, and which code made it. The report and MLflow are both made from it."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from marklearn.errors import InputError
from marklearn.files import write_json

# Version 1 had no predictions by document, and up to version 2 micro-F1 stood under "accuracy".
RESULTS_VERSION = 3
_FILE = "results.json"


def git_commit(folder: Path) -> str:
    """Return the commit, with "-dirty" after a change that running the study did not make."""
    try:
        commit = _git(folder, "rev-parse", "HEAD")
        status = ["status", "--porcelain", "--untracked-files=no", "--", ":/"]
        changes = _git(folder, *status, ":(exclude)dvc.lock", ":(exclude)metrics.json")
        # A copy with overrides has settings that no commit holds.
        has_settings = _git(folder, "ls-files", "params.yaml")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return commit if has_settings and not changes else f"{commit}-dirty"


def undated() -> dict[str, str]:
    """Return an environment in which the same files make the same commit, which results name."""
    return os.environ | dict.fromkeys(
        ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z"
    )


def _git(folder: Path, *arguments: str) -> str:
    # A lock on the index would outlast a kill, and stop the user's next commit.
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


@dataclass(frozen=True)
class Cell:
    """One training run."""

    method: str
    budget: int
    seed: int
    _: KW_ONLY
    # An experiment's cell sets one of these three. Only so many documents keep their rationales:
    highlighted: int | None = None
    # The share of the rationales that a lazy annotator marks.
    lazy_share: float | None = None
    # "random" or "active", in place of the protocol's order.
    order: str | None = None

    @property
    def experiment(self) -> str:
        if self.highlighted is not None:
            return "partial"
        if self.lazy_share is not None:
            return "lazy"
        return "selection" if self.order else "curves"

    @property
    def variant(self) -> str:
        """The suffix that sets an experiment's cell apart from the learning curves', or ""."""
        if self.highlighted is not None:
            return f"highlighted-{self.highlighted}"
        return (self.order or "") if self.lazy_share is None else f"lazy-{self.lazy_share}"

    @property
    def family(self) -> str:
        """The name shared by the cells that run the same code with the same settings."""
        return f"{self.experiment}/{self.method}"


@dataclass(frozen=True)
class CellResult(Cell):
    # Of the training documents' ids: cells that a t-test pairs have the same one.
    documents_hash: str
    # On the test split. With several labels a document, both accuracies are micro-F1.
    accuracy: float
    macro_f1: float
    # None if the study holds out no validation documents.
    validation_accuracy: float | None
    chosen: Mapping[str, float]
    # In the training documents.
    rationales: int | None = None
    # The fields of a `Trace`, if the encoder was fine-tuned.
    trace: Mapping[str, Any] | None = None
    validation_macro_f1: float | None = None
    # For each test document of its seed, in the words of `predictions.as_text`.
    predictions: str | None = None

    def repeatable(self) -> "CellResult":
        """Return the result without its peak memory, which differs from run to run."""
        kept = {name: each for name, each in (self.trace or {}).items() if name != "peak_memory_mb"}
        return replace(self, trace=kept or None)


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
    # Of the learning curves.
    cells: Sequence[CellResult]
    experiments: Sequence[CellResult] = field(default_factory=list)
    multi_label: bool = False
    # How many the methods could choose on. None is all.
    validation_documents: int | None = None
    # By `Cell.family`: the data, settings and code that its cells depend on.
    keys: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # The fields of a `Tested`.
    tested: Mapping[str, Any] | None = None

    def write(self, folder: Path) -> None:
        stored: dict[str, Any] = {"results_version": RESULTS_VERSION} | asdict(self)
        for name in ("cells", "experiments") if self.multi_label else ():
            stored[name] = [_renamed(cell, "accuracy", "micro_f1") for cell in stored[name]]
        write_json(folder / _FILE, stored)

    @classmethod
    def read(cls, folder: Path) -> "Results":
        path = folder / _FILE
        return cls.parse(path.read_bytes() if path.is_file() else "", path)

    @classmethod
    def parse(cls, text: str | bytes, path: Path | str) -> "Results":
        try:
            stored = json.loads(text)
            if (version := stored.pop("results_version")) in (1, 2, RESULTS_VERSION):
                for name in stored.keys() & {"cells", "experiments"}:
                    cells = (_renamed(cell, "micro_f1", "accuracy") for cell in stored[name])
                    stored[name] = [CellResult(**cell) for cell in cells]
                return cls(**stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path}: missing or damaged. Run the study again.") from None
        raise InputError(
            f"{path}: these results are of version {version}, and this marklearn reads "
            f"up to {RESULTS_VERSION}. Upgrade marklearn."
        )


def _renamed(cell: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    return {key.replace(old, new): value for key, value in cell.items()}
