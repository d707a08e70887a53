"""Which sentences a reader would highlight, and for which class."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import softmax

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.base import Task
from marklearn.learners.scaler import Scaler

_NO_RATIONALE = -1
# Bounds the memory of a fit. Far fewer already give all that this model can learn.
_MAX_SENTENCES = 25_000
_SENTENCES_AT_ONCE = 4096
# Evidence is at most this many times the share of sentences that people highlighted.
_LONGEST = 1.8
# A sentence is listed if it weighs this share of the strongest: with a highlighter, without one,
# and in a model that does not know that share.
_LEAST, _LEAST_UNAIDED, _LEAST_BEFORE = 0.35, 0.2, 0.1
# The power of a sentence's attribution that multiplies its probability of being highlighted.
_SUPPORT_POWER = 0.25


@dataclass(frozen=True)
class Highlighter:
    """A logistic regression from a sentence to the class it is a rationale for, or to none."""

    scaler: Scaler
    outcomes: np.ndarray
    coefficients: np.ndarray  # [outcomes, features]
    intercepts: np.ndarray

    @classmethod
    def fit(cls, task: Task) -> "Highlighter | None":
        """Return None if no document has both highlighted and plain sentences to tell apart."""
        from sklearn.linear_model import LogisticRegression

        train = task.train
        marked = train.counts(train.is_rationale)
        order = np.random.default_rng(task.seed).permutation(np.flatnonzero(marked))
        sizes = np.diff(train.bounds)[order]
        train = train.take(sorted(order[np.cumsum(sizes) - sizes < _MAX_SENTENCES]))
        if train.is_rationale.all():
            return None
        scaler = Scaler.fit(train.vectors)
        outcomes = np.full(len(train.doc_index), _NO_RATIONALE)
        # A sentence that is a rationale for several labels counts for the last.
        for index, label in enumerate(task.classes):
            outcomes[train.is_rationale_for(label)] = index
        features = np.hstack([scaler(train.vectors), _layout(train)])
        fitted = LogisticRegression(C=0.3, max_iter=1000).fit(features, outcomes)
        coefficients, intercepts = fitted.coef_, fitted.intercept_
        if len(coefficients) == 1:
            coefficients, intercepts = np.pad(coefficients, ((1, 0), (0, 0))), np.r_[0, intercepts]
        return cls(scaler, fitted.classes_, coefficients, intercepts)

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray]) -> "Highlighter":
        scaler = Scaler.restore(tensors)
        return cls(scaler, tensors["outcomes"], tensors["coefficients"], tensors["intercepts"])

    def tensors(self) -> dict[str, np.ndarray]:
        own = asdict(self)
        return own.pop("scaler") | own

    def probabilities(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return each sentence's probability of being highlighted for its document's target."""
        layout, parts = _layout(corpus), []
        for start in range(0, len(layout), _SENTENCES_AT_ONCE):
            part = slice(start, start + _SENTENCES_AT_ONCE)
            features = np.hstack([self.scaler(corpus.vectors[part]), layout[part]])
            every = softmax(features @ self.coefficients.T + self.intercepts, axis=1)
            parts.append((every * (self.outcomes == targets[corpus.doc_index[part], None])).sum(1))
        return np.concatenate(parts)


def highlighted_share(task: Task) -> float:
    """Return the share of sentences highlighted for a label, in the documents that have any."""
    train = task.train
    marked = np.array([train.counts(train.is_rationale_for(label)) for label in task.classes])
    return float(marked.sum() / max(((marked > 0) @ np.diff(train.bounds)).sum(), 1))


def weigh_sentences(
    attributions: np.ndarray, highlights: np.ndarray, share: float | None
) -> np.ndarray:
    """Return one document's evidence, as a weight for each sentence. They sum to 1.

    Evidence must speak for the label in the classifier's own eyes, by its `attributions`. Among
    such sentences, those come first that a reader would probably highlight. `share` is
    `highlighted_share`, and without any highlights the root of the sentences' number is listed.
    """
    weights, least, most = attributions.clip(min=0), _LEAST_UNAIDED, len(attributions)
    if share is None:
        weights, least = highlights * (weights > 0) if highlights.any() else weights, _LEAST_BEFORE
    else:
        most = max(1, round(_LONGEST * share * most if share else most**0.5))
        if highlights.any():
            weights, least = highlights * weights**_SUPPORT_POWER, _LEAST
    if not weights.any():
        weights[attributions.argmax()] = 1
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < least * weights.max()] = 0
    return weights / weights.sum()


def _layout(corpus: EncodedCorpus) -> np.ndarray:
    """[sentences, 3]: how late, how near an end and how long each is, within its document."""
    doc_index, sizes = corpus.doc_index, np.diff(corpus.bounds)
    place = (corpus.positions + 0.5) / sizes[doc_index] - 0.5
    length = np.log([len(text) for text in corpus.sentence_texts()])
    length -= (np.bincount(doc_index, length) / sizes)[doc_index]
    # Halved, to vary about as much as the strongest directions of the scaled vectors.
    return np.column_stack([place, 4 * place**2 - 1 / 3, length]) / 2
