"""Predicting a whole file: checked first, then streamed to disk, so that a stopped run resumes."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from filelock import FileLock, Timeout

from marklearn.corpus.labels import class_position
from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line, to_record
from marklearn.errors import InputError, suggest
from marklearn.files import file_digest, json_digest
from marklearn.model.storage import MANIFEST, load_model
from marklearn.outputs.rows import Row, RowOptions, predicted_rows
from marklearn.outputs.writers import Sheet, writer_for
from marklearn.terminal import counted, muted, note, progress
from marklearn.version import __version__


class Spool:
    """The first line names the job. Rows of any other job are dropped."""

    def __init__(self, file: BinaryIO, job: str) -> None:
        self._file, self._header = file, f"{job}\n".encode()
        self.count, end = 0, 0
        file.seek(0)
        if file.readline() == self._header:
            end = file.tell()
            while _is_whole(file.readline()):
                self.count, end = self.count + 1, file.tell()
        file.seek(end)
        file.truncate()
        if not end:
            file.write(self._header)

    def append(self, row: Row) -> None:
        self._file.write(json_line(row).encode())
        self._file.flush()
        self.count += 1

    def rows(self, sort_by: str | None = None) -> Iterator[Row]:
        """In input order, or by falling probability of a class. Only offsets are held in memory."""
        if sort_by is None:
            yield from (row for _, row in self._placed_rows())
            return
        places = [
            (-row["probabilities"][sort_by] if row["probabilities"] else 1, offset)
            for offset, row in self._placed_rows()
        ]
        for _, offset in sorted(places):
            self._file.seek(offset)
            yield json.loads(self._file.readline())

    def _placed_rows(self) -> Iterator[tuple[int, Row]]:
        offset = self._file.seek(len(self._header))
        for line in self._file:
            yield offset, json.loads(line)
            offset += len(line)


@contextmanager
def spool_for(output: Path, job: str) -> Iterator[Spool]:
    """A spool beside the output. It is removed once the block has succeeded."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path, lock = (output.with_name(f".{output.name}.{kind}") for kind in ("resume", "lock"))
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{output}: another run is writing it. Wait, or choose another.") from None
    try:
        with held:
            with path.open("a+b") as file:
                yield Spool(file, job)
            path.unlink()
    finally:
        lock.unlink(missing_ok=True)


def _is_whole(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and isinstance(json.loads(line), dict)
    except ValueError:
        return False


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
