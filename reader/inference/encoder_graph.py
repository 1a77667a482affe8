"""A BERT or RoBERTa from the hub as an ONNX graph that multiplies integers, built from its weights when it is opened.

The graph reads one sequence of T tokens at a time. So nothing is padded, and no result depends on what else is asked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weight = Callable[[str], NDArray[np.float32]]  # by its name in the checkpoint

_CONTRIB = "com.microsoft"
_LARGEST = 63  # weights have 7 bits, as without VNNI the sum of two 8-bit products can saturate


class _Graph:
    def __init__(self, weight: Weight, epsilon: float) -> None:
        self.weight, self._epsilon = weight, epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for one in inputs:
            if not isinstance(one, str):
                self.constants.append(numpy_helper.from_array(one, f"constant{len(self.constants)}"))
            names.append(one if isinstance(one, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [output := f"value{len(self.nodes)}"], **attributes))
        return output

    def dense(self, x: str, name: str, in_integers: bool = True) -> str:
        matrix, bias = self.weight(f"{name}.weight").T, self.weight(f"{name}.bias")
        if not in_integers:
            return self.node("Add", self.node("MatMul", x, matrix), bias)
        scales = np.maximum(np.abs(matrix).max(0), 1e-12) / np.float32(_LARGEST)
        integers = np.rint(matrix / scales).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, integers, scales, "", bias, domain=_CONTRIB)

    def norm(self, x: str, skipped: str, name: str) -> str:
        gain, bias = self.weight(f"{name}.LayerNorm.weight"), self.weight(f"{name}.LayerNorm.bias")
        return self.node("SkipLayerNormalization", x, skipped, gain, bias, epsilon=self._epsilon, domain=_CONTRIB)

    def layer(self, x: str, kept: str, name: str, heads: int) -> str:
        """Only the tokens in `kept` are computed, though they attend to all of `x`."""
        query = self.dense(kept, f"{name}.attention.self.query")
        key, value = (self.dense(x, f"{name}.attention.self.{part}") for part in ("key", "value"))
        attended = self.node("MultiHeadAttention", query, key, value, num_heads=heads, domain=_CONTRIB)
        x = self.norm(self.dense(attended, f"{name}.attention.output.dense"), kept, f"{name}.attention.output")
        hidden = self.node("Gelu", self.dense(x, f"{name}.intermediate.dense"), domain=_CONTRIB)
        return self.norm(self.dense(hidden, f"{name}.output.dense"), x, f"{name}.output")


def encoder_graph(config: dict[str, Any], weight: Weight, ranks: bool) -> bytes:
    """From the sum of its embeddings, as "words" and "places" [1, T, H], to logits.

    Those are [1, 1, 1] for a model that `ranks`, and [1, T, 2] for a reader.
    """
    graph, family, layers = _Graph(weight, config["layer_norm_eps"]), config["model_type"], config["num_hidden_layers"]
    x = graph.norm("words", "places", f"{family}.embeddings")
    for number in range(layers):
        only_first = ranks and number == layers - 1
        kept = graph.node("Gather", x, np.zeros(1, np.int64), axis=1) if only_first else x
        x = graph.layer(x, kept, f"{family}.encoder.layer.{number}", config["num_attention_heads"])
    if ranks:
        x = graph.node("Tanh", graph.dense(x, f"{family}.pooler.dense", in_integers=False))
    x = graph.dense(x, "classifier" if ranks else "qa_outputs", in_integers=False)
    shape = [1, "T", config["hidden_size"]]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("words", "places")]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, None)]
    whole = helper.make_graph(graph.nodes, family, inputs, outputs, graph.constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=8).SerializeToString()
