"""init, study and ui."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.options import EncoderName, Merge, named, reads_data
from marklearn.encoders import DEFAULT_ENCODER

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

StudyFolder = Annotated[Path, Argument(metavar="[DIR]", help="A study folder.")]


@reads_data
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    reading: "ReadOptions",
    preset: Annotated[str, Option(metavar="NAME", help="sample or paper.")] = "sample",
    data: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Study your own documents. Repeat it for several files."),
    ] = None,
    encoder: EncoderName = DEFAULT_ENCODER,
    merge: Merge = "intersection",
) -> None:
    """Make a study folder."""
    from marklearn.corpus.labels import labelled_records
    from marklearn.corpus.readers import read_documents
    from marklearn.study.scaffold import create_study

    own = None
    if data:
        own = data[0].resolve().stem, labelled_records(read_documents(data, reading), named(data))
    create_study(folder, preset, encoder, own, merge)
    print(f"Made the study. Run it with: marklearn study {shlex.quote(str(folder))}")


def study(folder: StudyFolder = Path()) -> None:
    """Run what is out of date in a study, and print its answer."""
    from marklearn.study.launch import run_study

    print(run_study(folder))


def ui(
    folder: StudyFolder = Path(),
    port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Compare a study's runs in MLflow."""
    from marklearn.study.ui import serve_ui

    serve_ui(folder, port, browser)
