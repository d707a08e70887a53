"""Reading documents from files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from marklearn.corpus.readers.jsonl import jsonl_values
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record

__all__ = ["ReadOptions", "read_documents"]


def read_documents(paths: Sequence[Path], options: ReadOptions | None = None) -> Iterator[Document]:
    """Stream the records of the files, in order: one for each document and annotator."""
    values = (value for path in paths for value in jsonl_values(path))
    for number, (origin, record) in enumerate(values, start=1):
        yield parse_record(record, origin, number)
