"""BERT's layers as an ONNX graph that multiplies 8-bit integers.

Each token is rounded on a scale of its own. One scale for the whole input, as ONNX Runtime's own
quantiser has it, is coarser, and makes a sentence's vector depend on the others in its batch.
MatMulNBits and QAttention are slower than these operators.
"""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from marklearn.encoders.int8.bert import Affine, Balance, Bert, Layer, balances

INPUT = "embedded"  # [B, T, H]
_MICROSOFT = "com.microsoft"
# GELU falls no lower than this, so few of the 256 steps need lie below zero.
_GELU_DIP, _GELU_ZERO, _SIGNED_ZERO = 0.17, 32, 128
_LAST_AXIS = np.array([-1])


class _Rounded(NamedTuple):
    """Stands for (steps - zero) * scales."""

    steps: str  # [B * T, features], uint8
    scales: str  # [B * T, 1]
    zero: int


def int8_graph(bert: Bert, probe: list[int], start: int = 0) -> bytes:
    """Its input is the embeddings, or with `start` the output of that many layers."""
    graph = _Graph(bert)
    tokens, norm = graph.flat(INPUT), None if start else bert.first_norm
    for layer, (first, second) in [*zip(bert.layers, balances(bert, probe), strict=True)][start:]:
        tokens = graph.norm(tokens, first.giving(norm)) if norm else graph.balanced(tokens, first)
        tokens = graph.attention(tokens, first, layer)
        tokens = graph.norm(tokens, second.giving(layer.middle_norm))
        tokens, norm = graph.feed_forward(tokens, second, layer), layer.last_norm
    return graph.serialised(graph.by_sentence(graph.norm(tokens, bert.layers[-1].last_norm)))


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[outputs, inputs] as int8 [inputs, outputs], and a scale for each output.

    An x86 without VNNI adds neighbouring products in 16 bits, and clips what does not fit. It all
    fits if no two neighbours sum past 128, which costs less than giving up the eighth bit.
    """
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    reach = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    scales = np.where(reach > 0, reach / 127, 1).astype(np.float32)
    return np.rint(weight / scales[:, None]).astype(np.int8).T, scales


class _Graph:
    """Values are named by strings. Tokens are [B * T, H], except within attention."""

    def __init__(self, bert: Bert) -> None:
        self._heads, self._epsilon = bert.heads, bert.epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._shape = self._node("Shape", INPUT)
        count = self._node("Shape", self.flat(INPUT), end=1)
        self._zeros = {
            zero: self._node("Expand", np.uint8(zero), count) for zero in (_GELU_ZERO, _SIGNED_ZERO)
        }

    def attention(self, tokens: str, balance: Balance, layer: Layer) -> str:
        rounded = self._signed(tokens)
        query, key, value = map(balance.reading, (layer.query, layer.key, layer.value))
        # Softmax cancels the key's bias, and passes the value's on unchanged.
        parts = [self._product(rounded, each.weight) for each in (key, value)]
        parts = [self.by_sentence(each) for each in (self._linear(rounded, query), *parts)]
        heard = self._node("MultiHeadAttention", *parts, domain=_MICROSOFT, num_heads=self._heads)
        mix = Affine(layer.mix.weight, layer.mix.at(value.bias))
        return self._residual(tokens, balance, self._signed(self.flat(heard)), mix)

    def feed_forward(self, tokens: str, balance: Balance, layer: Layer) -> str:
        widen = balance.reading(layer.widen)
        wide = self._product(self._signed(tokens), widen.weight)
        wide = self._node("FastGelu", wide, widen.bias, domain=_MICROSOFT)
        return self._residual(tokens, balance, self._activated(wide), layer.narrow)

    def norm(self, tokens: str, affine: Affine) -> str:
        # With an Add before it, this is five times as fast as SkipLayerNormalization.
        return self._node("LayerNormalization", tokens, *affine, epsilon=self._epsilon)

    def balanced(self, tokens: str, balance: Balance) -> str:
        return self._node("Div", self._node("Sub", tokens, balance.centre), balance.spread)

    def flat(self, tokens: str) -> str:
        return self._node("Flatten", tokens, axis=2)

    def by_sentence(self, tokens: str) -> str:
        return self._node("Reshape", tokens, self._shape)

    def serialised(self, output: str) -> bytes:
        first, last = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["B", "T", "H"])
            for name in (INPUT, output)
        )
        graph = helper.make_graph(self._nodes, "bert", [first], [last], self._constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _residual(self, tokens: str, balance: Balance, rounded: _Rounded, affine: Affine) -> str:
        change = self._linear(rounded, Affine(affine.weight, affine.bias + balance.centre))
        return self._node("Add", self._node("Mul", tokens, balance.spread), change)

    def _linear(self, rounded: _Rounded, affine: Affine) -> str:
        return self._node("Add", self._product(rounded, affine.weight), affine.bias)

    def _product(self, rounded: _Rounded, weight: np.ndarray) -> str:
        steps, scales = quantised(weight)
        inputs = (rounded.steps, steps, np.float32(1), scales, np.uint8(rounded.zero))
        product = self._node("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT)
        return self._node("Mul", product, rounded.scales)

    def _signed(self, tokens: str) -> _Rounded:
        reach = self._node("ReduceMax", self._node("Abs", tokens), _LAST_AXIS)
        return self._rounded(tokens, reach, _SIGNED_ZERO)

    def _activated(self, tokens: str) -> _Rounded:
        least = np.float32(_GELU_DIP / _GELU_ZERO * (255 - _GELU_ZERO))
        reach = self._node("Max", self._node("ReduceMax", tokens, _LAST_AXIS), least)
        return self._rounded(tokens, reach, _GELU_ZERO)

    def _rounded(self, tokens: str, reach: str, zero: int) -> _Rounded:
        scales = self._node("Mul", reach, np.float32(1 / (255 - zero)))
        listed = self._node("Reshape", scales, _LAST_AXIS)
        steps = self._node("QuantizeLinear", tokens, listed, self._zeros[zero], axis=0)
        return _Rounded(steps, scales, zero)

    def _node(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
