"""Evening out a transformer's features before they are rounded to eight bits.

A few features of each LayerNorm's output are far larger than the rest, in any text, and would
leave the rest only a few steps. So they are centred and shrunk, and the weights that read them
make up for it (as in SmoothQuant). But for the rounding, the model is the same.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marklearn.encoders.bert import Affine, Bert

# Shows which features are large. Nothing is clipped to its range, so any text would serve.
PROBE = (
    "The parcel came two days late, and nobody at the shop would say why. We loved it! Is there "
    "a better way to spend 3 hours? Results suggest that the protein slows cell growth (p < 0.05)."
)
# The share of a feature's excess that the weights take on.
_SHIFTED = 0.6


class Balance(NamedTuple):
    """A LayerNorm gives (x - centre) / spread, in place of x."""

    centre: np.ndarray  # [H]
    spread: np.ndarray  # [H]

    @classmethod
    def of(cls, tokens: np.ndarray) -> "Balance":
        deviations = tokens.std(axis=0) + 1e-6
        spread = np.maximum(deviations / np.median(deviations), 1) ** _SHIFTED
        # Coarse, so that the last bits of one machine's arithmetic do not reach the weights.
        centre, spread = np.array([tokens.mean(axis=0), spread], np.float16).astype(np.float32)
        return cls(centre, spread)

    def giving(self, norm: Affine) -> Affine:
        return Affine(norm.weight / self.spread, (norm.bias - self.centre) / self.spread)

    def reading(self, linear: Affine) -> Affine:
        return Affine(linear.weight * self.spread, linear.at(self.centre))


def balances(bert: Bert, ids: list[int]) -> Iterator[tuple[Balance, Balance]]:
    """For the inputs of each layer's attention and of its feed-forward part."""

    def linear(tokens: np.ndarray, affine: Affine) -> np.ndarray:
        return tokens @ affine.weight.T + affine.bias

    def norm(tokens: np.ndarray, affine: Affine) -> np.ndarray:
        deviations = np.sqrt(tokens.var(axis=1, keepdims=True) + bert.epsilon)
        return (tokens - tokens.mean(1, keepdims=True)) / deviations * affine.weight + affine.bias

    embedded = bert.embeddings.of(np.array([ids[: bert.embeddings.most_tokens]]))[0]
    tokens = norm(embedded.astype(np.float64), bert.first_norm)  # [T, H]
    for layer in bert.layers:
        query, key, value = (
            linear(tokens, part).reshape(len(tokens), bert.heads, -1).swapaxes(0, 1)
            for part in (layer.query, layer.key, layer.value)
        )
        scores = query @ key.mT / np.sqrt(key.shape[2])  # [heads, T, T]
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        heard = (shares @ value / shares.sum(axis=2, keepdims=True)).swapaxes(0, 1)
        middle = norm(tokens + linear(heard.reshape(tokens.shape), layer.mix), layer.middle_norm)
        yield Balance.of(tokens), Balance.of(middle)
        wide = linear(middle, layer.widen)
        gelu = wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide**2))) / 2
        tokens = norm(middle + linear(gelu, layer.narrow), layer.last_norm)
