"""The weights of a model shaped like BERT, and evening out its features before they are rounded.

A few features of each LayerNorm's output are far larger than the rest, in any text, and would
leave the rest only a few steps. So they are centred and shrunk, and the weights that read them
make up for it (as in SmoothQuant). But for the rounding, the model is the same.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from marklearn.encoders.hub import ModelFiles

# In the order of `Layer`'s fields.
_BERT_PARTS = (
    "encoder.layer.{}.attention.self.query",
    "encoder.layer.{}.attention.self.key",
    "encoder.layer.{}.attention.self.value",
    "encoder.layer.{}.attention.output.dense",
    "encoder.layer.{}.attention.output.LayerNorm",
    "encoder.layer.{}.intermediate.dense",
    "encoder.layer.{}.output.dense",
    "encoder.layer.{}.output.LayerNorm",
)
_DISTILBERT_PARTS = (
    "transformer.layer.{}.attention.q_lin",
    "transformer.layer.{}.attention.k_lin",
    "transformer.layer.{}.attention.v_lin",
    "transformer.layer.{}.attention.out_lin",
    "transformer.layer.{}.sa_layer_norm",
    "transformer.layer.{}.ffn.lin1",
    "transformer.layer.{}.ffn.lin2",
    "transformer.layer.{}.output_layer_norm",
)
_DISTILBERT_SETTINGS = {
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_FAMILIES = ("bert", "distilbert", *_ROBERTAS)
_GELUS = ("gelu", "gelu_new", "gelu_pytorch_tanh")
# Shows which features are large. Nothing is clipped to its range, so any text would serve.
PROBE = (
    "The parcel came two days late, and nobody at the shop would say why. We loved it! Is there "
    "a better way to spend 3 hours? Results suggest that the protein slows cell growth (p < 0.05)."
)
# The share of a feature's excess that the weights take on.
_SHIFTED = 0.6


class Affine(NamedTuple):
    weight: np.ndarray  # [outputs, inputs], or [H] for a LayerNorm
    bias: np.ndarray

    def at(self, point: np.ndarray) -> np.ndarray:
        # Not by BLAS, whose sums depend on its number of threads.
        return (self.weight * point).sum(axis=1) + self.bias


class Layer(NamedTuple):
    query: Affine
    key: Affine
    value: Affine
    mix: Affine
    middle_norm: Affine
    widen: Affine
    narrow: Affine
    last_norm: Affine


@dataclass(frozen=True)
class Embeddings:
    words: np.ndarray  # [vocabulary, H]
    # With the first token type's embedding added.
    positions: np.ndarray  # [positions, H]
    # RoBERTa gives this token this position, and counts the others from the next.
    padding: int | None

    @property
    def most_tokens(self) -> int:
        return len(self.positions) - (0 if self.padding is None else self.padding + 1)

    def of(self, ids: np.ndarray) -> np.ndarray:  # [B, T] to [B, T, H]
        if self.padding is None:
            return self.words[ids] + self.positions[: ids.shape[1]]
        counts = ids != self.padding
        return self.words[ids] + self.positions[counts.cumsum(axis=1) * counts + self.padding]


@dataclass(frozen=True)
class Bert:
    embeddings: Embeddings
    first_norm: Affine
    layers: Sequence[Layer]
    heads: int
    epsilon: float


def is_bert_shaped(files: ModelFiles) -> bool:
    config = _config(files)
    return (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act") in _GELUS
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not any(config.get(key) for key in ("is_decoder", "quantization_config"))
        and {"num_hidden_layers", "num_attention_heads"} <= config.keys()
    )


def layer_count(files: ModelFiles) -> int:
    return int(_config(files)["num_hidden_layers"])


def read_bert(files: ModelFiles) -> Bert:
    config = _config(files)
    family = config["model_type"]
    tensors = files.tensors(files.tensor_names())
    stored = {_plain_name(name): tensor for name, tensor in tensors.items()}

    def read(*names: str) -> list[np.ndarray]:
        if lost := [name for name in names if name not in stored]:
            raise ValueError(f"its weights lack {lost[0]}")
        return [stored[name] for name in names]

    def affine(name: str) -> Affine:
        return Affine(*read(f"{name}.weight", f"{name}.bias"))

    words, positions = read(*(f"embeddings.{k}_embeddings.weight" for k in ("word", "position")))
    if family != "distilbert":
        positions = positions + read("embeddings.token_type_embeddings.weight")[0][0]
    parts = _DISTILBERT_PARTS if family == "distilbert" else _BERT_PARTS
    padding = config.get("pad_token_id", 1) if family in _ROBERTAS else None
    return Bert(
        Embeddings(words, positions, padding),
        affine("embeddings.LayerNorm"),
        [
            Layer(*(affine(part.format(depth)) for part in parts))
            for depth in range(config["num_hidden_layers"])
        ],
        config["num_attention_heads"],
        config.get("layer_norm_eps", 1e-12),
    )


def _config(files: ModelFiles) -> Mapping[str, Any]:
    config = files.settings("config.json")
    return {_DISTILBERT_SETTINGS.get(key, key): value for key, value in config.items()}


def _plain_name(name: str) -> str:
    """Less the prefix of a model with a head, and with TensorFlow's names put right."""
    name = re.sub(r"^(bert|roberta|distilbert)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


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
