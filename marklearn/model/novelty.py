"""Telling when a document is unlike those of any class that the model has learnt.

Two signs are read. One is the share of its words that labelled documents use, which finds another
subject or language. The other needs a pile: how common such documents are among the labelled ones,
against the pile (a least-squares density ratio), which finds a kind that nobody has labelled.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg
from scipy.cluster import hierarchy

from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.terms import hashed_terms
from marklearn.learners.terms import Terms

# Of documents that do belong to a class, at most this share is expected to be set aside.
_FALSE_ALARMS = 0.04
_MOST_DOCUMENTS = 750
# An anchor is the mean of a cluster, so that the model holds no one document's vector.
_USUAL_CLUSTER, _SMALLEST_CLUSTER = 12, 5
# Of the kernel, and its value for a document and its own anchor, which is rounded.
_SHARPNESS, _SAME = 2, 0.998
# In standard deviations. Strange words are seldom borderline, so the ratio gets most of the alarms.
_WORDS_ALLOWANCE = 0.75
# However alike the labelled documents are, a text must stand well apart from them.
_LEAST_SPREADS, _HIGHEST_CUT = (0.1, 0.01), -1.0


@dataclass(frozen=True)
class Novelty:
    """A score that is low for novel documents, and the cut below which one is set aside."""

    vocabulary: np.ndarray  # [terms]: those that several labelled documents have
    centre: np.ndarray  # [width]
    # Directions among the documents, and their weights. Empty without a pile.
    anchors: np.ndarray  # [anchors, width]
    coefficients: np.ndarray  # [anchors]
    # In models up to version 3 each anchor is a document, and gets this back when it is scored.
    own_weights: np.ndarray  # [anchors]
    # Of each sign on the labelled documents, each left out in turn.
    means: np.ndarray  # [signs]
    spreads: np.ndarray  # [signs]
    cut: np.ndarray  # [1]

    @classmethod
    def fit(cls, labelled: EncodedCorpus, pile: EncodedCorpus | None) -> Self:
        """Learn from labelled documents, of which none may be a near-copy of another."""
        terms = Terms.of_documents(labelled.documents, hashed_terms)
        vocabulary = terms.vocabulary()
        documents = terms.flags(vocabulary).sum(axis=0)
        signs = [_known_shares(terms, vocabulary[documents > 2])]
        centre = anchors = coefficients = np.zeros(0)
        if pile and len(pile) >= _USUAL_CLUSTER and isinstance(pile.vectors, np.ndarray):
            own, others = _spread_over(len(labelled)), _spread_over(len(pile))
            vectors = np.vstack([labelled.document_means[own], pile.document_means[others]])
            centre = vectors.mean(axis=0)
            directions = _directions(vectors, centre)
            anchors = _cluster_means(directions).astype(np.float16)
            coefficients, left_out = _density_ratio(directions, anchors, len(own))
            signs = [signs[0][own], left_out]
        table = np.array(signs)
        means, spreads = (
            table.mean(axis=1),
            table.std(axis=1).clip(min=_LEAST_SPREADS[: len(signs)]),
        )
        ratio = centre, anchors, coefficients, np.zeros(len(anchors))
        fitted = cls(vocabulary[documents > 1], *ratio, means, spreads, cut=np.zeros(1))
        return fitted.cut_on(fitted._combined(table))

    def cut_on(self, scores: np.ndarray) -> Self:
        """Set the cut by the scores of documents that belong to a class (a conformal quantile)."""
        allowed = int(_FALSE_ALARMS * (len(scores) + 1))
        return replace(self, cut=np.r_[-np.inf, np.sort(scores)][[allowed]].clip(max=_HIGHEST_CUT))

    def scores(self, corpus: EncodedCorpus) -> np.ndarray:  # [documents]
        signs = [_known_shares(Terms.of_documents(corpus.documents, hashed_terms), self.vocabulary)]
        if len(self.anchors):
            likeness = _kernel(_directions(corpus.document_means, self.centre), self.anchors)
            own = np.where(
                likeness.max(axis=1) > _SAME, self.own_weights[likeness.argmax(axis=1)], 0
            )
            signs.append(likeness @ self.coefficients + own)
        return self._combined(np.array(signs))

    def _combined(self, signs: np.ndarray) -> np.ndarray:
        standard = (signs - self.means[:, None]) / self.spreads[:, None]
        standard[0] += _WORDS_ALLOWANCE
        return standard.min(axis=0)


def _known_shares(terms: Terms, vocabulary: np.ndarray) -> np.ndarray:
    sizes, known = (terms.flags(each).sum(axis=1) for each in (terms.vocabulary(), vocabulary))
    # Two new words, such as a name, say nothing even in a short text.
    return np.minimum(known + 2, sizes) / sizes.clip(min=1)


def _spread_over(documents: int) -> np.ndarray:
    return np.linspace(0, documents - 1, min(documents, _MOST_DOCUMENTS)).astype(int)


def _directions(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    centred = vectors - centre
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)


def _kernel(directions: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (directions.astype(float) @ anchors.astype(float).T - 1))


def _cluster_means(directions: np.ndarray) -> np.ndarray:
    tree = hierarchy.linkage(directions, "ward")
    clusters = hierarchy.fcluster(tree, len(directions) // _USUAL_CLUSTER, "maxclust")
    large = np.flatnonzero(np.bincount(clusters) >= _SMALLEST_CLUSTER)
    return _directions((large[:, None] == clusters) @ directions, np.zeros(1))


def _density_ratio(
    directions: np.ndarray, anchors: np.ndarray, labelled: int
) -> tuple[np.ndarray, np.ndarray]:
    """Regress "is labelled" on the first `labelled` documents and the rest, weighted equally.

    Return the anchors' coefficients, and each labelled document's value when it is left out.
    """
    is_labelled = np.arange(len(directions)) < labelled
    weights = np.where(is_labelled, 1, labelled / (len(directions) - labelled))
    basis = _kernel(directions, anchors)
    solver = linalg.pinvh((basis.T * weights) @ basis + _kernel(anchors, anchors)) @ basis.T
    coefficients = solver @ is_labelled
    leverages = (basis * solver.T).sum(axis=1)[:labelled]
    return coefficients, (basis[:labelled] @ coefficients - leverages) / (1 - leverages)
