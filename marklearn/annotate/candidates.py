"""The window of encoded documents among which active selection chooses."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from marklearn.annotate.assignments import FIRST_ACTIVE_KEY
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, Encoder, encode_documents
from marklearn.project import Project
from marklearn.project.records import LAST_KEY

# They bound the learner's memory, and the time that a ranking takes.
MOST_DOCUMENTS, _MOST_SENTENCES = 2000, 20_000
# Little enough that a refit never waits long for it.
_SLICE_DOCUMENTS, _SLICE_CHARACTERS = 25, 5000


class Candidates:
    """Hold a bounded part of the pile, which moves along it as documents are assigned."""

    def __init__(self, project: Path, encoder: Encoder, splitter: Splitter) -> None:
        self._project, self._encoder, self._splitter = project, encoder, splitter
        self.corpus: EncodedCorpus | None = None
        self._key = LAST_KEY

    @property
    def numbers(self) -> list[int]:
        return [int(each.id) for each in self.corpus.documents] if self.corpus else []

    @property
    def is_full(self) -> bool:
        sentences = self.corpus.bounds[-1] if self.corpus else 0
        return len(self.numbers) >= MOST_DOCUMENTS or sentences >= _MOST_SENTENCES

    def encode(self, texts: Mapping[int, str]) -> EncodedCorpus:
        """Encode as much of each document as it is judged by."""
        starts = (Document(it, text.lstrip()[:_SLICE_CHARACTERS]) for it, text in texts.items())
        return encode_documents(self._encoder, [*map(self._splitter.with_sentences, starts)])

    def grow(self) -> bool:
        """Encode one more slice, and return whether the pile had one."""
        if not (texts := self._next_slice()):
            self._key = LAST_KEY
            texts = self._next_slice()
        if not texts:
            return False
        added = self.encode(texts)
        if self.corpus:
            parts = [self.corpus.vectors, added.vectors]
            vectors = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
            documents = [*self.corpus.documents, *added.documents]
            added = replace(added, documents=documents, vectors=vectors)
        self.corpus = added
        return True

    def move_on(self, assigned: Collection[int]) -> None:
        """Let go of what has been assigned, and make room for documents not yet considered."""
        numbers, oldest = self.numbers, _SLICE_DOCUMENTS if self.is_full else 0
        kept = [index for index in range(oldest, len(numbers)) if numbers[index] not in assigned]
        self.corpus = self.corpus.take(kept) if self.corpus and kept else None

    def _next_slice(self) -> dict[int, str]:
        """Return the next texts from the far end of the random order, and move past them."""
        keys, texts = range(FIRST_ACTIVE_KEY, self._key), dict[int, str]()
        with Project.open(self._project) as project:
            for number, key in project.records.last_shuffled(keys, self.numbers, _SLICE_DOCUMENTS):
                texts[number], self._key = project.records.content(number).text, key
                if sum(map(len, texts.values())) >= _SLICE_CHARACTERS:
                    break
        return texts
