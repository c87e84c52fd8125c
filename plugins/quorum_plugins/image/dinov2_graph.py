"""DINOv2 small, a vision transformer, as an ONNX graph built from the publisher's weights.

The graph takes `patches`, of shape (grid * grid, 588), and gives `hidden`: the summary token, then one for each patch.
"""

import math
from pathlib import Path

from onnx import TensorProto, helper
from safetensors import safe_open

from quorum_plugins.graph import EVERY_PRODUCT, Graph

LAYERS = 12
HEADS = 6
EXACT = ("embeddings", "encoder.layer.0.mlp")
"""These see a few values so large that integers would round the rest away."""


def build_graph(weights: Path, grid: int, *, quantize: bool = True) -> bytes:
    """The serialized model. Without `quantize` it is the publisher's, and runs more slowly."""
    with safe_open(weights, "numpy") as tensors:
        graph = Graph(tensors, "", EXACT if quantize else EVERY_PRODUCT, epsilon=1e-6)
        state = _embedding(graph, "patches", grid)
        for layer in range(LAYERS):
            state = _layer(graph, state, f"encoder.layer.{layer}")
        hidden = graph.norm(state, "layernorm")
    return graph.serialize(helper.make_tensor_value_info("patches", TensorProto.FLOAT, [grid**2, "values"]), [hidden])


def _embedding(graph: Graph, patches: str, grid: int) -> str:
    name = "embeddings.patch_embeddings.projection"
    kernel, places = graph.weight(f"{name}.weight"), graph.weight("embeddings.position_embeddings")[0]
    projected = graph.product(patches, name, kernel.reshape(len(kernel), -1), graph.weight(f"{name}.bias"))
    # Positions were learnt on a finer grid. ONNX Runtime scales them down once, when it loads the graph.
    side = math.isqrt(len(places) - 1)
    learnt = places[1:].T.reshape(1, -1, side, side)
    scaled = graph.op("Resize", learnt, "", "", [1, len(kernel), grid, grid], mode="cubic")
    positions = graph.op("Transpose", graph.op("Reshape", scaled, [-1, grid**2]))
    summary = graph.weight("embeddings.cls_token")[0] + places[0]
    return graph.op("Concat", summary, graph.op("Add", projected, positions), axis=0)


def _layer(graph: Graph, state: str, layer: str) -> str:
    projections = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
    mixed = graph.attention(graph.norm(state, f"{layer}.norm1"), projections, HEADS)
    state = _added(graph, state, mixed, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
    wide = graph.op("Gelu", graph.linear(graph.norm(state, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
    return _added(graph, state, wide, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")


def _added(graph: Graph, state: str, update: str, name: str, scale: str) -> str:
    gain = graph.weight(f"{scale}.lambda1")
    matrix, bias = graph.weight(f"{name}.weight") * gain[:, None], graph.weight(f"{name}.bias") * gain
    return graph.op("Add", state, graph.product(update, name, matrix, bias))
