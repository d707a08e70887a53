"""init, study, stage, ui and serve."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.options import named, reads_data
from marklearn.corpus.merge import Strategy
from marklearn.encoders import DEFAULT_ENCODER
from marklearn.errors import InputError
from marklearn.study.workspace.presets import PRESETS

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

StudyFolder = Annotated[Path, Argument(metavar="[DIR]", help="A study folder.")]
Cluster = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        envvar="MARKLEARN_CLUSTER",
        help="A running Dask scheduler, such as tcp://10.0.0.5:8786.",
    ),
]
Workers = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        envvar="MARKLEARN_WORKERS",
        help="Local worker processes.",
        show_default="one a core, or a GPU",
    ),
]


@reads_data
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    reading: "ReadOptions",
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(PRESETS)}.",
        ),
    ] = "sample",
    data: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Study your own documents. Repeat it for several files."),
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A Hugging Face model or folder, or tfidf to work offline.",
            show_default=f"the preset's, or {DEFAULT_ENCODER}",
        ),
    ] = None,
    merge: Annotated[
        Strategy | None,
        Option(
            help="Keep the words that all, any or most annotators marked.",
            show_default="the preset's, or intersection",
        ),
    ] = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="With --data: part its labels at each ; and |.")
    ] = False,
    descriptions: Annotated[
        Path | None, Option(metavar="FILE", help="With --data: a table of label and description.")
    ] = None,
) -> None:
    """Make a study folder."""
    from marklearn.corpus.labels import labelled_records
    from marklearn.corpus.loading import read_records
    from marklearn.study.workspace.scaffold import create_study

    own = None
    if data:
        records = labelled_records(read_records(data, reading), named(data), multi_label or None)
        if multi_label and all(len(record.labels) < 2 for record in records):
            raise InputError(
                f"{named(data)}: a multi-label study needs a document with two labels."
            )
        own = data[0].resolve().stem, records
    create_study(folder, preset, encoder, own, merge, descriptions)
    print(f"Made the study. Run it with: marklearn study {shlex.quote(str(folder))}")


def study(folder: StudyFolder = Path(), cluster: Cluster = None, workers: Workers = None) -> None:
    """Run what is out of date in a study, and print its answer."""
    from marklearn.runtime.cluster import check_options
    from marklearn.study.workspace.launch import run_study

    check_options(cluster, workers)
    print(run_study(folder, cluster, workers))


def stage(
    name: Annotated[str, Argument(metavar="NAME", help="A stage of dvc.yaml, such as train.")],
    dataset: Annotated[
        str | None, Argument(metavar="[DATASET]", help="A dataset of params.yaml.")
    ] = None,
    cluster: Cluster = None,
    workers: Workers = None,
) -> None:
    """Do one stage of the study in this folder. DVC runs this, as dvc.yaml says."""
    from marklearn.runtime.cluster import check_options
    from marklearn.study.stage import run

    check_options(cluster, workers)
    run(name, dataset, cluster, workers)


def ui(
    folder: StudyFolder = Path(),
    port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Compare a study's runs in MLflow."""
    from marklearn.study.workspace.launch import serve_ui

    serve_ui(folder, port, browser)


def serve(
    folder: StudyFolder = Path(),
    port: Annotated[int, Option(min=1, max=65535, help="Prefect's, on 127.0.0.1.")] = 4200,
    mlflow_port: Annotated[int, Option(min=1, max=65535, help="MLflow's, on 127.0.0.1.")] = 5000,
) -> None:
    """Run the deployments of prefect.yaml, on their schedules and on demand."""
    from marklearn.service.serve import serve

    serve(folder, port, mlflow_port)
