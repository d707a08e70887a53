"""RB-WAVG (Melamud, Bornea and Barker 2019): a linear classifier over weighted sentences.

A sentence's weight is the share of its tokens that a second head takes for rationale.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import expit

from marklearn.encoders.base import Matrix
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.base import Learner, Predictor, Task
from marklearn.learners.logits import chances, leads
from marklearn.learners.scaler import Scaler
from marklearn.learners.tuned import restore_with_encoder


@dataclass(frozen=True)
class WeightedAverage(Predictor):
    scaler: Scaler
    # Both are [features + 1, logits], with the bias last.
    classifier: np.ndarray
    # None over a tuned encoder, whose vectors end with its token head's weight.
    gate: np.ndarray | None
    chosen: Mapping[str, float]
    multi_label: bool

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]) -> Predictor:
        classifier, gate = tensors["classifier"], tensors.get("gate")
        return cls(Scaler.restore(tensors), classifier, gate, chosen, bool(tensors["multi_label"]))

    def tensors(self) -> dict[str, np.ndarray]:
        own = {"classifier": self.classifier, "multi_label": np.array([self.multi_label])}
        return asdict(self.scaler) | own | ({} if self.gate is None else {"gate": self.gate})

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return chances(self._linear(self.classifier, self.documents(corpus)), self.multi_label)

    def support(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        logits = self._linear(self.classifier, corpus.vectors)
        return self._weights(corpus) * leads(logits, targets[corpus.owners], self.multi_label)

    def documents(self, corpus: EncodedCorpus) -> Matrix:
        return corpus.averaging(self._weights(corpus)) @ corpus.vectors

    def _weights(self, corpus: EncodedCorpus) -> np.ndarray:  # [sentences]
        if self.gate is None:
            return np.asarray(corpus.vectors)[:, -1]
        return expit(self._linear(self.gate, corpus.vectors)[:, 0])

    def _linear(self, layer: np.ndarray, vectors: Matrix) -> np.ndarray:
        return self.scaler.through(lambda x: x.astype(np.float64) @ layer[:-1] + layer[-1], vectors)


class RationaleWeighted(Learner):
    learns_multi_label = True

    def fit(self, task: Task) -> Predictor:
        from marklearn.learners.rb_wavg_training import fit_frozen, fit_tuned

        return fit_frozen(task) if task.settings.finetune == "none" else fit_tuned(task)

    def restore(self, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]) -> Predictor:
        return restore_with_encoder(WeightedAverage.restore, tensors, chosen)


RB_WAVG = RationaleWeighted()
