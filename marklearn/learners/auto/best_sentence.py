"""Views that score a document by its best sentence. They need a teacher's many quotes.

Each is a ridge regression from a sentence to whether it is quoted for a class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.auto.terms import Terms
from marklearn.learners.auto.vectors import StrongestSentence, fit_scaler, sampled_rows
from marklearn.learners.auto.view import FoldData, View, soft_maximum

# All but a maximum: a sentence that scores one deviation higher weighs 55 times as much.
_SHARPNESS = 4


class BestSentence(StrongestSentence):
    """It reads the sentence's vector."""

    sharpness = _SHARPNESS

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return super().applies(fold_data) and not sparse.issparse(fold_data.corpus.vectors)

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        vectors, rows = fold_data.corpus.vectors, sampled_rows(fold_data)
        scaler = fit_scaler(vectors)
        slopes = _regress(fold_data, scaler(vectors[rows]), rows)
        slopes = [each * scaler.weights[:, None] for each in slopes]
        return cls._standardised(fold_data, scaler.columns, slopes)


@dataclass(frozen=True)
class BestSentenceWords(View):
    """It reads the sentence's stems, as a TF-IDF vector of length 1."""

    reads_vectors = False
    stems: np.ndarray  # hashed and sorted
    idf: np.ndarray  # [stems]
    coefficients: np.ndarray  # [stems, classes]
    intercepts: np.ndarray

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return super().applies(fold_data) and bool(len(fold_data.stems))

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, stems, rows = fold_data.corpus, fold_data.stems, sampled_rows(fold_data)
        holders = Terms.of(corpus.sentence_texts()).flags(stems).sum(axis=1)
        idf = np.log(len(corpus.doc_index) / holders) + 1
        features, fitted = _tf_idf(corpus, stems, idf), []
        slopes = _regress(fold_data, features[rows], rows)
        for own, learnt in zip(slopes, fold_data.train_mask[corpus.doc_index].T, strict=True):
            scores = features[learnt] @ own
            spread = scores.std(axis=0)
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
            scaled = np.ascontiguousarray(own * scale)
            fitted.append(cls(stems, idf, scaled, -scores.mean(axis=0) * scale))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        scores = _tf_idf(corpus, self.stems, self.idf) @ self.coefficients + self.intercepts
        return soft_maximum(corpus, scores, _SHARPNESS)


def _tf_idf(corpus: EncodedCorpus, stems: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    weighted = sparse.csr_array(Terms.of(corpus.sentence_texts()).flags(stems).T * idf)
    lengths = np.sqrt((weighted * weighted).sum(axis=1)).clip(min=1e-9)
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ weighted)


def _regress(fold_data: FoldData, features: Matrix, rows: np.ndarray) -> list[np.ndarray]:
    """Return each model's [features, classes], from the features of these sentences."""
    from sklearn.linear_model import Ridge

    corpus = fold_data.corpus
    documents = corpus.doc_index[rows]
    is_quoted = fold_data.y_onehot[documents] & corpus.is_rationale[rows, None]
    fits = (
        Ridge(tol=1e-3).fit(features[learnt], is_quoted[learnt].astype(np.float32))
        for learnt in fold_data.train_mask[documents].T
    )
    return [np.atleast_2d(each.coef_).T for each in fits]
