"""A fine-tuned model: changed encoder weights, and a predictor over the vectors they give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from marklearn.encoders.base import EncodedCorpus, Encoder
from marklearn.learners.base import Predictor, Trace, strip_prefix

_ENCODER = "encoder."
Restore = Callable[[Mapping[str, np.ndarray], Mapping[str, float]], Predictor]


@dataclass(frozen=True)
class Tuned(Predictor):
    top: Predictor
    weights: Mapping[str, np.ndarray]
    fitted_params: Mapping[str, float]
    history: Trace | None = None
    # The very network that was trained, where it is kept to score in the precision of training.
    network: Encoder | None = None

    def encoder(self, encoder: Encoder, device: str = "auto") -> Encoder:
        from marklearn.encoders.torch.tunable import TunedEncoder

        return self.network or TunedEncoder(encoder.spec, self.weights, device)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.top.probabilities(corpus.keep_sentences(self._is_read(corpus)))

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        return np.where(self._is_read(corpus), self.top.attributions(corpus, targets), -np.inf)

    def tensors(self) -> dict[str, np.ndarray]:
        return self.top.tensors() | {_ENCODER + name: each for name, each in self.weights.items()}

    def trace(self) -> Trace | None:
        return self.history

    def _is_read(self, corpus: EncodedCorpus) -> np.ndarray:
        return corpus.positions < self.fitted_params.get("max_sentences", np.inf)


def restore_with_encoder(
    restore_top: Restore, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
) -> Predictor:
    """Restore a predictor, with its tuned encoder if the tensors hold one's weights."""
    weights = strip_prefix(_ENCODER, tensors)
    top = restore_top(tensors, fitted_params)
    return Tuned(top, weights, fitted_params) if weights else top
