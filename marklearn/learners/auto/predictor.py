"""A fitted `auto` model: its views, their blend, and its first pass over the words alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto import retired, sentences, vectors, words
from marklearn.learners.auto.blend import Blend
from marklearn.learners.auto.tuned import TunedSentence
from marklearn.learners.auto.view import View, sentence_counts, totals
from marklearn.learners.base import Predictor, strip_prefix

# By their stored names, in the order of a blend's weights. A model has some of them.
VIEWS: dict[str, type[View]] = {
    "gist": vectors.MeanEmbedding,
    "focus": vectors.WeightedEmbedding,
    "sentences": retired.KeySentences,
    "words": words.KeyWords,
    "kindred": words.SimilarWords,
    "strongest": sentences.LinearSentence,
    "terms": words.AllWords,
    "best": retired.SharpSentence,
    "best_vector": sentences.BestSentenceVector,
    "best_words": sentences.BestSentenceWords,
    "tuned": TunedSentence,
    "described": sentences.DescribedSentence,
    "described_words": words.DescribedWords,
    "pile": vectors.MeanEmbedding,
}


@dataclass(frozen=True)
class Blended(Predictor):
    views: Mapping[str, View]
    blend: Blend
    # [the task's classes] of flags: those that it learnt. The views know no others.
    seen: np.ndarray
    fitted_params: Mapping[str, float]
    out_of_fold: np.ndarray | None = None
    # The blend of the views that read only words, and the lead in logits at which it is trusted.
    word_blend: Blend | None = None
    margin: float = math.inf

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]) -> Self:
        views = {
            name: view(**own)
            for name, view in VIEWS.items()
            if (own := strip_prefix(f"{name}.", tensors))
        }
        blend, word_blend = (strip_prefix(name, tensors) for name in ("blend.", "word_blend."))
        first_pass = (Blend(**word_blend), tensors["margin"].item()) if word_blend else ()
        return cls(views, Blend(**blend), tensors["seen"], fitted_params, None, *first_pass)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        probabilities = np.zeros((len(corpus), len(self.seen)))
        logits = self.blend.logits(view_scores(self.views, corpus))
        probabilities[:, self.seen] = softmax(logits, axis=1)
        return probabilities

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return each sentence's share of the target's lead over the likeliest other class."""
        shares = np.zeros((len(corpus.doc_index), len(self.seen)))
        by_view = np.stack([view.shares(corpus) for view in self.views.values()])
        shares[:, self.seen] = self.blend.weighted(by_view)
        shares[:, self.seen] += self.blend.biases / sentence_counts(corpus)
        is_other = self.seen & (np.arange(len(self.seen)) != targets[:, None])
        rivals = np.where(is_other, totals(corpus, shares), -np.inf).argmax(axis=1)
        rows = np.arange(len(shares))
        return shares[rows, targets[corpus.doc_index]] - shares[rows, rivals[corpus.doc_index]]

    def first_pass(self) -> "Blended | None":
        if not self.word_blend:
            return None
        views = {name: view for name, view in self.views.items() if not view.reads_vectors}
        return Blended(views, self.word_blend, self.seen, {}, margin=self.margin)

    def settles(self, probabilities: np.ndarray) -> np.ndarray:
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        return second < first * math.exp(-self.margin)

    def tensors(self) -> dict[str, np.ndarray]:
        parts: dict[str, object] = {**self.views, "blend": self.blend}
        tensors = {"seen": self.seen}
        if self.word_blend:
            parts["word_blend"], tensors["margin"] = self.word_blend, np.array([self.margin])
        own = {f"{name}.{key}": v for name, part in parts.items() for key, v in vars(part).items()}
        return own | tensors


def view_scores(views: Mapping[str, View], corpus: EncodedCorpus) -> np.ndarray:
    """Return [views, documents, classes]."""
    return np.stack([view.scores(corpus) for view in views.values()])
