"""The window of encoded documents among which active selection chooses."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from marklearn.annotate.assignments import FIRST_ACTIVE_LOT
from marklearn.corpus.readers.project import UNDEALT, transaction
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, Encoder, encode_documents

# They bound the learner's memory, and the time that a ranking takes.
MOST_DOCUMENTS, _MOST_SENTENCES = 2000, 20_000
# Little enough that a refit never waits long for it.
_SLICE_DOCUMENTS, _SLICE_CHARACTERS = 25, 5000
_PAST_EVERY_LOT = 2**63 - 1


class Candidates:
    """Hold a bounded part of the pile, which moves along it as documents are dealt."""

    def __init__(self, project: Path, encoder: Encoder, splitter: Splitter) -> None:
        self._project, self._encoder, self._splitter = project, encoder, splitter
        self.corpus: EncodedCorpus | None = None
        self._lot = _PAST_EVERY_LOT

    @property
    def numbers(self) -> list[int]:
        return [int(each.id) for each in self.corpus.documents] if self.corpus else []

    @property
    def is_full(self) -> bool:
        sentences = self.corpus.bounds[-1] if self.corpus else 0
        return len(self.numbers) >= MOST_DOCUMENTS or sentences >= _MOST_SENTENCES

    def encode(self, rows: Sequence[sqlite3.Row]) -> EncodedCorpus:
        documents = [self._splitter.with_sentences(beginning(row)) for row in rows]
        return encode_documents(self._encoder, documents)

    def grow(self) -> bool:
        """Encode one more slice, and return whether the pile had one."""
        rows = self._next_slice()
        if not rows:
            self._lot = _PAST_EVERY_LOT
            rows = self._next_slice()
        if not rows:
            return False
        added = self.encode(rows)
        if self.corpus:
            parts = [self.corpus.vectors, added.vectors]
            vectors = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
            documents = [*self.corpus.documents, *added.documents]
            added = replace(added, documents=documents, vectors=vectors)
        self.corpus, self._lot = added, rows[-1]["lot"]
        return True

    def move_on(self, dealt: Collection[int]) -> None:
        """Let go of what has been dealt, and make room for documents not yet considered."""
        numbers, oldest = self.numbers, _SLICE_DOCUMENTS if self.is_full else 0
        kept = [index for index in range(oldest, len(numbers)) if numbers[index] not in dealt]
        self.corpus = self.corpus.take(kept) if self.corpus and kept else None

    def _next_slice(self) -> list[sqlite3.Row]:
        query = f"""
            SELECT number, lot, text FROM documents WHERE lot >= ? AND lot < ? AND {UNDEALT}
            AND number NOT IN (SELECT value FROM json_each(?)) ORDER BY lot DESC LIMIT ?
        """
        values = (FIRST_ACTIVE_LOT, self._lot, json.dumps(self.numbers), _SLICE_DOCUMENTS)
        rows, characters = [], 0
        with transaction(self._project) as database:
            for row in database.execute(query, values):
                rows.append(row)
                if (characters := characters + len(row["text"])) >= _SLICE_CHARACTERS:
                    break
        return rows


def beginning(row: sqlite3.Row) -> Document:
    """Return as much of a document as it is judged by."""
    return Document(row["number"], row["text"].lstrip()[:_SLICE_CHARACTERS])
