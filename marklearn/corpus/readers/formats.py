"""The table of formats, and telling which one a file is in."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from marklearn.corpus.readers import delimited, html, jsonl, mail, pdf, project, text, word, xlsx
from marklearn.corpus.readers.citations.exports import EXPORT_FORMATS
from marklearn.corpus.readers.kinds import is_document_name, unread_format, why_not_read
from marklearn.corpus.readers.parsing.joining import with_column_flags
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
    # A file is not text in one encoding, and is recognised by its bytes.
    binary: bool = False
    # A file holds messages and attachments, whose ids and labels come from it likewise.
    is_mail: bool = False


# A file is in the first format that recognises it.
FORMATS: Mapping[str, Format] = {
    "project": Format(project.recognises, project.read, binary=True),
    "xlsx": Format(xlsx.recognises, xlsx.read, binary=True),
    "docx": Format(word.recognises, word.read, one_document=True, binary=True),
    "pdf": Format(pdf.recognises, pdf.read, one_document=True, binary=True),
    "mbox": Format(mail.is_mailbox, mail.read_mailbox, binary=True, is_mail=True),
    "eml": Format(mail.is_message, mail.read_message, binary=True, is_mail=True),
    **{name: Format(*functions) for name, functions in EXPORT_FORMATS.items()},
    "eraser": Format(eraser.recognises, eraser.read),
    "label-studio": Format(label_studio.recognises, with_column_flags(label_studio.read)),
    "argilla": Format(argilla.recognises, with_column_flags(argilla.read)),
    "prodigy": Format(prodigy.recognises, with_column_flags(prodigy.read)),
    "doccano": Format(doccano.recognises, with_column_flags(doccano.read)),
    "jsonl": Format(jsonl.recognises, jsonl.read),
    "brat": Format(brat.recognises, brat.read, one_document=True),
    "html": Format(html.recognises, html.read, one_document=True),
    "fasttext": Format(text.is_fasttext, text.read_fasttext),
    "tsv": Format(delimited.recognises_tsv, delimited.read),
    "csv": Format(delimited.recognises_csv, delimited.read),
    "zaidan": Format(text.has_tags, text.read_tagged, one_document=True),
    "text": Format(lambda source: True, text.read, one_document=True),
    "lines": Format(lambda source: False, text.read_lines),
}


def format_of_file(source: Source) -> str:
    if project.recognises(source):
        return "project"
    binary = next(
        (name for name, it in FORMATS.items() if it.binary and it.recognises(source)), None
    )
    if binary and source.size:
        return source.options.format or binary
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
    return _checked(next(name for name, it in FORMATS.items() if it.recognises(source)), source)


def format_of_document(source: Source) -> str:
    """Return the format of a file that is one document, even if it looks like data."""
    if not is_document_name(source.path):
        # A file may be of a kind that is read, whatever it is called.
        sure = ("docx", "pdf", "mbox", "eml")
        if name := next((it for it in sure if FORMATS[it].recognises(source)), None):
            return name
        raise InputError(f"{source.path}: {why_not_read(source.suffix)}")
    # Corpora keep mail with its headers in .txt and numbered files, to be read as they stand.
    is_text = source.suffix in (".txt", ".text", ".md") or not source.suffix.strip(".0123456789")
    is_text = is_text and source.path.name != "mbox" and not mail.needs_parsing(source)
    names = (
        name
        for name, it in FORMATS.items()
        if (it.one_document or (it.is_mail and not is_text)) and it.recognises(source)
    )
    return source.options.format or _checked(next(names), source)


def _checked(name: str, source: Source) -> str:
    """Return a format's name, unless it is a general one and the file is known to be another."""
    if name == "text" and source.suffix in (".docx", ".pdf", ".xlsx"):
        raise InputError(
            f"{source.path}: it holds plain text, as a failed download does, and is no "
            f"{source.suffix} file. Save it again, or rename it to .txt."
        )
    is_general = name in ("jsonl", "tsv", "csv", "text") and not source.options.text_columns
    if is_general and (other := unread_format(source.head())):
        raise InputError(f"{source.path}: this is {other}")
    return name
