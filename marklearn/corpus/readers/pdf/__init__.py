"""A PDF file whose rationales are highlighted or underlined."""

from collections.abc import Iterator

from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import error_context


def recognises(source: Source) -> bool:
    return source.suffix == ".pdf" or source.start.startswith(b"%PDF-")


def read(source: Source) -> Iterator[Located]:
    # Loading pdfium would slow the start of every command.
    from marklearn.corpus.readers.pdf.file import read_record

    with error_context(source.path), source.binary() as file:
        record = read_record(file, lambda message: source.note(message, message))
    yield str(source.path), record
