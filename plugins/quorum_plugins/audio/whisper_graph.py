"""Whisper's mel filters and first encoder layers as an ONNX graph, built from the publisher's weights.

Radford et al. (2022), "Robust Speech Recognition via Large-Scale Weak Supervision". The graph takes `power`, a
spectrogram of shape (frames, bins), and gives `hidden`, the layers' outputs side by side: (frames / 2, layers * width).
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper
from safetensors import safe_open

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.graph import EVERY_PRODUCT, Graph

LAYERS = 2
WIDTH = 384
HEADS = 6
MELS = 80

# These make nine tenths of the rounding error when they run in integers, so they stay in floating point.
_SENSITIVE = ("conv", "layers.0.self_attn")


def build_graph(weights: Path, rate: int, bins: int, *, quantize: bool = True) -> bytes:
    """The serialized model. Without `quantize` it computes exactly what the publisher's does, more slowly."""
    with safe_open(weights, "numpy") as tensors:
        graph = Graph(tensors, "model.encoder.", _SENSITIVE if quantize else EVERY_PRODUCT)
        state = _embedding(graph, _log_mel(graph, "power", _mel_filters(rate, bins)))
        outputs = []
        for layer in range(LAYERS):
            state = graph.op("Add", state, _attention(graph, state, f"layers.{layer}"))
            state = graph.op("Add", state, _feed_forward(graph, state, f"layers.{layer}"))
            outputs.append(state)
    return graph.serialize(helper.make_tensor_value_info("power", TensorProto.FLOAT, ["frames", bins]), outputs)


def _mel_filters(rate: int, bins: int) -> FeatureArray:
    """Slaney's triangles of equal area, evenly spaced below 1 kHz and logarithmically above. Shape (bins, MELS)."""
    knee_hertz, knee_mel, log_step = 1000, 15, np.log(6.4) / 27
    mel = np.linspace(0, knee_mel + np.log(rate / 2 / knee_hertz) / log_step, MELS + 2)
    edges = knee_hertz * np.where(mel < knee_mel, mel / knee_mel, np.exp(log_step * (mel - knee_mel)))
    hertz = np.linspace(0, rate / 2, bins)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(MELS)]
    return np.stack(triangles, axis=1).astype(np.float32)


def _log_mel(graph: Graph, power: str, filters: FeatureArray) -> str:
    """Whisper's input: log10 of the mel energies, floored 80 dB below their peak, as (x + 4) / 4."""
    energy = graph.op("MatMul", power, filters)
    floor = graph.op("Max", graph.op("Mul", graph.op("ReduceMax", energy), np.float32(1e-8)), np.float32(1e-10))
    log = graph.op("Log", graph.op("Max", energy, floor))
    return graph.op("Add", graph.op("Mul", log, np.float32(1 / (4 * np.log(10)))), np.float32(1))


def _embedding(graph: Graph, mel: str) -> str:
    steps = _convolution(graph, _convolution(graph, mel, "conv1", stride=1), "conv2", stride=2)
    # The clip is not padded to 30 seconds, so it takes only as many positions as it has steps.
    positions = graph.op("Slice", graph.weight("embed_positions.weight"), [0], graph.op("Shape", steps, end=1))
    return graph.op("Add", steps, positions)


def _convolution(graph: Graph, rows: str, name: str, stride: int) -> str:
    """A kernel of three as one matrix product over each row and its neighbours, then GELU."""
    padded = graph.op("Pad", rows, [1, 0, 1, 0])
    ends = (-2, -1, np.iinfo(np.int64).max)
    taps = [graph.op("Slice", padded, [start], [end], [0], [stride]) for start, end in enumerate(ends)]
    kernel = graph.weight(f"{name}.weight").transpose(0, 2, 1).reshape(WIDTH, -1)
    return graph.op(
        "Gelu", graph.product(graph.op("Concat", *taps, axis=1), name, kernel, graph.weight(f"{name}.bias"))
    )


def _attention(graph: Graph, state: str, layer: str) -> str:
    name = f"{layer}.self_attn"
    rows = graph.norm(state, f"{name}_layer_norm")
    return graph.linear(graph.attention(rows, [f"{name}.{part}_proj" for part in "qkv"], HEADS), f"{name}.out_proj")


def _feed_forward(graph: Graph, state: str, layer: str) -> str:
    wide = graph.linear(graph.norm(state, f"{layer}.final_layer_norm"), f"{layer}.fc1")
    return graph.linear(graph.op("Gelu", wide), f"{layer}.fc2")
