"""The DVC pipeline of a study folder, as the flow drives it."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo
from networkx import topological_generations

from marklearn.errors import MarklearnError, NetworkError, system_errors_explained
from marklearn.files import file_lock
from marklearn.study.results import Results
from marklearn.study.workspace import internals, overrides, stage_errors
from marklearn.study.workspace.folder import WAITING, Study
from marklearn.study.workspace.scaffold import link_library
from marklearn.terminal import note

__all__ = [
    "Stage",
    "exclusive",
    "is_network_failure",
    "overridden",
    "run_stage",
    "stages",
    "summary",
    "summary_page",
    "track",
    "train_cells",
]


@dataclass(frozen=True)
class Stage:
    name: str
    uses_network: bool


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Hold the study for one run. Another run waits, where DVC alone would fail."""
    study = Study.open(folder)
    with system_errors_explained(), file_lock(study.state / "run.lock", WAITING):
        overrides.restore(study)
        link_library(study.root)
        internals.recover(study)
        yield


def overridden(folder: str, values: Mapping[str, Any] | None) -> AbstractContextManager[None]:
    """Give keys of params.yaml other values until the block ends. Use it inside `exclusive`."""
    return overrides.overridden(Study.open(folder), values or {})


def stages(folder: str) -> list[Stage]:
    """List dvc.yaml's stages level by level, so that bad data shows before any long stage."""
    study = Study.open(folder)
    for dataset in study.datasets:
        study.source(dataset)
    study.watch_own_files()
    with _repository(folder) as repository:
        return [
            Stage(stage.addressing, bool((stage.meta or {}).get("network")))
            for level in topological_generations(repository.index.graph.reverse())
            for stage in level
        ]


def run_stage(folder: str, name: str) -> None:
    """Run one stage if DVC finds it stale."""
    note(f"[{name}]")
    with _repository(folder) as repository, stage_errors.raising_failures_of_stage():
        if not internals.reproduce(repository, name):
            note("  up to date")


def train_cells(folder: str, cluster: str | None = None, workers: int | None = None) -> None:
    """Train the missing cells on Dask workers, so that the train stages only collect them."""
    from marklearn.study.execution import distributed

    study = Study.open(folder)
    with _repository(folder) as repository:
        datasets = internals.datasets_to_train(study, repository)
    distributed.train_missing(study, datasets, cluster, workers)


def track(folder: str) -> None:
    from marklearn.study.tracking import log_results

    study = Study.open(folder)
    if study.settings.screening:
        from marklearn.study import screening

        screening.track(study, study.datasets)
        return
    results = [Results.read(study.output("train", name)) for name in study.datasets]
    log_results(study, results, [*study.report.glob("report.html")])


def summary(folder: str) -> str:
    return Study.open(folder).summary()


def summary_page(folder: str) -> str:
    """Return the summary as Markdown, with links to its runs in MLflow."""
    from marklearn.study.report.artifact import summary_markdown

    study = Study.open(folder)
    return f"```\n{study.summary()}\n```" if study.settings.screening else summary_markdown(study)


def is_network_failure(error: object) -> bool:
    return isinstance(error, NetworkError)


@contextmanager
def _repository(folder: str) -> Iterator[Repo]:
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    path = os.environ.get("PATH", os.defpath)
    # Stages say `python`, which must be this one even if its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), path])
    try:
        # DVC names stages relative to the working folder.
        with chdir(folder), Repo(".") as repository:
            yield repository
    except DvcException as error:
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise MarklearnError(f"{Path(folder).resolve()}: DVC reports: {error}{cause}") from error
    finally:
        os.environ["PATH"] = path
