"""A trained head over the mean of a document's sentence vectors. Predicting needs no torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import softmax

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.base import Predictor
from marklearn.learners.scaler import Scaler

LAYERS = ("hidden_weight", "hidden_bias", "output_weight", "output_bias")
_SENTENCES_AT_ONCE = 4096


@dataclass(frozen=True)
class Head(Predictor):
    scaler: Scaler
    layers: Mapping[str, np.ndarray]
    chosen: Mapping[str, float]

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]) -> "Head":
        scaler = Scaler.restore(tensors)
        return cls(scaler, {name: tensors[name] for name in LAYERS}, chosen)

    def tensors(self) -> dict[str, np.ndarray]:
        return asdict(self.scaler) | dict(self.layers)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return softmax(self._logits(self.scaler(corpus.document_means)), axis=1)

    def support(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """The target's lead over the strongest other class, were the sentence read alone."""
        leads = []
        for start in range(0, len(corpus.owners), _SENTENCES_AT_ONCE):
            part = slice(start, start + _SENTENCES_AT_ONCE)
            logits = self._logits(self.scaler(corpus.vectors[part]))
            is_target = np.arange(logits.shape[1]) == targets[corpus.owners[part], None]
            leads.append(logits[is_target] - np.where(is_target, -np.inf, logits).max(axis=1))
        return np.concatenate(leads)

    def _logits(self, features: np.ndarray) -> np.ndarray:  # [rows, classes]
        hidden_weight, hidden_bias, output_weight, output_bias = (
            self.layers[name] for name in LAYERS
        )
        hidden = np.tanh(features.astype(np.float64) @ hidden_weight + hidden_bias)
        logits = hidden @ output_weight + output_bias
        # Two classes share one logit, that of the second.
        return np.pad(logits, ((0, 0), (1, 0))) if logits.shape[1] == 1 else logits
