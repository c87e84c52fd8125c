"""Writing a transformer as an ONNX graph, straight from its publisher's weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from label_studio_quorum.core.arrays import FeatureArray

# One bit short of int8: on x86 without VNNI, sums of two full-range products overflow 16 bits.
_WEIGHT_STEPS = 63

EVERY_PRODUCT = ("",)
"""As `exact`: every name starts with this."""


def to_integers(matrix: FeatureArray, steps: int) -> tuple[NDArray[np.int8], FeatureArray]:
    """Each row in whole steps of its own size, and those sizes."""
    step = np.abs(matrix).max(axis=1).clip(1e-12) / steps
    scaled = matrix / step[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8), step


class Graph:
    """Collects nodes. A value is known by its name, and a sequence has shape (steps, width).

    `tensors` is an open safetensors file, whose names start with `prefix`. Products run in integers, except those
    whose names start with one of `exact`.
    """

    def __init__(self, tensors: Any, prefix: str, exact: tuple[str, ...], epsilon: float = 1e-5) -> None:
        self._tensors = tensors
        self._prefix = prefix
        self._exact = exact
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def weight(self, name: str) -> FeatureArray:
        return np.asarray(self._tensors.get_tensor(self._prefix + name), np.float32)

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def product(self, rows: str, name: str, matrix: FeatureArray, bias: FeatureArray) -> str:
        """`rows @ matrix.T + bias`. ONNX Runtime fuses the integer form into one kernel."""
        if name.startswith(self._exact):
            return self.op("Add", self.op("MatMul", rows, matrix.T), bias)
        rounded, step = to_integers(matrix, _WEIGHT_STEPS)
        integers, scale, zero = (f"{part}{len(self._nodes)}" for part in ("integers", "scale", "zero"))
        self._nodes.append(helper.make_node("DynamicQuantizeLinear", [rows], [integers, scale, zero]))
        product = self.op("MatMulInteger", integers, rounded.T, zero)
        scaled = self.op("Mul", self.op("Cast", product, to=TensorProto.FLOAT), self.op("Mul", scale, step))
        return self.op("Add", scaled, bias)

    def linear(self, rows: str, name: str) -> str:
        return self.product(rows, name, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def norm(self, rows: str, name: str) -> str:
        gain, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", rows, gain, bias, epsilon=self._epsilon)

    def attention(self, rows: str, query_key_value: Sequence[str], heads: int) -> str:
        """Self-attention up to its output projection, from the names of the three projections before it."""
        query, key, value = (self.weight(f"{name}.weight") for name in query_key_value)
        query_bias, value_bias = (self.weight(f"{name}.bias") for name in query_key_value[::2])
        width = len(query)
        scale = (width // heads) ** -0.5
        # A bias on the keys adds the same to all of a query's scores, which the softmax ignores.
        biases = np.concatenate([query_bias * scale, np.zeros(width), value_bias], dtype=np.float32)
        together = self.product(rows, query_key_value[0], np.concatenate([query * scale, key, value]), biases)
        by_head = self.op("Transpose", self.op("Reshape", together, [0, 3, heads, -1]), perm=[1, 2, 0, 3])
        queries, keys, values = (self.op("Gather", by_head, part) for part in range(3))
        shares = self.op("Softmax", self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 2, 1])))
        by_step = self.op("Transpose", self.op("MatMul", shares, values), perm=[1, 0, 2])
        return self.op("Reshape", by_step, [0, width])

    def serialize(self, source: ValueInfoProto, outputs: Sequence[str]) -> bytes:
        """The model that takes `source` and gives `hidden`, which is `outputs` side by side."""
        body = helper.make_graph(
            [*self._nodes, helper.make_node("Concat", outputs, ["hidden"], axis=1)],
            "encoder",
            [source],
            [helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["steps", "width"])],
            self._constants,
        )
        # The versions are fixed because a new onnx writes, by default, what ONNX Runtime cannot read yet.
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        return bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
