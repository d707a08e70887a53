"""Plain text, with or without [[marks]]: a document a file, or a document a line."""

from collections.abc import Iterator

from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source


def read(source: Source) -> Iterator[Located]:
    yield str(source.path), bracketed(source.text().rstrip())


def read_lines(source: Source) -> Iterator[Located]:
    for number, line in enumerate(source.lines(), start=1):
        if line.strip():
            yield f"{source.path}, line {number}", bracketed(line.rstrip())
