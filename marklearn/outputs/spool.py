"""What a prediction keeps on disk while it runs: the documents, and the rows that are done."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import json_line
from marklearn.files import lock_or_refuse
from marklearn.outputs.rows import Row


def dump_document(document: Document) -> str:
    """Return what predicting needs of a document as a line of JSON, which ledgers also store."""
    spans = [[span.start, span.end] for span in document.sentences or ()]
    extra = {**document.extra, UNREADABLE: document.unread} if document.unread else document.extra
    fields = [document.id, document.text, document.label, spans, extra]
    return json_line([*fields, *document.page_starts])


def load_document(line: str | bytes) -> Document:
    id, text, label, spans, extra, *page_starts = json.loads(line)
    sentences = tuple(Span(*span) for span in spans) or None
    label = tuple(label) if isinstance(label, list) else label
    unread, pages = extra.pop(UNREADABLE, None) or None, tuple(page_starts)
    return Document(
        id, text, label, sentences=sentences, extra=extra, page_starts=pages, unread=unread
    )


class Spool:
    """A file of finished rows. Its first line names the job, and another job's rows are dropped."""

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

    def rows(self, sort_by: str | None = None) -> Iterator[tuple[int, Row]]:
        """Yield the numbered rows in input order, or by falling probability of a class."""
        if sort_by is None:
            yield from enumerate(row for _, row in self._placed_rows())
            return
        # Only offsets are held in memory.
        places = [
            (-row["probabilities"][sort_by] if row["probabilities"] else 1, number, offset)
            for number, (offset, row) in enumerate(self._placed_rows())
        ]
        for _, number, offset in sorted(places):
            self._file.seek(offset)
            yield number, json.loads(self._file.readline())

    def _placed_rows(self) -> Iterator[tuple[int, Row]]:
        offset = self._file.seek(len(self._header))
        for line in self._file:
            yield offset, json.loads(line)
            offset += len(line)


@contextmanager
def spool_for(output: Path, job: str) -> Iterator[Spool]:
    """Yield a spool beside the output, and remove it once the block has succeeded."""
    place = output.resolve() if output.is_dir() else output
    place.parent.mkdir(parents=True, exist_ok=True)
    path, lock = (place.with_name(f".{place.name}.{kind}") for kind in ("resume", "lock"))
    held = lock_or_refuse(lock, f"{output}: another run is writing it. Wait, or choose another.")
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
