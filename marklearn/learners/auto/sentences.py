"""Views that score each sentence, and give a document a soft maximum of those scores."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.auto.vectors import fit_scaler, logits, regress, sampled_rows, scaled
from marklearn.learners.auto.view import FoldData, View, soft_maximum
from marklearn.learners.ridge import Vectors
from marklearn.learners.terms import Terms

# The share of the other classes' mean query that is taken off a class's own.
_CONTRAST = 0.5


@dataclass(frozen=True)
class BestSentence(View):
    """A linear score of each sentence, with mean 0 and deviation 1 on the training sentences."""

    sharpness: ClassVar[float] = 1.25
    coefficients: np.ndarray  # [features, classes]
    intercepts: np.ndarray

    @abstractmethod
    def products(self, corpus: EncodedCorpus) -> np.ndarray:
        """Return [sentences, classes]: their features times the coefficients."""

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return soft_maximum(corpus, self.products(corpus) + self.intercepts, self.sharpness)

    @classmethod
    def _standardised(cls, fold_data: FoldData, slopes: np.ndarray, *own: np.ndarray) -> list[Self]:
        """Return a view for each of [models, features, classes]. `own` are its other fields."""
        corpus, fitted = fold_data.corpus, []
        together = cls(np.hstack([*slopes]), np.zeros(0), *own)
        by_model = np.hsplit(together.products(corpus), len(slopes))
        for model, scores in enumerate(by_model):
            learnt = scores[fold_data.train_mask[corpus.doc_index, model]]
            spread = learnt.std(axis=0)
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
            coefficients, centre = np.ascontiguousarray(slopes[model] * scale), learnt.mean(axis=0)
            fitted.append(replace(together, coefficients=coefficients, intercepts=-centre * scale))
        return fitted


def _to_highlights(fold_data: FoldData, features: Vectors) -> np.ndarray:
    """Regress from a sentence's features to whether it is highlighted for a class."""
    corpus, rows = fold_data.corpus, sampled_rows(fold_data)
    doc_index = corpus.doc_index[rows]
    truth = fold_data.y_onehot[doc_index] & corpus.is_rationale[rows, None]
    return regress(features.take(rows), truth, fold_data.rationale_mask[doc_index])[0]


@dataclass(frozen=True)
class BestSentenceVector(BestSentence):
    """It reads a sentence's direction from the mean vector, so a short one is no more extreme."""

    columns: np.ndarray
    centre: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        vectors = fold_data.corpus.vectors
        scaler = fit_scaler(vectors)
        own = scaler.columns, scaler.centre, scaler.weights
        slopes = _to_highlights(fold_data, _directions(vectors, *own))
        return cls._standardised(fold_data, slopes, *own)

    def products(self, corpus: EncodedCorpus) -> np.ndarray:
        features = _directions(corpus.vectors, self.columns, self.centre, self.weights)
        return features.scores(self.coefficients.T).T


def _directions(
    vectors: Matrix, columns: np.ndarray, centre: np.ndarray, weights: np.ndarray
) -> Vectors:
    if isinstance(vectors, np.ndarray):
        # Dense columns all have one weight, which no direction depends on.
        return Vectors.centred(vectors, centre)
    return Vectors.centred(scaled(vectors, columns, weights), centre * weights)


@dataclass(frozen=True)
class BestSentenceWords(BestSentence):
    """It reads a sentence's stems, as a TF-IDF vector of length 1."""

    reads_vectors, sharpness = False, 4
    stems: np.ndarray  # hashed and sorted
    idf: np.ndarray  # [stems]

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return super().applies(fold_data) and bool(len(fold_data.stems))

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, stems = fold_data.corpus, fold_data.stems
        holders = Terms.of(corpus.sentence_texts()).flags(stems).sum(axis=0)
        idf = np.log((1 + len(corpus.doc_index)) / (1 + holders)) + 1
        rows = _tf_idf(corpus, stems, idf).astype(np.float32)
        features = Vectors(rows, rows.mean(axis=0), np.ones(rows.shape[0], np.float32))
        slopes = _to_highlights(fold_data, features) * fold_data.is_known.T[:, :, None]
        return cls._standardised(fold_data, slopes, stems, idf)

    def products(self, corpus: EncodedCorpus) -> np.ndarray:
        return _tf_idf(corpus, self.stems, self.idf) @ self.coefficients


def _tf_idf(corpus: EncodedCorpus, stems: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    rows = Terms.of(corpus.sentence_texts()).flags(stems)
    lengths = np.sqrt(rows @ idf**2)
    rows.data = idf[rows.indices] / np.repeat(lengths, np.diff(rows.indptr))
    return rows


@dataclass(frozen=True)
class LinearSentence(BestSentence):
    """It reads a sentence's vector as it is."""

    columns: np.ndarray

    def products(self, corpus: EncodedCorpus) -> np.ndarray:
        zeros = np.zeros(self.coefficients.shape[1])
        return logits(corpus.vectors, self.columns, self.coefficients, zeros)


class DescribedSentence(LinearSentence):
    """It reads a sentence's similarity to a class's name and description."""

    is_described = True

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return any(fold_data.queries)

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, classes = fold_data.corpus, len(fold_data.queries)
        texts = [*fold_data.queries, *fold_data.other_queries]
        given = np.array([*map(bool, texts)])
        scaler = fit_scaler(corpus.vectors)
        encoded = corpus.encoder.encode([*filter(None, texts)], lambda _: None)
        # tfidf and word vectors have nothing for a text of unknown words.
        is_known = abs(encoded[:, scaler.columns]).sum(axis=1) > 0
        given[np.flatnonzero(given)], queries = is_known, scaler(encoded[is_known])
        slopes = []
        for learnt in fold_data.train_mask[corpus.doc_index].T:
            # Each model's own mean, or left-out documents would score unlike new ones.
            centre = scaler((learnt / learnt.sum())[None].astype(np.float32) @ corpus.vectors)
            own = queries - centre
            # All queries are short and abstract, and what they share says nothing of a class.
            others = (own.sum(axis=0) - own) / max(len(own) - 1, 1)
            directions = np.zeros((len(texts), own.shape[1]))
            directions[given] = (own - _CONTRAST * others) * scaler.weights
            slopes.append(directions[:classes].T * ~fold_data.background)
        return cls._standardised(fold_data, np.array(slopes), scaler.columns)
