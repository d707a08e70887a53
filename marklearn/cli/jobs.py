"""retrain and classify: what the flows of those names do, once and without Prefect."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from marklearn.cli.options import (
    Explain,
    Merge,
    MinConfidence,
    MultiLabel,
    Teacher,
    reads_data,
    trains,
)
from marklearn.learners.settings import TrainConfig

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

Folder = Annotated[
    Path, Argument(metavar="[DIR]", help="Keeps the models and the state. Paths start from it.")
]
Name = Annotated[str, Option("--name", metavar="NAME", help="The model in MLflow's registry.")]


@reads_data
@trains(without=["equal_classes", "descriptions"])
def retrain(
    reading: "ReadOptions",
    config: TrainConfig,
    folder: Folder = Path(),
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Labelled documents. Repeat it for several files.",
            show_default="the annotation projects in DIR",
        ),
    ] = None,
    name: Name = "classifier",
    held_out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Labelled documents to compare the models on.",
            show_default="the test split, or a fifth of the data",
        ),
    ] = None,
    descriptions: Annotated[
        Path | None, Option(metavar="FILE", help="A table of label and description.")
    ] = None,
    teacher: Teacher = None,
    merge: Merge = "intersection",
    multi_label: MultiLabel = False,
) -> None:
    """Train on changed annotations, and promote the model if it is no worse."""
    from marklearn import jobs

    report = jobs.retrain(
        folder,
        data=data,
        name=name,
        held_out=held_out,
        descriptions=descriptions,
        teacher=teacher,
        merge=merge,
        multi_label=multi_label,
        training=config.model_dump(exclude_unset=True),
        reading=_given(reading),
    )
    print(report.text)


@reads_data
def classify(
    reading: "ReadOptions",
    folder: Folder = Path(),
    inbox: Annotated[Path, Option(help="The folder that documents arrive in.")] = Path("inbox"),
    arxiv: Annotated[
        str | None, Option(metavar="QUERY", help="Read arXiv instead: a category or a query.")
    ] = None,
    days: Annotated[int, Option(help="With --arxiv: how far to look back.")] = 7,
    name: Name = "classifier",
    output: Annotated[
        Path, Option("--output", "-o", help="The folder that gets a file of each run's rows.")
    ] = Path("predictions"),
    output_format: Annotated[
        Literal["csv", "tsv", "xlsx", "jsonl"], Option(help="Of those files.")
    ] = "csv",
    explain: Explain = False,
    min_confidence: MinConfidence = 0.0,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A running Dask scheduler.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Local worker processes.")] = None,
) -> None:
    """Label what is new in a folder or on arXiv with the champion."""
    from marklearn import jobs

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
        reading=_given(reading),
        cluster=cluster,
        workers=workers,
    )
    print(report.text)
    report.raise_for_faults()


def _given(reading: "ReadOptions") -> dict[str, Any]:
    return {name: value for name, value in asdict(reading).items() if value}
