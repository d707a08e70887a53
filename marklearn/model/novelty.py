"""Telling when a document is unlike those of any class that the model has learnt.

Two signs are read. One is the share of its words that labelled documents use, which finds another
subject or language. The other needs a pile: how common such documents are among the labelled ones,
against the pile (a least-squares density ratio), which finds a kind that nobody has labelled.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.bags import bags_of

# Of documents that do belong to a class, at most this share is expected to be set aside.
_FALSE_ALARMS = 0.04
_MOST_ANCHORS = 750
# Of the kernel, and its value for a document and its own anchor, which is rounded.
_SHARPNESS, _SAME = 2, 0.998
# In standard deviations. Strange words are seldom borderline, so the ratio gets most of the alarms.
_WORDS_ALLOWANCE = 0.75
# However alike the labelled documents are, a text must stand well apart from them.
_LEAST_SPREADS, _HIGHEST_CUT = (0.1, 0.01), -1.0


@dataclass(frozen=True)
class Novelty:
    """A score that is low for novel documents, and the cut below which one is set aside."""

    vocabulary: np.ndarray  # [terms]
    centre: np.ndarray  # [width]
    # Labelled and unlabelled documents' directions, and their weights. Empty without a pile.
    anchors: np.ndarray  # [documents, width]
    coefficients: np.ndarray  # [documents]
    # What each unlabelled anchor takes from its own ratio, which it gets back when it is scored.
    own_weights: np.ndarray  # [documents]
    # Of each sign on the labelled documents, each left out in turn.
    means: np.ndarray  # [signs]
    spreads: np.ndarray  # [signs]
    cut: np.ndarray  # [1]

    @classmethod
    def fit(cls, labelled: EncodedCorpus, pile: EncodedCorpus | None) -> Self:
        """Learn from labelled documents, of which none may be a near-copy of another."""
        terms = [bag.terms for bag in bags_of(labelled)]
        vocabulary, documents = np.unique(np.concatenate(terms), return_counts=True)
        signs = [_known_shares(terms, vocabulary[documents > 1])]
        centre = anchors = coefficients = own_weights = np.zeros(0)
        if pile and isinstance(pile.vectors, np.ndarray):
            own, others = _spread_over(len(labelled)), _spread_over(len(pile))
            vectors = np.vstack([labelled.document_means[own], pile.document_means[others]])
            centre = vectors.mean(axis=0)
            anchors = _directions(vectors, centre).astype(np.float16)
            coefficients, own_weights, left_out = _density_ratio(anchors, len(own))
            signs = [signs[0][own], left_out]
        table = np.array(signs)
        means, spreads = (
            table.mean(axis=1),
            table.std(axis=1).clip(min=_LEAST_SPREADS[: len(signs)]),
        )
        ratio = centre, anchors, coefficients, own_weights
        fitted = cls(vocabulary, *ratio, means, spreads, cut=np.zeros(1))
        return fitted.cut_on(fitted._combined(table))

    def cut_on(self, scores: np.ndarray) -> Self:
        """Set the cut by the scores of documents that belong to a class (a conformal quantile)."""
        allowed = int(_FALSE_ALARMS * (len(scores) + 1))
        return replace(self, cut=np.r_[-np.inf, np.sort(scores)][[allowed]].clip(max=_HIGHEST_CUT))

    def scores(self, corpus: EncodedCorpus) -> np.ndarray:  # [documents]
        signs = [_known_shares([bag.terms for bag in bags_of(corpus)], self.vocabulary)]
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


def _known_shares(terms: list[np.ndarray], vocabulary: np.ndarray) -> np.ndarray:
    sizes = np.array([*map(len, terms)])
    is_known = np.isin(np.concatenate(terms), vocabulary)
    known = np.bincount(np.repeat(np.arange(len(terms)), sizes), is_known, len(terms))
    # Two new words, such as a name, say nothing even in a short text.
    return np.minimum(known + 2, sizes) / sizes.clip(min=1)


def _spread_over(documents: int) -> np.ndarray:
    return np.linspace(0, documents - 1, min(documents, _MOST_ANCHORS)).astype(int)


def _directions(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    centred = vectors - centre
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)


def _kernel(directions: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (directions.astype(float) @ anchors.astype(float).T - 1))


def _density_ratio(anchors: np.ndarray, labelled: int) -> tuple[np.ndarray, ...]:
    """Regress "is labelled" on the first `labelled` anchors and the rest, weighted equally.

    Return the coefficients, the own weights, and each labelled anchor's value when it is left out.
    """
    is_labelled = np.arange(len(anchors)) < labelled
    penalties = np.where(is_labelled, 1, (len(anchors) - labelled) / labelled)
    inverse = linalg.inv(_kernel(anchors, anchors) + np.diag(penalties))
    coefficients = inverse @ is_labelled
    left_out = is_labelled - coefficients / np.diag(inverse)
    own_weights = np.where(is_labelled, 0, left_out + penalties * coefficients)
    return coefficients, own_weights, left_out[:labelled]
