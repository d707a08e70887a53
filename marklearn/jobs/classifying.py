"""classify: the champion labels what is new, and each document's row reaches exactly one file.

A hidden draft is written, the ledger commits to it, and only then does it get its name. So a
file that is taken away the moment it appears is not written again.
"""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from marklearn.corpus.record import Document
from marklearn.corpus.sources.arxiv_api import ArxivClient
from marklearn.errors import InputError, NetworkError, suggest
from marklearn.files import json_digest, remove_temp_files
from marklearn.jobs.base import STATE, Report, RunStep, job_lock, read_options, run_directly, within
from marklearn.jobs.inbox import Inbox
from marklearn.jobs.ledger import Ledger, open_ledger
from marklearn.jobs.shards import ClusterOptions, labelled
from marklearn.model.trained import Model
from marklearn.outputs.rows import RowOptions
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import writer_for
from marklearn.runtime.cluster import check_options
from marklearn.terminal import progress
from marklearn.tracking.registry import require_champion

_CATEGORY = re.compile(r"[a-z-]+(\.[A-Za-z*-]+)?")
_MOST_DAYS = 15_000
_ROWS_A_FILE = 100_000
_OUTPUT_FORMATS = ("csv", "tsv", "xlsx", "jsonl")


class Papers:
    def __init__(self, wanted: str, days: int) -> None:
        wanted = wanted.strip()
        if ":" not in wanted and not _CATEGORY.fullmatch(wanted):
            raise InputError(
                f'arxiv: "{wanted}" is neither a category, such as cs.CL, nor a query, such as '
                "abs:rationale AND cat:cs.CL."
            )
        if not 1 <= days <= _MOST_DAYS:
            raise InputError(f"days is {days}. Give a number from 1 to {_MOST_DAYS:,}.")
        self._query, self._days = wanted if ":" in wanted else f"cat:{wanted}", days

    def collect(self, ledger: Ledger) -> Report:
        """Queue the new abstracts.

        A paper appears days after its date, so each search overlaps the last one that finished.
        """
        now, last = datetime.now(UTC), ledger.last_search(self._query)
        since = (min(now, datetime.fromisoformat(last)) if last else now) - timedelta(self._days)
        found = 0
        with ledger.transaction():
            try:
                for paper in ArxivClient(cached=False).search(self._query, since, now):
                    found += 1
                    fields = {
                        "title": paper.title,
                        "categories": " ".join(paper.categories),
                        "submitted": paper.submitted.isoformat(),
                    }
                    document = Document(paper.id, paper.abstract, extra=fields)
                    ledger.offer(document, f"https://arxiv.org/abs/{paper.id}", ["arxiv", paper.id])
            except NetworkError as error:
                return Report([], [str(error)])
            ledger.end_search(self._query, now.isoformat())
        nothing = (
            f'arXiv has no paper for "{self._query}" since {since:%Y-%m-%d}. Is it spelt right?'
        )
        return Report([] if found else [nothing])


def deliver(ledger: Ledger, model: Model, folder: Path, template: Path) -> list[str]:
    """Empty the queue into files named after `template`, and say what each holds."""
    # Other jobs may write to the same place.
    mark = json_digest([str(folder.resolve()), template.stem])[:12]
    draft, lines = template.with_name(f".{mark}.draft"), []
    output = within(folder, template.parent)
    remove_temp_files(output, draft.name)
    classes = [str(label) for label in model.classes]
    while not ledger.is_empty():
        last, count = ledger.front(_ROWS_A_FILE)
        file = template.with_stem(f"{template.stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{last}")
        sheet = Sheet(partial(ledger.rows, last), count, classes, model.multi_label)
        writer_for(file)(within(folder, draft), sheet)
        _flush_names(output)
        lines.append(sheet.summary(within(folder, file)))
        ledger.begin_delivery(last, str(draft), str(file))
        finish_delivery(ledger, folder)
    return lines


def finish_delivery(ledger: Ledger, folder: Path) -> Path | None:
    """Name the draft that the ledger has committed to, if there is one."""
    if not (names := ledger.delivery()):
        return None
    draft, file = (within(folder, name) for name in names)
    if draft.exists():
        draft.replace(file)
        _flush_names(file.parent)
    ledger.end_delivery()
    return file


def _flush_names(folder: Path) -> None:
    """So that a rename outlasts a power cut. Not every system lets a folder be flushed."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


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
    run_step: RunStep = run_directly,
) -> Report:
    folder, options = Path(folder), RowOptions(explain, min_confidence)
    _check_output(within(folder, output), output_format, min_confidence)
    check_options(cluster, workers)

    with job_lock(folder, "classify", name), ExitStack() as stack:
        registry, version = require_champion(folder, name)
        model = stack.enter_context(registry.opened(version))
        texts = replace(read_options(folder, reading), only_text=True, join_title=model.join_title)
        feed = (
            Papers(arxiv, days)
            if arxiv
            else Inbox(folder, within(folder, inbox), within(folder, output), texts)
        )
        ledger = stack.enter_context(open_ledger(folder / STATE / f"classified-{name}.db"))
        late = finish_delivery(ledger, folder)
        lines = [f"Finished {late}, which an interrupted run had written."] if late else []
        intake = run_step("collect", partial(feed.collect, ledger))
        if ledger.is_empty():
            lines.append("Nothing is new.")
        else:
            dask = ClusterOptions(cluster, workers)
            run_step("predict", partial(_label, ledger, model, version, options, dask))
            lines.append(f'Labelled with version {version} of "{name}".')
            template = Path(output, f"{name}.{output_format}")
            lines += run_step("write", partial(deliver, ledger, model, folder, template))
    return Report([*lines, *intake.lines], intake.faults)


def _check_output(output: Path, output_format: str, min_confidence: float) -> None:
    if output.is_file():
        raise InputError(f"{output}: it is a file. Name a folder for the predictions.")
    if output_format not in _OUTPUT_FORMATS:
        choices = suggest(output_format, _OUTPUT_FORMATS)
        raise InputError(f'there is no output format "{output_format}". {choices}')
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence is {min_confidence}. Give a probability from 0 to 1.")


def _label(
    ledger: Ledger, model: Model, version: str, options: RowOptions, dask: ClusterOptions
) -> None:
    """Give the whole queue its rows. An interrupted run's are kept if this one would match them."""
    labeller = json_digest([version, model.classes, asdict(options)])
    count, characters = ledger.backlog(labeller)
    queue, needed = ledger.unlabelled(labeller, version), dask.is_needed(model, characters)
    with (
        labelled(model, options, queue, dask if needed else None) as shards,
        progress("Predicting", count) as advance,
    ):
        for rows in shards:
            ledger.keep_rows(labeller, rows)
            advance(len(rows))
