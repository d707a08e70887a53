"""predict, evaluate and log."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from marklearn.cli.options import (
    Data,
    Device,
    Explain,
    Merge,
    MinConfidence,
    ModelFolder,
    check_output,
    reads_data,
)
from marklearn.terminal import counted, note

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


@reads_data
def evaluate(
    model: ModelFolder,
    data: Data,
    reading: "ReadOptions",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    merge: Merge = "intersection",
    device: Device = "auto",
) -> None:
    """Score a model and its evidence on labelled documents."""
    from marklearn.cli.views import scores_text
    from marklearn.corpus.loading import read_labelled
    from marklearn.model import evaluation
    from marklearn.model.storage import load_model

    loaded = load_model(model)
    reading = replace(reading, join_title=loaded.join_title)
    documents = read_labelled(data, reading, merge, loaded.multi_label, loaded.classes)
    tests = [document for document in documents if document.split == "test"]
    if 0 < len(tests) < len(documents):
        note(f"Scoring only the {counted(len(tests), 'document')} of the test split.")
    scores = evaluation.evaluate(loaded, tests or documents, loaded.open_encoder(device))
    if seen := scores["seen_in_training"]:
        note(f"warning: the model has learnt from {seen:,} of these, so the figures flatter it.")
    print(json.dumps(scores, indent=2, ensure_ascii=False) if as_json else scores_text(scores))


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
