"""Predicting a whole input: checked first, then streamed to disk, so that a stopped run resumes."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice, starmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from marklearn.corpus.labels import class_position
from marklearn.corpus.language import note_language
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line
from marklearn.encoders import DEFAULT_ENCODER, LARGE_ENCODER
from marklearn.errors import InputError, suggest
from marklearn.files import file_digest, json_digest
from marklearn.model.storage import MANIFEST, load_model
from marklearn.model.trained import in_batches
from marklearn.outputs.answers import project_answers
from marklearn.outputs.copies import Copies
from marklearn.outputs.passages import marked_colours
from marklearn.outputs.rows import Answer, Row, RowOptions, giving_way, predicted_rows, with_answer
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.spool import Spool, dump_document, load_document, spool_for
from marklearn.outputs.writers import writer_for
from marklearn.terminal import counted, note, progress
from marklearn.version import __version__


@dataclass(frozen=True)
class Job:
    model: Path
    data: Sequence[Path]
    reading: ReadOptions
    options: RowOptions
    sort_by: str | None = None
    device: str = "auto"
    # Its table of documents by label needs the evidence.
    is_workbook: bool = False


def predict_to_stdout(job: Job) -> None:
    with _started(job) as run, TemporaryFile() as scratch:
        if run.sort_by is None:
            rows: Iterator[Row] = starmap(run.decided, enumerate(run.predictions()))
        else:
            rows = run.fill(Spool(scratch, run.key)).rows()
        sys.stdout.writelines(map(json_line, rows))


def predict_to_file(job: Job, output: Path) -> str:
    """Return a line that says what was written."""
    write, job = writer_for(output), replace(job, is_workbook=output.suffix.lower() == ".xlsx")
    with _started(job) as run, spool_for(output, run.key) as spool:
        sheet = run.fill(spool)
        write(output, sheet)
        return sheet.summary(output)


def predict_to_folder(job: Job, output: Path) -> str:
    """Write highlighted copies and their index, and return a line that says so."""
    with (
        TemporaryFile() as attachments,
        _started(job, copies := Copies(output, job.data, attachments)) as run,
        spool_for(output, run.key) as spool,
    ):
        sheet = run.fill(spool)
        count = copies.write(sheet, partial(run.numbered_rows, spool))
        index = output / "index.html"
        return f"{sheet.summary(output)} Highlighted copies: {count:,}. Open {index}."


class _Run:
    """A model, and the documents of a job, which have all been read and checked."""

    def __init__(self, job: Job, documents: BinaryIO, copies: Copies | None) -> None:
        self._job, self._model, self._documents = job, load_model(job.model), documents
        self._model.check_reading(job.options.min_confidence, job.options.read_all)
        self._classes = [str(label) for label in self._model.classes]
        self.sort_by = None if job.sort_by is None else self._class_named(job.sort_by)
        sought = None if self.sort_by is None else self._classes.index(self.sort_by)
        explain = job.options.explain or (job.is_workbook and self._model.multi_label)
        self._options = replace(job.options, explain=explain, sought=sought if explain else None)
        answers = project_answers(job.data, self._model.classes)
        self._has_project = answers is not None
        self._answers: dict[int, Answer] = {}
        self.total, digest = 0, hashlib.sha256()
        reading = replace(job.reading, only_text=True, join_title=self._model.join_title)
        # A bad row at the end of a file should not cost the hours before it.
        for document in read_documents(job.data, reading):
            documents.write(line := dump_document(self._without_folder(document)).encode())
            digest.update(line)
            if answers and document.origin in answers:
                self._answers[self.total] = answers[document.origin]
            if copies and document.original:
                copies.add(self.total, document.original)
            self.total += 1
        if self._model.encoder_spec.name in (DEFAULT_ENCODER, LARGE_ENCODER):
            note_language(each.text for each in self._stored_documents())
        manifest = file_digest(job.model / MANIFEST)
        self.key = json_digest([__version__, manifest, digest.hexdigest(), asdict(self._options)])

    def predictions(self, start: int = 0) -> Iterator[Row]:
        encoder = self._model.open_encoder(self._job.device, cached=False)
        with progress("Predicting", self.total - start) as advance:
            for batch in in_batches(self._stored_documents(start)):
                yield from predicted_rows(self._model, encoder, batch, self._options)
                advance(len(batch))

    def decided(self, number: int, row: Row) -> Row:
        """Add people's answers. The spool has none, so that a resumed run gets the current ones."""
        return with_answer(row, self._answers.get(number, Answer())) if self._has_project else row

    def fill(self, spool: Spool) -> Sheet:
        """Predict what the spool lacks, and return all of its rows."""
        if spool.count:
            note(f"Resuming after {spool.count:,} of {counted(self.total, 'document')}.")
        for row in self.predictions(spool.count):
            spool.append(row)
        return Sheet(
            lambda: (row for _, row in self.numbered_rows(spool)),
            self.total,
            self._classes,
            self._model.multi_label,
            decided=self._has_project,
            ranked_by=self.sort_by,
            marked_colours=marked_colours(self._classes, self._model.training.colours),
        )

    def numbered_rows(self, spool: Spool) -> Iterator[tuple[int, Row]]:
        """Yield the rows in the output's order, each with its position in the input."""
        return ((number, self.decided(number, row)) for number, row in spool.rows(self.sort_by))

    def _stored_documents(self, start: int = 0) -> Iterator[Document]:
        self._documents.seek(0)
        return map(load_document, islice(self._documents, start, None))

    def _without_folder(self, document: Document) -> Document:
        """A file's folder is its given label only if it names a class, as "2023" does not."""
        is_class = all(class_position(each, self._classes) is not None for each in document.labels)
        if is_class or not document.original or self._job.reading.labels:
            return document
        extra = {"folder": document.label} | giving_way(document.extra, ["folder"])
        return replace(document, label=None, extra=extra)

    def _class_named(self, name: str) -> str:
        if (position := class_position(name, self._classes)) is not None:
            return self._classes[position]
        raise InputError(
            f'--sort-by: the model has no class "{name}". {suggest(name, self._classes)}'
        )


@contextmanager
def _started(job: Job, copies: Copies | None = None) -> Iterator[_Run]:
    with TemporaryFile() as documents:
        yield _Run(job, documents, copies)
