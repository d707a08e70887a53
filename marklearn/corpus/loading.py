"""From a user's files to what training reads: labelled records, and unlabelled documents."""

from collections.abc import Sequence
from heapq import nsmallest
from pathlib import Path

from marklearn.corpus.labels import labelled_records
from marklearn.corpus.merge import Strategy, merge
from marklearn.corpus.partition import text_key
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.terminal import counted, note

# Fewer say too little, and more would mostly add to the time of encoding.
_LEAST_DOCUMENTS, _MOST_DOCUMENTS = 20, 2000
_HELD_OUT = ("validation", "test")


def read_labelled(
    paths: Sequence[Path], options: ReadOptions, strategy: Strategy, multi_label: bool | None = None
) -> list[Document]:
    source = ", ".join(map(str, paths))
    records = labelled_records(read_documents(paths, options), source, multi_label)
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
    options = ReadOptions(
        reading.format, reading.encoding, text_column=reading.text_column, only_text=True
    )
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
