"""Label what is new in a folder or on arXiv with the champion, each document once."""

from typing import Literal

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from marklearn import jobs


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
    reading: dict[str, str] | None = None,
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
    )
    create_markdown_artifact(report.markdown, key="classify")
    report.raise_for_faults()
    return report.text
