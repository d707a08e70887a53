"""predict and log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from marklearn.cli.options import (
    Data,
    Device,
    Explain,
    MinConfidence,
    ModelFolder,
    check_output,
    reads_data,
)
from marklearn.terminal import note

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions


@reads_data
def predict(
    model: ModelFolder,
    data: Data,
    reading: "ReadOptions",
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .jsonl, .csv, .tsv, .xlsx, .ris or .html file, or a folder for highlighted "
            "copies.",
        ),
    ] = None,
    explain: Explain = False,
    min_confidence: MinConfidence = 0.0,
    read_all: Annotated[
        bool,
        Option(
            "--read-all/--skim",
            help="Run the encoder on every document, or only where the words leave doubt, which "
            "is quicker and less accurate.",
        ),
    ] = True,
    sort_by: Annotated[
        str | None, Option(metavar="CLASS", help="Put the likeliest of this class first.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Label documents. With -o, an interrupted run resumes."""
    from marklearn.outputs.job import Job, predict_to_file, predict_to_folder, predict_to_stdout
    from marklearn.outputs.rows import RowOptions
    from marklearn.outputs.writers import WRITERS

    suffix = output.suffix.lower() if output else ""
    is_folder = output is not None and suffix not in WRITERS and (output.is_dir() or not suffix)
    options = RowOptions(explain or is_folder or suffix == ".html", min_confidence, read_all)
    job = Job(model, data, reading, options, sort_by, device)
    if output is None:
        predict_to_stdout(job)
    elif is_folder:
        note(predict_to_folder(job, output))
    else:
        check_output(output, data, reading)
        note(predict_to_file(job, output))


def log(
    model: ModelFolder,
    register: Annotated[
        str | None, Option(metavar="NAME", help="Also add it to the model registry.")
    ] = None,
) -> None:
    """Log a model to MLflow, and print its URI."""
    from marklearn.model.storage import load_model
    from marklearn.tracking import chosen_uri, tracking_uri
    from marklearn.tracking.models import log_model

    loaded = load_model(model)
    if not chosen_uri():
        note(f"Logging to {tracking_uri(Path())}.")
    print(log_model(loaded, register))
