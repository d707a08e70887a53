"""The DVC pipeline of a study folder, as the flow drives it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from marklearn.errors import MarklearnError, NetworkError, system_errors_explained
from marklearn.files import file_lock
from marklearn.runtime.cluster import check_options
from marklearn.study.workspace import stage_outcome
from marklearn.study.workspace.dvc_command import dvc
from marklearn.study.workspace.folder import WAITING, Study
from marklearn.study.workspace.scaffold import copy_with_overrides
from marklearn.study.workspace.upgrade import require_current
from marklearn.terminal import note

__all__ = [
    "exclusive",
    "is_network_failure",
    "overridden_copy",
    "run_stage",
    "stages",
    "summary",
    "summary_page",
]


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Hold the study for one run. Another run waits, where DVC alone would fail."""
    study = Study.open(folder)
    require_current(study)
    with system_errors_explained(), file_lock(study.state / "run.lock", WAITING):
        yield


def overridden_copy(folder: str, overrides: Mapping[str, Any]) -> str:
    """Return a copy of the study with other values in params.yaml. Use it inside `exclusive`."""
    return str(copy_with_overrides(Study.open(folder), overrides))


def stages(folder: str) -> list[str]:
    """List dvc.yaml's stages level by level, so that bad data shows before any long stage."""
    _drop_unfinished_record(Path(folder) / "dvc.lock")
    chart = dvc(Path(folder), "dag", "--mermaid")
    names = dict(re.findall(r'(\w+)\["(.*)"\]', chart))
    graph: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(names, ()))
    for before, after in re.findall(r"(\w+)-->(\w+)", chart):
        graph.add(after, before)
    return [names[node] for node in graph.static_order()]


def run_stage(
    folder: str, name: str, cluster: str | None = None, workers: int | None = None
) -> None:
    """Run one stage if DVC finds it stale. A train stage uses the Dask cluster or the workers."""
    check_options(cluster, workers)
    note(f"[{name}]")
    with TemporaryDirectory() as scratch:
        outcome = Path(scratch) / "outcome.json"
        environment = {stage_outcome.VARIABLE: str(outcome)}
        if cluster or workers:
            environment["MARKLEARN_CLUSTER"] = cluster or ""
            environment["MARKLEARN_WORKERS"] = str(workers or "")
        try:
            dvc(Path(folder), "repro", "--single-item", name, environment=environment)
        except MarklearnError as error:
            raise stage_outcome.failure(outcome) or error from None
        if not outcome.exists():
            note("  up to date")


def summary(folder: str) -> str:
    return Study.open(folder).summary()


def summary_page(folder: str) -> str:
    """Return the summary as Markdown, with links to its runs in MLflow."""
    from marklearn.study.report.artifact import summary_markdown

    study = Study.open(folder)
    return f"```\n{study.summary()}\n```" if study.settings.screening else summary_markdown(study)


def is_network_failure(error: object) -> bool:
    return isinstance(error, NetworkError)


def _drop_unfinished_record(path: Path) -> None:
    """DVC writes dvc.lock in place, so a kill can cut it short. Its run cache restores it."""
    if path.exists() and not path.read_bytes().endswith(b"\n"):
        note(f"{path}: it was cut short, so DVC writes it again.")
        path.unlink()
