"""Label what is new in a folder or on arXiv with the champion, each document once."""

from collections.abc import Callable
from typing import Any, Literal

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from marklearn import jobs


# The job knows what is done already, and a step's result holds your documents, so Prefect neither
# caches nor stores it.
@task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def step(name: str, work: Callable[[], Any]) -> Any:
    """Run one step as a task: collect, predict or write."""
    return work()


@flow(name="classify", persist_result=False)
def classify(
    folder: str = ".",
    inbox: str = "inbox",
    arxiv: str | None = None,
    days: int = 7,
    name: str = "classifier",
    output: str = "predictions",
    output_format: Literal["csv", "tsv", "xlsx", "jsonl"] = "csv",
    explain: bool = False,
    min_confidence: float = 0.0,
    reading: dict[str, Any] | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> str:
    """Label the new documents with the champion. It fails last if an input could not be read."""
    report = jobs.classify(
        folder,
        inbox=inbox,
        arxiv=arxiv,
        days=days,
        name=name,
        output=output,
        output_format=output_format,
        explain=explain,
        min_confidence=min_confidence,
        reading=reading,
        cluster=cluster,
        workers=workers,
        run_step=step,
    )
    create_markdown_artifact(report.markdown, key="classify")
    report.raise_for_faults()
    return report.text
