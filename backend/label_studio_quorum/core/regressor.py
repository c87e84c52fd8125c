"""The model that votes on a scale: ridge regression, with one number to predict."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.embedding import Embedding
from label_studio_quorum.core.ridge import Head, ridge
from label_studio_quorum.core.scale import Scale


def train(
    embedding: Embedding, rows: IntArray, average: FloatArray, noise: FloatArray, scale: Scale
) -> tuple[Head, FloatArray]:
    """Train on the `average` vote of each of the embedding's `rows`, whose variance is `noise`.

    Returns what predicts the number, and a log belief for every row, made without its votes. Shape (known, labels).
    """
    weight = 1 / (noise + np.median(noise))
    weight /= weight.max()
    middle, news = np.average(average, weights=weight), np.sqrt(weight)[:, None]
    targets = (average - middle) / scale.span
    head = ridge(embedding, rows, targets[:, None] * news, news)
    # Ridge regression shrinks, and its held-out predictions show by how much.
    shrunk = head.held_out[rows, 0]
    head = head.scaled(max(0, weight @ (shrunk * targets)) / (weight @ shrunk**2 + 1e-12))
    predicted = head.held_out[:, 0]
    # Part of this error is the voters' own. That part is left in, since few tasks have the overlap to measure it.
    variance = np.average((predicted[rows] - targets) ** 2, weights=weight) + 1e-4

    # A task is the less certain, the less it is like any that was voted on.
    seen, length = embedding.coordinates[rows[:: 1 + len(rows) // 500]], np.linalg.norm(embedding.coordinates, axis=1)
    likeness = (embedding.coordinates @ (seen.T / (np.linalg.norm(seen, axis=1) + 1e-9))).max(axis=1) / (length + 1e-9)
    likeness[rows] = np.median(np.delete(likeness, rows)) if len(rows) < len(likeness) else 1
    spread = variance * (2 - likeness) / np.median(2 - likeness)
    off = (scale.values - middle) / scale.span - predicted[:, None]
    # Each point stands for the numbers that are nearest to it.
    width = np.minimum(np.gradient(scale.values), scale.span / 4)
    return head.scaled(scale.span, float(middle)), np.log(width) - off**2 / (2 * spread[:, None])
