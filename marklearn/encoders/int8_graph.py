"""BERT's layers as an ONNX graph that multiplies 8-bit integers."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from marklearn.encoders.bert import Affine, Bert, Layer

INPUT = "embedded"
_MICROSOFT = "com.microsoft"


def int8_graph(bert: Bert) -> bytes:
    graph = _Graph(bert.heads, bert.epsilon)
    tokens = graph.norm(INPUT, bert.first_norm)
    for layer in bert.layers:
        tokens = graph.layer(tokens, layer)
    return graph.serialised(tokens)


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    reach = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    scales = np.where(reach > 0, reach / 127, 1).astype(np.float32)
    return np.rint(weight / scales[:, None]).astype(np.int8).T, scales


class _Graph:
    def __init__(self, heads: int, epsilon: float) -> None:
        self._heads, self._epsilon = heads, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def layer(self, tokens: str, layer: Layer) -> str:
        parts = [self.linear(tokens, part) for part in (layer.query, layer.key, layer.value)]
        heard = self.node("MultiHeadAttention", *parts, domain=_MICROSOFT, num_heads=self._heads)
        tokens = self.norm(
            self.node("Add", tokens, self.linear(heard, layer.mix)), layer.middle_norm
        )
        wide = self.node("FastGelu", self.linear(tokens, layer.widen), domain=_MICROSOFT)
        return self.norm(self.node("Add", tokens, self.linear(wide, layer.narrow)), layer.last_norm)

    def linear(self, tokens: str, affine: Affine) -> str:
        inputs = (tokens, *quantised(affine.weight), "", affine.bias)
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_MICROSOFT)

    def norm(self, tokens: str, affine: Affine) -> str:
        return self.node("LayerNormalization", tokens, *affine, epsilon=self._epsilon)

    def node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def serialised(self, output: str) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["B", "T", "H"])]
            for name in (INPUT, output)
        ]
        graph = helper.make_graph(self._nodes, "bert", ends[0], ends[1], self._constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
