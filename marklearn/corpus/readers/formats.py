"""The table of formats, and telling which one a file is in."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from marklearn.corpus.readers import delimited, docx, html, jsonl, project, text, xlsx
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.readers.tools import argilla, brat, doccano, eraser, label_studio, prodigy
from marklearn.errors import InputError


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Located]]
    # A file is one document, which takes its id from the file and its label from the folder.
    one_document: bool = False


# A file is in the first format that recognises it.
FORMATS: Mapping[str, Format] = {
    "project": Format(project.recognises, project.read),
    "xlsx": Format(xlsx.recognises, xlsx.read),
    "docx": Format(docx.recognises, docx.read, one_document=True),
    "eraser": Format(eraser.recognises, eraser.read),
    "label-studio": Format(label_studio.recognises, label_studio.read),
    "argilla": Format(argilla.recognises, argilla.read),
    "prodigy": Format(prodigy.recognises, prodigy.read),
    "doccano": Format(doccano.recognises, doccano.read),
    "jsonl": Format(jsonl.recognises, jsonl.read),
    "brat": Format(brat.recognises, brat.read, one_document=True),
    "html": Format(html.recognises, html.read, one_document=True),
    "tsv": Format(delimited.recognises_tsv, delimited.read),
    "csv": Format(delimited.recognises_csv, delimited.read),
    "zaidan": Format(text.has_tags, text.read_tagged, one_document=True),
    "text": Format(lambda source: True, text.read, one_document=True),
    "lines": Format(lambda source: False, text.read_lines),
}


def format_of_file(source: Source) -> str:
    if project.recognises(source):
        return "project"
    if not source.parts:
        head = source.head()
        if not head.strip() and not any(line.strip() for line in source.lines()):
            raise InputError(f"{source.path}: the file is empty. Export the data again.")
        if head.startswith("```") and source.suffix not in (".md", ".txt"):
            raise InputError(
                f"{source.path}, line 1: the data stands in a Markdown code fence. "
                "Remove the lines that begin with ```."
            )
    if source.options.format:
        return source.options.format
    if not source.parts and jsonl.is_ours(source):
        return "jsonl"
    return next(name for name, format in FORMATS.items() if format.recognises(source))


def format_of_document(source: Source) -> str:
    """Return the format of a file that is one document, even if it looks like data."""
    names = (name for name, it in FORMATS.items() if it.one_document and it.recognises(source))
    return source.options.format or next(names)
