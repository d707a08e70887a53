"""A trained head over the mean of a document's sentence vectors. Predicting needs no torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.base import Predictor
from marklearn.learners.metrics import leads, to_probabilities
from marklearn.learners.scaler import Scaler

LAYERS = ("hidden_weight", "hidden_bias", "output_weight", "output_bias")


@dataclass(frozen=True)
class Head(Predictor):
    scaler: Scaler
    layers: Mapping[str, np.ndarray]
    fitted_params: Mapping[str, float]
    multi_label: bool

    @classmethod
    def restore(
        cls, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> "Head":
        layers = {name: tensors[name] for name in LAYERS}
        return cls(Scaler.restore(tensors), layers, fitted_params, bool(tensors.get("multi_label")))

    def tensors(self) -> dict[str, np.ndarray]:
        return (
            asdict(self.scaler) | dict(self.layers) | {"multi_label": np.array([self.multi_label])}
        )

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return to_probabilities(
            self.scaler.through(self._logits, corpus.document_means), self.multi_label
        )

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return the target's lead in logits if each sentence were read alone."""
        logits = self.scaler.through(self._logits, corpus.vectors)
        return leads(logits, targets[corpus.doc_index], self.multi_label)

    def _logits(self, features: np.ndarray) -> np.ndarray:  # [rows, logits]
        hidden_weight, hidden_bias, output_weight, output_bias = (
            self.layers[name] for name in LAYERS
        )
        hidden = np.tanh(features.astype(np.float64) @ hidden_weight + hidden_bias)
        return hidden @ output_weight + output_bias
