"""Predicting a whole file: checked first, then streamed, with flat memory."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

from marklearn import __version__
from marklearn.corpus.labels import class_position
from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line, to_record
from marklearn.errors import InputError, suggest
from marklearn.files import file_digest, json_digest
from marklearn.model.folder import MANIFEST, load_model
from marklearn.outputs.rows import Row, RowOptions, predicted_rows
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.spool import Spool, spool_for
from marklearn.outputs.writers import writer_for
from marklearn.progress import counted, muted, note, progress


@dataclass(frozen=True)
class Job:
    model: Path
    # Called twice: a bad row at the end of a file should not cost the hours before it.
    documents: Callable[[], Iterable[Document]]
    options: RowOptions
    sort_by: str | None = None
    device: str = "auto"


class _Run:
    def __init__(self, job: Job) -> None:
        self.job, self.model = job, load_model(job.model)
        self.classes = [str(label) for label in self.model.classes]
        self.sort_by = None if job.sort_by is None else self._class_named(job.sort_by)
        self.total, digest = 0, hashlib.sha256()
        # The second pass gives the readers' notes.
        with muted():
            for document in job.documents():
                digest.update(json_line(to_record(document)).encode())
                self.total += 1
        manifest = file_digest(job.model / MANIFEST)
        self.key = json_digest([__version__, manifest, digest.hexdigest(), asdict(job.options)])

    def rows(self, start: int = 0) -> Iterator[Row]:
        encoder = self.model.open_encoder(self.job.device, cached=False)
        remaining = islice(self.job.documents(), start, None)
        with progress("Predicting", self.total - start) as advance:
            for row in predicted_rows(self.model, encoder, remaining, self.job.options):
                yield row
                advance(1)

    def fill(self, spool: Spool) -> None:
        if spool.count:
            note(f"Resuming after {spool.count:,} of {counted(self.total, 'document')}.")
        for row in self.rows(spool.count):
            spool.append(row)

    def _class_named(self, name: str) -> str:
        if (position := class_position(name, self.classes)) is not None:
            return self.classes[position]
        raise InputError(
            f'--sort-by: the model has no class "{name}". {suggest(name, self.classes)}'
        )


def predict_to_stdout(job: Job) -> None:
    run = _Run(job)
    with TemporaryFile() as scratch:
        rows = run.rows()
        if run.sort_by is not None:
            run.fill(spool := Spool(scratch, run.key))
            rows = spool.rows(run.sort_by)
        sys.stdout.writelines(map(json_line, rows))


def predict_to_file(job: Job, output: Path) -> str:
    """Return a line that says what was written."""
    write = writer_for(output)
    run = _Run(job)
    with spool_for(output, run.key) as spool:
        run.fill(spool)
        rows = partial(spool.rows, run.sort_by)
        sheet = Sheet(rows, run.total, run.classes, run.model.multi_label)
        write(output, sheet)
        return sheet.summary(output)
