"""A view of words that resemble the highlighted ones: "sleepy", where "fatigue" was marked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve

from marklearn.encoders import TFIDF
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.encoders.input_embeddings import NoInputEmbeddingsError
from marklearn.encoders.static import word_vectors
from marklearn.learners.auto.view import Lessons, View, root_shares
from marklearn.learners.bags import bags_of, term_matrix, vocabulary_of

# A word counts only by how far it stands out, in standard deviations of the training words.
_ORDINARY = 2
# Longer documents hold more of any words by chance.
_LENGTH_POWER = 0.75


@dataclass(frozen=True)
class KindredWords(View):
    """A ridge regression from a word's static vector to how often it was highlighted."""

    origin: np.ndarray  # [features]
    coefficients: np.ndarray  # [features, classes]
    intercepts: np.ndarray

    @classmethod
    def applies(cls, lessons: Lessons) -> bool:
        corpus = lessons.corpus
        if corpus.encoder.spec.name == TFIDF or not super().applies(lessons):
            return False
        try:
            table = word_vectors(corpus.encoder)
        except NoInputEmbeddingsError:
            return False
        return any(len(bag.terms) for bag in bags_of(corpus, table.tokenise))

    @classmethod
    def fit(cls, lessons: Lessons) -> list[Self]:
        corpus, table = lessons.corpus, word_vectors(lessons.corpus.encoder)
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
        rates = np.hstack(lessons.highlight_rates(marked, occurs)).astype(np.float32)
        slopes = solve(covariance, words.T @ rates, assume_a="pos").astype(np.float32)
        slopes /= np.sqrt(frequencies @ (words @ slopes) ** 2).clip(min=1e-9)
        return [
            cls(origin, np.ascontiguousarray(own), -centre @ own - _ORDINARY)
            for own in np.hsplit(slopes, lessons.learns.shape[1])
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
