"""A trained RB-WAVG classifier. Predicting with it needs no torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import expit

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.base import Predictor
from marklearn.learners.metrics import leads, to_probabilities
from marklearn.learners.scaler import Scaler


@dataclass(frozen=True)
class WeightedAverage(Predictor):
    scaler: Scaler
    # Both are [features + 1, logits], with the bias last.
    classifier: np.ndarray
    # None over a tuned encoder, whose vectors end with its token head's weight.
    gate: np.ndarray | None
    fitted_params: Mapping[str, float]
    multi_label: bool

    @classmethod
    def restore(
        cls, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        classifier, gate = tensors["classifier"], tensors.get("gate")
        return cls(
            Scaler.restore(tensors), classifier, gate, fitted_params, bool(tensors["multi_label"])
        )

    def tensors(self) -> dict[str, np.ndarray]:
        own = {"classifier": self.classifier, "multi_label": np.array([self.multi_label])}
        return asdict(self.scaler) | own | ({} if self.gate is None else {"gate": self.gate})

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return to_probabilities(
            self._linear(self.classifier, self.documents(corpus)), self.multi_label
        )

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        logits = self._linear(self.classifier, corpus.vectors)
        return self._weights(corpus) * leads(logits, targets[corpus.doc_index], self.multi_label)

    def documents(self, corpus: EncodedCorpus) -> Matrix:
        return corpus.averaging(self._weights(corpus)) @ corpus.vectors

    def _weights(self, corpus: EncodedCorpus) -> np.ndarray:  # [sentences]
        if self.gate is None:
            return np.asarray(corpus.vectors)[:, -1]
        return expit(self._linear(self.gate, corpus.vectors)[:, 0])

    def _linear(self, layer: np.ndarray, vectors: Matrix) -> np.ndarray:
        return self.scaler.through(lambda x: x.astype(np.float64) @ layer[:-1] + layer[-1], vectors)
