"""From a user's files to one labelled record a document."""

from collections.abc import Sequence
from pathlib import Path

from marklearn.corpus.labels import labelled_records
from marklearn.corpus.merge import Strategy, merge
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.progress import note


def read_labelled(
    paths: Sequence[Path], options: ReadOptions, strategy: Strategy, multi_label: bool | None = None
) -> list[Document]:
    source = ", ".join(map(str, paths))
    records = labelled_records(read_documents(paths, options), source, multi_label)
    documents = merge_aloud(records, strategy)
    if not documents:
        raise InputError(f"{source}: the annotators agree on no label. Settle the disagreements.")
    return documents


def merge_aloud(records: Sequence[Document], strategy: Strategy) -> list[Document]:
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
