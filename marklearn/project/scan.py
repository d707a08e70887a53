"""A first reading of a pile, which finds its texts and labels before anything is written."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from marklearn.corpus.account import COPY, NO_TEXT, Account
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import ReadOptions, files_read, read_documents
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.terminal import muted, note

# Files up to this size are parsed once and held in memory. Larger ones are read again.
_MOST_BYTES_HELD = 250_000_000


@dataclass
class Scan:
    piles: Sequence[Path]
    # The options with which the pile could be read.
    reading: ReadOptions
    account: Account = field(default_factory=Account)
    # The origin of each text's first record, by its lot.
    lots: dict[int, str] = field(default_factory=dict)
    # Each label's first spelling, by its key.
    labels: dict[str, str] = field(default_factory=dict)
    multi_label: bool = False
    held: list[Document] | None = None

    def documents(self) -> Iterator[Document]:
        """Yield the records that have a text."""
        records = self.held or read_documents(self.piles, self.reading)
        return (each for each in records if each.text.strip())


def lot_of(text: str) -> int:
    """Return the hash by which a text is known, and which is its place in a random order."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def scan_pile(piles: Sequence[Path], reading: ReadOptions) -> Scan:
    try:
        return _read_through(piles, reading)
    except InputError as error:
        # In a pile, a column called "split" or "rationales" may mean anything.
        with muted():
            scan = _read_through(piles, replace(reading, only_text=True))
        note(f"warning: {error} Until then, only the file's texts are used, and not its labels.")
        for line in scan.account.lines():
            note(line)
        return scan


def _read_through(piles: Sequence[Path], reading: ReadOptions) -> Scan:
    scan, versions = Scan(piles, reading), set()
    with muted():
        is_small = (
            sum(each.stat().st_size for each in files_read(piles, reading)) < _MOST_BYTES_HELD
        )
    records = read_documents(piles, reading, scan.account, in_memory=is_small)
    scan.held = list(records) if is_small else None
    for document in scan.held or records:
        if not document.text.strip():
            scan.account.leave_out(document.origin, NO_TEXT)
            continue
        scan.lots.setdefault(lot := lot_of(document.text), document.origin)
        if (lot, document.annotator) in versions:
            scan.account.leave_out(document.origin, COPY)
        versions.add((lot, document.annotator))
        if not reading.only_text:
            scan.multi_label |= len(document.labels) > 1
            for label in document.labels:
                scan.labels.setdefault(label_key(label), str(label))
    if not scan.lots:
        raise InputError(
            f"{piles[0]}: no document has a text. Name their column with --text-column."
        )
    scan.account.report()
    return scan
