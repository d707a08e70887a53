"""The project file that `annotate` keeps."""

from collections.abc import Iterator

from marklearn.corpus.readers import project_file
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError


def recognises(source: Source) -> bool:
    return project_file.is_project(source.start)


def read(source: Source) -> Iterator[Located]:
    """The answers, or for predicting the whole pile."""
    if source.options.only_text:
        return project_file.pile_records(source.path)
    if not (records := project_file.answered_records(source.path)):
        raise InputError(
            f"{source.path}: no document has a label yet. Give some with `marklearn annotate`."
        )
    return iter(records)
