"""A Word file whose rationales are highlighted, shaded or commented on."""

import zipfile
from collections.abc import Iterator

from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.readers.word.body import read_body
from marklearn.corpus.readers.word.package import DAMAGE, main_part
from marklearn.errors import InputError, error_context


def recognises(source: Source) -> bool:
    return main_part(source.parts) is not None


def read(source: Source) -> Iterator[Located]:
    if not recognises(source):
        raise InputError(f"{source.path}: this is not a .docx file. Leave --format out.")
    with error_context(source.path):
        try:
            with source.binary() as file, zipfile.ZipFile(file) as archive:
                record = read_body(archive).record
        except InputError:
            raise
        except DAMAGE:
            raise InputError("the document cannot be read. Save it again as .docx.") from None
    yield str(source.path), record
