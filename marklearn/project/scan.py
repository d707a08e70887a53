"""A first reading of a pile, before anything is written."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.terminal import counted, muted, note


@dataclass
class Scan:
    reading: ReadOptions
    lots: set[int] = field(default_factory=set)
    # The first spelling of each.
    labels: dict[str, str] = field(default_factory=dict)
    multi_label: bool = False


def lot_of(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def readable(pile: Path, reading: ReadOptions) -> Iterator[Document]:
    return (document for document in read_documents([pile], reading) if document.text.strip())


def scan_pile(pile: Path, reading: ReadOptions) -> Scan:
    try:
        return _read_through(pile, reading)
    except InputError as error:
        # In a pile, a column called "split" or "rationales" may mean anything.
        with muted():
            survey = _read_through(pile, replace(reading, only_text=True))
        note(f"warning: {error} Until then, only the file's texts are used, and not its labels.")
        return survey


def _read_through(pile: Path, reading: ReadOptions) -> Scan:
    survey, copies, versions = Scan(reading), 0, set()
    for document in readable(pile, reading):
        survey.lots.add(lot := lot_of(document.text))
        copies += (lot, document.annotator) in versions
        versions.add((lot, document.annotator))
        if not reading.only_text:
            survey.multi_label |= len(document.labels) > 1
            for label in document.labels:
                survey.labels.setdefault(label_key(label), str(label))
    if not survey.lots:
        raise InputError(f"{pile}: no document has a text. Name their column with --text-column.")
    if copies:
        note(f"{pile}: left out {counted(copies, 'record')} whose text repeats an earlier one.")
    return survey
