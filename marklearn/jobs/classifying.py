"""classify: the champion labels what is new, each document once."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from marklearn.cluster import check_options
from marklearn.errors import InputError, suggest
from marklearn.files import json_digest
from marklearn.jobs.delivery import deliver, finish_delivery
from marklearn.jobs.inbox import Inbox
from marklearn.jobs.ledger import Ledger, open_ledger
from marklearn.jobs.papers import Papers
from marklearn.jobs.registry import require_champion
from marklearn.jobs.report import Report
from marklearn.jobs.shards import Crew, labelled
from marklearn.jobs.workplace import STATE, read_options, taking_turns, within
from marklearn.model.trained import Model
from marklearn.outputs.rows import RowOptions
from marklearn.progress import progress

_OUTPUT_FORMATS = ("csv", "tsv", "xlsx", "jsonl")


def classify(
    folder: str | Path = ".",
    *,
    inbox: str | Path = "inbox",
    arxiv: str | None = None,
    days: int = 7,
    name: str = "classifier",
    output: str | Path = "predictions",
    output_format: str = "csv",
    explain: bool = False,
    min_confidence: float = 0.0,
    reading: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> Report:
    folder, options = Path(folder), RowOptions(explain, min_confidence)
    _check_output(within(folder, output), output_format, min_confidence)
    check_options(cluster, workers)

    with taking_turns(folder, "classify", name):
        registry, version = require_champion(folder, name)
        texts = replace(read_options(folder, reading), only_text=True)
        feed = (
            Papers(arxiv, days)
            if arxiv
            else Inbox(folder, within(folder, inbox), within(folder, output), texts)
        )
        with open_ledger(folder / STATE / f"classified-{name}.db") as ledger:
            late = finish_delivery(ledger, folder)
            lines = [f"Finished {late}, which an interrupted run had written."] if late else []
            intake = feed.collect(ledger)
            if ledger.is_empty():
                lines.append("Nothing is new.")
            else:
                with registry.opened(version) as model:
                    _label(ledger, model, version, options, Crew(cluster, workers))
                lines.append(f'Labelled with version {version} of "{name}".')
                lines += deliver(ledger, model, folder, Path(output, f"{name}.{output_format}"))
    return Report([*lines, *intake.lines], intake.faults)


def _check_output(output: Path, output_format: str, min_confidence: float) -> None:
    if output.is_file():
        raise InputError(f"{output}: it is a file. Name a folder for the predictions.")
    if output_format not in _OUTPUT_FORMATS:
        choices = suggest(output_format, _OUTPUT_FORMATS)
        raise InputError(f'there is no output format "{output_format}". {choices}')
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence is {min_confidence}. Give a probability from 0 to 1.")


def _label(ledger: Ledger, model: Model, version: str, options: RowOptions, crew: Crew) -> None:
    """Give the whole queue its rows. An interrupted run's are kept if this one would match them."""
    labeller = json_digest([version, model.classes, asdict(options)])
    count, characters = ledger.backlog(labeller)
    queue, needed = ledger.unlabelled(labeller, version), crew.is_needed(model, characters)
    with (
        labelled(model, options, queue, crew if needed else None) as shards,
        progress("Predicting", count) as advance,
    ):
        for rows in shards:
            ledger.keep_rows(labeller, rows)
            advance(len(rows))
