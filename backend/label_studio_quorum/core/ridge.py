"""Kernel ridge regression, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.embedding import Embedding

PENALTIES = np.geomspace(0.01, 3, 12, dtype=np.float32)
MIN_EXAMPLES = 8


@dataclass(frozen=True)
class Head:
    """A linear function of an embedding's coordinates."""

    weights: FloatArray
    """Shape (rank, outputs)."""
    offset: FloatArray
    """Shape (outputs,)."""
    held_out: FloatArray
    """Shape (known, outputs). Its value for each row of the embedding, had that row not been trained on."""

    def scaled(self, factor: float, shift: FloatArray | float = 0.0) -> Self:
        return type(self)(self.weights * factor, self.offset * factor + shift, self.held_out * factor + shift)


def ridge(embedding: Embedding, rows: IntArray, targets: FloatArray, news: FloatArray) -> Head:
    """Train on the embedding's `rows`. `news` scales each of them, and its `targets` are already scaled by it."""
    targets = targets.astype(np.float32)
    inputs = embedding.coordinates[rows] * news.astype(np.float32)
    if len(rows) < inputs.shape[1]:
        values, vectors = eigh(inputs @ inputs.T, driver="evd")
        basis = inputs.T @ (vectors / np.sqrt(np.maximum(values, 1e-4)))
    else:
        values, basis = eigh(inputs.T @ inputs, driver="evd")
    rotated, values = inputs @ basis, np.maximum(values, 0)[:, None]
    moments = rotated.T @ targets

    # By marginal likelihood. Held-out fit would choose far too little: tasks are asked for where the model is unsure,
    # so later ones pin the boundary where an earlier vote put it, and predict that vote even when it is left out.
    unexplained = (targets**2).sum() - (moments**2).sum(axis=1) @ (1 / (values + PENALTIES))
    surprise = len(rows) * np.log(np.maximum(unexplained, 1e-9)) + np.log1p(values / PENALTIES).sum(axis=0)
    inverse = 1 / (values + PENALTIES[surprise.argmin()])

    weights, leverage = basis @ (moments * inverse), rotated**2 @ inverse
    held_out = (embedding.coordinates @ weights).astype(np.float64)
    held_out[rows] = (held_out[rows] - leverage * targets / news) / (1 - leverage)
    return Head(weights.astype(np.float64), np.zeros(targets.shape[1]), held_out)
