"""Reading documents from files and folders, in whichever format they are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from marklearn.corpus.readers.annotators import Entry, told_apart
from marklearn.corpus.readers.formats import FORMATS
from marklearn.corpus.readers.inputs import Input, find_inputs
from marklearn.corpus.readers.label_table import LabelTable
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.record import Document
from marklearn.corpus.schema import has_id, parse_record
from marklearn.corpus.unlabelled import parse_unlabelled
from marklearn.errors import InputError, describe_system_error

__all__ = ["FORMATS", "ReadOptions", "detect_format", "files_read", "read_documents"]


def read_documents(paths: Sequence[Path], options: ReadOptions | None = None) -> Iterator[Document]:
    """Stream the documents of files and folders, in order: one for each document and annotator."""
    options = options or ReadOptions()
    with _unreadable_explained():
        inputs = find_inputs(paths, options)
        labels = LabelTable(Path(options.labels), options.encoding) if options.labels else None
        entries = partial(_entries, inputs, labels, options.only_text)
        if len(inputs) > 1 and not options.only_text:
            yield from told_apart(inputs, entries)
        else:
            yield from (document for document, _, _ in entries())


def files_read(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    with _unreadable_explained():
        files = [file.source.path for each in find_inputs(paths, options) for file in each.files]
    return [*files, Path(options.labels)] if options.labels else files


def detect_format(path: Path, options: ReadOptions | None = None) -> str:
    """The key in FORMATS of a file, or of most files in a folder."""
    with _unreadable_explained():
        inputs = find_inputs([path], options or ReadOptions())
        counts = Counter(file.format for each in inputs for file in each.files)
    # A file in which nothing was highlighted looks like plain text in any layout.
    return max(counts, key=lambda name: (name != "text", counts[name]))


def _entries(
    inputs: Sequence[Input], labels: LabelTable | None, only_text: bool
) -> Iterator[Entry]:
    number, parse = 0, parse_unlabelled if only_text else parse_record
    for position, each in enumerate(inputs):
        for origin, record in each.records():
            number += 1
            document = parse(record, origin, number)
            yield labels.label(document) if labels else document, position, has_id(record)
    if labels:
        labels.check_used()


@contextmanager
def _unreadable_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{describe_system_error(error)} Check the path, and that you may read it."
        ) from None
