"""Whisper's mel filters and first encoder layers as an ONNX graph, built from the publisher's weights.

Radford et al. (2022), "Robust Speech Recognition via Large-Scale Weak Supervision". The graph takes `power`, a
spectrogram of shape (frames, bins), and gives `hidden`, the layers' outputs side by side: (frames / 2, layers * width).
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from label_studio_quorum.core.arrays import FeatureArray

LAYERS = 2
WIDTH = 384
HEADS = 6
MELS = 80

# One bit short of int8: on x86 without VNNI, sums of two full-range products overflow 16 bits.
_WEIGHT_STEPS = 63
# These make nine tenths of the rounding error when they run in integers, so they stay in floating point.
_SENSITIVE = ("conv", "layers.0.self_attn")


def build_graph(weights: Path, rate: int, bins: int, *, quantize: bool = True) -> bytes:
    """The serialized model. Without `quantize` it computes exactly what the publisher's does, more slowly."""
    with safe_open(weights, "numpy") as tensors:
        graph = _Graph(tensors, quantize)
        state = _embedding(graph, _log_mel(graph, "power", _mel_filters(rate, bins)))
        outputs = []
        for layer in range(LAYERS):
            state = graph.op("Add", state, _attention(graph, state, f"layers.{layer}"))
            state = graph.op("Add", state, _feed_forward(graph, state, f"layers.{layer}"))
            outputs.append(state)
    body = helper.make_graph(
        [*graph.nodes, helper.make_node("Concat", outputs, ["hidden"], axis=1)],
        "whisper",
        [helper.make_tensor_value_info("power", TensorProto.FLOAT, ["frames", bins])],
        [helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["steps", LAYERS * WIDTH])],
        graph.constants,
    )
    # The versions are fixed because a new onnx writes, by default, what ONNX Runtime cannot read yet.
    model: bytes = helper.make_model(
        body, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    ).SerializeToString()
    return model


class _Graph:
    """Collects nodes. A value is known by its name."""

    def __init__(self, tensors: Any, quantize: bool) -> None:
        self._tensors = tensors
        self._quantize = quantize
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def weight(self, name: str) -> FeatureArray:
        return np.asarray(self._tensors.get_tensor(f"model.encoder.{name}"), np.float32)

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def product(self, rows: str, name: str, matrix: FeatureArray, bias: FeatureArray) -> str:
        """`rows @ matrix.T + bias`. ONNX Runtime fuses the integer form into one kernel."""
        if name.startswith(_SENSITIVE) or not self._quantize:
            return self.op("Add", self.op("MatMul", rows, matrix.T), bias)
        step = np.abs(matrix).max(axis=1).clip(1e-12) / _WEIGHT_STEPS
        integers, scale, zero = (f"{part}{len(self.nodes)}" for part in ("integers", "scale", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [rows], [integers, scale, zero]))
        product = self.op("MatMulInteger", integers, np.rint(matrix.T / step).astype(np.int8), zero)
        scaled = self.op("Mul", self.op("Cast", product, to=TensorProto.FLOAT), self.op("Mul", scale, step))
        return self.op("Add", scaled, bias)

    def linear(self, rows: str, name: str) -> str:
        return self.product(rows, name, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name


def _mel_filters(rate: int, bins: int) -> FeatureArray:
    """Slaney's triangles of equal area, evenly spaced below 1 kHz and logarithmically above. Shape (bins, MELS)."""
    knee_hertz, knee_mel, log_step = 1000, 15, np.log(6.4) / 27
    mel = np.linspace(0, knee_mel + np.log(rate / 2 / knee_hertz) / log_step, MELS + 2)
    edges = knee_hertz * np.where(mel < knee_mel, mel / knee_mel, np.exp(log_step * (mel - knee_mel)))
    hertz = np.linspace(0, rate / 2, bins)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(MELS)]
    return np.stack(triangles, axis=1).astype(np.float32)


def _log_mel(graph: _Graph, power: str, filters: FeatureArray) -> str:
    """Whisper's input: log10 of the mel energies, floored 80 dB below their peak, as (x + 4) / 4."""
    energy = graph.op("MatMul", power, filters)
    floor = graph.op("Max", graph.op("Mul", graph.op("ReduceMax", energy), np.float32(1e-8)), np.float32(1e-10))
    log = graph.op("Log", graph.op("Max", energy, floor))
    return graph.op("Add", graph.op("Mul", log, np.float32(1 / (4 * np.log(10)))), np.float32(1))


def _embedding(graph: _Graph, mel: str) -> str:
    steps = _convolution(graph, _convolution(graph, mel, "conv1", stride=1), "conv2", stride=2)
    # The clip is not padded to 30 seconds, so it takes only as many positions as it has steps.
    positions = graph.op("Slice", graph.weight("embed_positions.weight"), [0], graph.op("Shape", steps, end=1))
    return graph.op("Add", steps, positions)


def _convolution(graph: _Graph, rows: str, name: str, stride: int) -> str:
    """A kernel of three as one matrix product over each row and its neighbours, then GELU."""
    padded = graph.op("Pad", rows, [1, 0, 1, 0])
    ends = (-2, -1, np.iinfo(np.int64).max)
    taps = [graph.op("Slice", padded, [start], [end], [0], [stride]) for start, end in enumerate(ends)]
    kernel = graph.weight(f"{name}.weight").transpose(0, 2, 1).reshape(WIDTH, -1)
    return graph.op(
        "Gelu", graph.product(graph.op("Concat", *taps, axis=1), name, kernel, graph.weight(f"{name}.bias"))
    )


def _attention(graph: _Graph, state: str, layer: str) -> str:
    name = f"{layer}.self_attn"
    scale = (WIDTH // HEADS) ** -0.5
    query, key, value = (graph.weight(f"{name}.{part}_proj.weight") for part in "qkv")
    biases = [graph.weight(f"{name}.q_proj.bias") * scale, np.zeros(WIDTH), graph.weight(f"{name}.v_proj.bias")]
    together = graph.product(
        graph.norm(state, f"{name}_layer_norm"),
        name,
        np.concatenate([query * scale, key, value]),
        np.concatenate(biases, dtype=np.float32),
    )
    by_head = graph.op("Transpose", graph.op("Reshape", together, [0, 3, HEADS, -1]), perm=[1, 2, 0, 3])
    queries, keys, values = (graph.op("Gather", by_head, part) for part in range(3))
    shares = graph.op("Softmax", graph.op("MatMul", queries, graph.op("Transpose", keys, perm=[0, 2, 1])))
    by_step = graph.op("Transpose", graph.op("MatMul", shares, values), perm=[1, 0, 2])
    return graph.linear(graph.op("Reshape", by_step, [0, WIDTH]), f"{name}.out_proj")


def _feed_forward(graph: _Graph, state: str, layer: str) -> str:
    wide = graph.linear(graph.norm(state, f"{layer}.final_layer_norm"), f"{layer}.fc1")
    return graph.linear(graph.op("Gelu", wide), f"{layer}.fc2")
