"""MiniLM, which is laid out as BERT is, as an ONNX graph built from the publisher's weights.

The graph takes `tokens`, of shape (steps,), and gives `hidden`, the outputs of the `POOLED` layers side by side.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper
from safetensors import safe_open

from quorum_plugins.graph import EVERY_PRODUCT, Graph, to_integers

POOLED = (3, 6, 9, 12)
HEADS = 12


def build_graph(weights: Path, *, quantize: bool = True) -> bytes:
    """The serialized model. Without `quantize` only the table of words is rounded, and it runs more slowly."""
    with safe_open(weights, "numpy") as tensors:
        graph = Graph(tensors, "", () if quantize else EVERY_PRODUCT, epsilon=1e-12)
        states = [_embedding(graph, "tokens")]
        for layer in range(max(POOLED)):
            states.append(_layer(graph, states[-1], f"encoder.layer.{layer}"))
    source = helper.make_tensor_value_info("tokens", TensorProto.INT64, ["steps"])
    return graph.serialize(source, [states[layer] for layer in POOLED])


def _embedding(graph: Graph, tokens: str) -> str:
    # The table of 250,000 words is four fifths of the model, so it is kept at one byte a number.
    table, step = to_integers(graph.weight("embeddings.word_embeddings.weight"), np.iinfo(np.int8).max)
    rounded = graph.op("Cast", graph.op("Gather", table, tokens), to=TensorProto.FLOAT)
    words = graph.op("Mul", rounded, graph.op("Gather", step[:, None], tokens))
    first_segment = graph.weight("embeddings.token_type_embeddings.weight")[0]
    places = graph.weight("embeddings.position_embeddings.weight") + first_segment
    positions = graph.op("Slice", places, [0], graph.op("Shape", tokens))
    return graph.norm(graph.op("Add", words, positions), "embeddings.LayerNorm")


def _layer(graph: Graph, state: str, layer: str) -> str:
    mixed = graph.attention(state, [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")], HEADS)
    state = _output(graph, state, mixed, f"{layer}.attention.output")
    wide = graph.op("Gelu", graph.linear(state, f"{layer}.intermediate.dense"))
    return _output(graph, state, wide, f"{layer}.output")


def _output(graph: Graph, state: str, update: str, name: str) -> str:
    return graph.norm(graph.op("Add", state, graph.linear(update, f"{name}.dense")), f"{name}.LayerNorm")
