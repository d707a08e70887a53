"""From a user's files to what training reads: labelled records, and unlabelled documents."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nsmallest
from pathlib import Path

from marklearn.corpus.labels import label_key, labelled_records
from marklearn.corpus.merge import Strategy, merge
from marklearn.corpus.partition import text_key
from marklearn.corpus.read_report import COPY, ReadReport
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.readers.parsing.columns import listed, plain
from marklearn.corpus.record import Document
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.terminal import counted, note, one_line

# Fewer say too little, and more would mostly add to the time of encoding.
_LEAST_DOCUMENTS, _MOST_DOCUMENTS = 20, 2000
# The label columns of Taguette and its like, which give a passage one row for each of its codes.
_CODES = ("tag", "code", "codename")
_HELD_OUT = ("validation", "test")


def read_records(
    paths: Sequence[Path],
    options: ReadOptions,
    report: ReadReport | None = None,
    repeats: list[Document] | None = None,
    multi_label: bool = False,
) -> list[Document]:
    """Read all records, so that each id has one text, and one record for each annotator.

    Rows that differ only in their rationales, as where each quote has a row, are pooled. Rows
    that add nothing to an earlier one are left out, or go into `repeats` if that is given. With
    `multi_label`, or where the labels are a coding tool's codes, so are rows that differ in those.
    """
    report = report or ReadReport()
    multi_label |= plain(options.label_column) in _CODES
    first_of_id: dict[str, Document] = {}
    records: dict[tuple[str, str | None], Document] = {}
    for record in read_documents(paths, options, report, in_memory=True):
        first = first_of_id.setdefault(str(record.id), record)
        earlier = records.get(key := (str(record.id), record.annotator))
        clash = f'the id "{record.id}" also stands at {(earlier or first).origin}, with another'
        if record.text != first.text:
            cause = f"{clash} text. Give each document an id of its own, or pass --id-column none."
        elif earlier and earlier.split != record.split:
            cause = f"{clash} split. Remove one."
        elif earlier and earlier.labels != record.labels and multi_label:
            records[key] = _with_both_labels(earlier, record)
            continue
        elif earlier and earlier.labels != record.labels:
            cause = (
                f'{clash} label. If both apply, list them in one row, as ["a", "b"], or train with '
                '--multi-label. If two people disagree, give them different "annotator" values.'
            )
        elif earlier and repeats is not None and {*record.rationales} <= {*earlier.rationales}:
            repeats.append(record)
            continue
        else:
            records[key] = _pooled(earlier, record, report) if earlier else record
            continue
        report.reject(record.origin, cause, options.skip_bad_rows)
    report.raise_errors()
    report.show()
    return _without_stray_marks(list(records.values()), report)


def _without_stray_marks(records: list[Document], report: ReadReport) -> list[Document]:
    """Drop the highlights whose colour or comment gives a class that no document has.

    They would pass for a tool's plain highlighter, and so count for their documents' labels.
    """
    classes = {label_key(label) for record in records for label in record.labels}
    marked = {label for mark in report.marks_met() for label in mark.labels}
    if not classes or not (stray := {it for it in marked if label_key(it) not in classes}):
        return records
    note(
        one_line(f"Left out the highlights of {listed(sorted(stray))}: no document has that label.")
    )
    return [
        replace(each, rationales=tuple(it for it in each.rationales if it.label not in stray))
        for each in records
    ]


def _with_both_labels(*rows: Document) -> Document:
    """Join rows that each give a label, and the rationales for it."""
    labels = sorted({label for row in rows for label in row.labels}, key=str)
    spans = dict.fromkeys(
        replace(span, label=row.labels[0]) if span.label is None and len(row.labels) == 1 else span
        for row in rows
        for span in row.rationales
    )
    ordered = sorted(spans, key=lambda span: (span.start, span.end))
    return replace(rows[0], label=tuple(labels), rationales=tuple(ordered))


def _pooled(earlier: Document, record: Document, report: ReadReport) -> Document:
    if not (more := [each for each in record.rationales if each not in earlier.rationales]):
        report.leave_out(record.origin, COPY)
    spans = sorted([*earlier.rationales, *more], key=lambda span: (span.start, span.end))
    return replace(earlier, rationales=tuple(spans))


def read_labelled(
    paths: Sequence[Path],
    options: ReadOptions,
    strategy: Strategy,
    multi_label: bool | None = None,
) -> list[Document]:
    """Read and merge the labelled documents."""
    source, report = ", ".join(map(str, paths)), ReadReport()
    records = read_records(paths, options, report, multi_label=bool(multi_label))
    records = labelled_records(records, source, multi_label, report)
    documents = merge_and_report(records, strategy)
    if not documents:
        raise InputError(f"{source}: the annotators agree on no label. Settle the disagreements.")
    return documents


def merge_and_report(records: Sequence[Document], strategy: Strategy) -> list[Document]:
    merged = merge(records, strategy)
    if merged.conflicts:
        first = merged.conflicts[0].versions[0]
        note(
            f'{merged.describe_conflicts()} The first is "{first.id}" ({first.origin}); '
            "`marklearn check` lists them."
        )
    if merged.emptied:
        note(merged.describe_emptied())
    return merged.documents


def read_unlabelled(
    path: Path, reading: ReadOptions, labelled: Sequence[Document]
) -> list[Document]:
    """Sample distinct texts by their hashes, but none that is held out or among `labelled`."""
    shared = ("format", "encoding", "text_column", "skip_bad_rows", "texts", "join_title", "html")
    options = ReadOptions(only_text=True, **{name: getattr(reading, name) for name in shared})
    excluded = {json_digest(text_key(each.text)) for each in labelled}
    drawn: dict[str, Document] = {}
    for document in read_documents([path], options):
        digest = json_digest(text_key(document.text))
        if _is_held_out(document):
            excluded.add(digest)
            drawn.pop(digest, None)
        elif document.text.strip() and digest not in excluded:
            drawn[digest] = Document(
                id=document.id, text=document.text, sentences=document.sentences
            )
            if len(drawn) > 2 * _MOST_DOCUMENTS:
                drawn = {digest: drawn[digest] for digest in nsmallest(_MOST_DOCUMENTS, drawn)}
    if len(drawn) < _LEAST_DOCUMENTS:
        # The reader's own advice names --format, which is for the labelled files.
        hint = " If each line is one, pass --unlabelled-format lines." if len(drawn) == 1 else ""
        raise InputError(
            f"{path}: it has {counted(len(drawn), 'text')} besides the labelled and held-out "
            f"ones. Give at least {_LEAST_DOCUMENTS}, or leave --unlabelled out.{hint}"
        )
    return [drawn[digest] for digest in nsmallest(_MOST_DOCUMENTS, drawn)]


def _is_held_out(document: Document) -> bool:
    """Tell whether a document's split, which is among its extra keys here, is held out."""
    splits = [value for key, value in document.extra.items() if key.strip().lower() == "split"]
    return any(split_named(str(each).strip()) in _HELD_OUT for each in splits)
