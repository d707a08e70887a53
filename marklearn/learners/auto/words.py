"""Two views of the words: those that were highlighted, and those that resemble them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve

from marklearn.corpus.words import words
from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.static import NoInputEmbeddingsError, word_vectors
from marklearn.encoders.terms import folded
from marklearn.learners.auto.view import FoldData, View, root_shares
from marklearn.learners.bags import bags_of, term_matrix, vocabulary_of

# Words that begin alike count as one: a stemmer for any language that inflects its endings.
_STEM_LETTERS = 6
# Refits read the same sentences again. Only short ones are remembered, to bound the memory.
_REMEMBERED_TEXTS, _REMEMBERED_LENGTH = 2**16, 1000
# A word counts only by how far it stands out, in standard deviations of the training words.
_ORDINARY = 2
# Longer documents hold more of any words by chance.
_LENGTH_POWER = 0.75


@dataclass(frozen=True)
class KeyWords(View):
    """How often a document's words were highlighted for a class, where they occurred."""

    stems: np.ndarray  # hashed and sorted
    rates: np.ndarray  # [stems, classes]

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus = fold_data.corpus
        phrases = [
            " ".join(each.text[span.start : span.end] for span in each.supporting_rationales())
            for each in corpus.documents
        ]
        stems = np.unique(_stems_of(phrases)[1])
        sentences, positions, _ = _find(stems, corpus.sentence_texts())
        shape = (len(stems), len(corpus))
        occurs = _flags(positions, corpus.doc_index[sentences], shape)
        documents, positions, _ = _find(stems, phrases)
        # A highlight that cuts a word leaves a fragment, which the text does not hold.
        marked = _flags(positions, documents, shape) * occurs
        fitted = []
        for rates in fold_data.highlight_rates(marked, occurs):
            kept = rates.any(axis=1)
            fitted.append(cls(stems[kept], rates[kept]))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        sentences, positions, lengths = _find(self.stems, corpus.sentence_texts())
        doc_index = corpus.doc_index[sentences]
        # A word counts once in a document, and the sentences that hold it share that.
        _, pairs, repeats = np.unique(
            doc_index * len(self.stems) + positions, return_inverse=True, return_counts=True
        )
        # Longer documents hold more of any words by chance.
        damping = np.sqrt(np.bincount(corpus.doc_index, lengths, len(corpus)))
        weights = 1 / (repeats[pairs] * damping[doc_index])
        shape = (len(corpus.doc_index), len(self.stems))
        holds = sparse.csr_array((weights, (sentences, positions)), shape=shape)
        return root_shares(corpus, holds @ self.rates**2)


def _flags(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape).sign()


def _find(stems: np.ndarray, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each occurrence, its text and its position in `stems`; and each text's word count."""
    lengths, found = _stems_of(texts)
    positions = np.searchsorted(stems, found)
    known = positions < len(stems)
    known[known] = stems[positions[known]] == found[known]
    return np.repeat(np.arange(len(texts)), lengths)[known], positions[known], lengths


def _stems_of(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """How many each text has, and all of them in order."""
    packed = [(_remembered if len(t) <= _REMEMBERED_LENGTH else _packed)(t) for t in texts]
    lengths = np.array([len(each) // 8 for each in packed], dtype=int)
    return lengths, np.frombuffer(b"".join(packed), dtype="<i8")


def _packed(text: str) -> bytes:
    text = folded(text)
    return b"".join([_hashed(text[word.start : word.end][:_STEM_LETTERS]) for word in words(text)])


@lru_cache(2**15)
def _hashed(stem: str) -> bytes:
    return blake2b(stem.encode(errors="replace"), digest_size=8).digest()


_remembered = lru_cache(_REMEMBERED_TEXTS)(_packed)


@dataclass(frozen=True)
class SimilarWords(View):
    """A ridge regression from a word's static vector to how often it was highlighted."""

    origin: np.ndarray  # [features]
    coefficients: np.ndarray  # [features, classes]
    intercepts: np.ndarray

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        corpus = fold_data.corpus
        if corpus.encoder.spec.name == TFIDF or not super().applies(fold_data):
            return False
        try:
            table = word_vectors(corpus.encoder)
        except NoInputEmbeddingsError:
            return False
        return any(len(bag.terms) for bag in bags_of(corpus, table.tokenise))

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, table = fold_data.corpus, word_vectors(fold_data.corpus.encoder)
        bags = bags_of(corpus, table.tokenise)
        terms, own_terms = vocabulary_of(bags), [bag.terms for bag in bags]
        marked_terms = [
            bag.terms[bag.counts_under(document.supporting_rationales()) > 0]
            for bag, document in zip(bags, corpus.documents, strict=True)
        ]
        occurs, marked = (term_matrix(each, terms).T for each in (own_terms, marked_terms))
        frequencies = (occurs.sum(axis=1) / occurs.sum()).astype(np.float32)

        origin = table.vectors[terms].mean(axis=0)
        words = _directions(table.vectors[terms], origin)
        centre = frequencies @ words
        words -= centre
        # It uses no labels, so all of the models share it.
        covariance = (words.T * frequencies) @ words + np.eye(len(origin)) / len(origin)
        rates = np.hstack(fold_data.highlight_rates(marked, occurs)).astype(np.float32)
        slopes = solve(covariance, words.T @ rates, assume_a="pos").astype(np.float32)
        slopes /= np.sqrt(frequencies @ (words @ slopes) ** 2).clip(min=1e-9)
        return [
            cls(origin, np.ascontiguousarray(own), -centre @ own - _ORDINARY)
            for own in np.hsplit(slopes, fold_data.train_mask.shape[1])
        ]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        table = word_vectors(corpus.encoder)
        bags = bags_of(corpus, table.tokenise)
        terms = vocabulary_of(bags)
        # In float64, so that a word's score does not vary with the words beside it in the batch.
        words = _directions(table.vectors[terms].astype(float), self.origin)
        strengths = (words @ self.coefficients + self.intercepts).clip(min=0) ** 2
        sentences, weights = [], []
        for bag in bags:
            sentences += bag.by_sentence()
            # Repeats of a word add less and less.
            own = bag.counts[bag.words] ** -0.5 / max(len(bag.words), 1) ** _LENGTH_POWER
            weights.append(own)
        return root_shares(corpus, term_matrix(sentences, terms, weights) @ strengths)


def _directions(vectors: np.ndarray, origin: np.ndarray) -> np.ndarray:
    centred = vectors - origin
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
