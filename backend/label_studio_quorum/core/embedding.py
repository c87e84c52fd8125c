"""The tasks' features in the form that the classifier uses. It does not depend on any vote."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, IntArray, parts
from label_studio_quorum.core.snapshot import Features

LANDMARKS = 2000
RANK = 640
"""With `LANDMARKS`, this keeps time and memory linear in the number of tasks."""
NARROWNESS = 0.35
"""Of the kernel, for points on the unit sphere. A wide one generalises from few labels."""
REGIONS = 100
TASKS_IN_A_REGION = 10
CHUNK = 4096


@dataclass(frozen=True)
class Projection:
    """From any task's features to its coordinates."""

    centre: FeatureArray
    scale: FeatureArray
    """Shape (dimensions,), like `centre`."""
    landmarks: FeatureArray
    """Shape (landmarks, dimensions)."""
    mean: FeatureArray
    """Shape (landmarks,). Of the kernel."""
    components: FeatureArray
    """Shape (landmarks, rank)."""

    def __call__(self, rows: FeatureArray) -> FeatureArray:
        kernel = _kernel(_directions(rows, self.centre, self.scale), self.landmarks)
        kernel -= self.mean
        return np.asarray(kernel @ self.components, dtype=np.float32)


@dataclass(frozen=True)
class Embedding:
    """Kernel principal components of the tasks whose features are known."""

    projection: Projection
    tasks: IntArray
    coordinates: FeatureArray
    """Shape (known, rank). Dot products approximate a radial kernel."""
    deleted: BoolArray
    """Shape (known,). These have coordinates, since they may come back, but no say in the regions."""
    region: IntArray
    """Shape (known,). Similar tasks share a region."""
    typical: IntArray
    """Shape (regions,). The task that stands for each region, the most telling first."""
    fingerprint: int


def embed(
    features: Features | None,
    deleted: BoolArray,
    seed: int,
    previous: Embedding | None,
    weights: FeatureArray | None = None,
) -> Embedding | None:
    """None if the features cannot tell tasks apart. `previous` saves the work if they have not changed."""
    if features is None or np.count_nonzero(features.known) < 2:
        return None
    tasks = np.flatnonzero(features.known)
    deleted, shuffled = deleted[tasks], np.random.default_rng([seed, 10]).permutation(len(tasks))
    fingerprint = zlib.crc32(np.ascontiguousarray(features.values).data, zlib.crc32(np.append(tasks, seed).data))
    weights = np.ones(features.values.shape[1], np.float32) if weights is None else weights
    fingerprint = zlib.crc32(weights.data, fingerprint)
    if previous is not None and previous.fingerprint == fingerprint:
        if np.array_equal(previous.deleted, deleted):
            return previous
        projection, coordinates = previous.projection, previous.coordinates
    elif found := _project(features, tasks, np.sort(shuffled[:LANDMARKS]), weights):
        projection, coordinates = found
    else:
        return None

    present = shuffled if deleted.all() else shuffled[~deleted[shuffled]]
    chosen = np.sort(present[:LANDMARKS])
    directions = _directions(features.values[tasks[chosen]], projection.centre, projection.scale)
    typical = chosen[_cover(_kernel(directions, directions), min(REGIONS, 1 + len(present) // TASKS_IN_A_REGION))]
    centres = coordinates[typical]
    region = (coordinates @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
    return Embedding(projection, tasks, coordinates, deleted, region, tasks[typical], fingerprint)


def standardising(sample: FeatureArray) -> tuple[FeatureArray, FeatureArray] | None:
    """Each column's centre and scale. None if none varies."""
    spread = sample.std(axis=0)
    varies = (np.ptp(sample, axis=0) > 0) & (spread > 0)
    # Columns may be in any unit, but one that is nearly constant must not be blown up into noise.
    return (sample.mean(axis=0), varies / (spread + 0.1 * np.median(spread[varies]))) if varies.any() else None


def _project(
    features: Features, tasks: IntArray, chosen: IntArray, weights: FeatureArray
) -> tuple[Projection, FeatureArray] | None:
    """The projection that has the `chosen` of `tasks` for its landmarks, and the coordinates of them all."""
    sample = features.values[tasks[chosen]]
    if (found := standardising(sample)) is None:
        return None
    centre, scale = found[0], found[1] * weights
    landmarks = _directions(sample, centre, scale)
    kernel = _kernel(landmarks, landmarks)
    mean = kernel.mean(axis=0)
    values, vectors = eigh(kernel - mean - mean[:, None] + mean.mean(), driver="evd")
    keep = np.flatnonzero(values > 1e-4 * values[-1])[::-1][:RANK]
    components = (vectors[:, keep] - vectors[:, keep].mean(axis=0)) / np.sqrt(values[keep])
    projection = Projection(centre, scale, landmarks, mean, components)
    coordinates = np.empty((len(tasks), len(keep)), dtype=np.float32)
    for start in range(0, len(tasks), CHUNK):
        coordinates[start : start + CHUNK] = projection(features.values[tasks[start : start + CHUNK]])
    return projection, coordinates


def _directions(rows: FeatureArray, centre: FeatureArray, scale: FeatureArray) -> FeatureArray:
    scaled = (rows - centre) * scale
    return np.asarray(scaled / np.sqrt((scaled**2).sum(axis=1, keepdims=True) + 1), dtype=np.float32)


def _kernel(rows: FeatureArray, landmarks: FeatureArray) -> FeatureArray:
    kernel, halves, others = rows @ landmarks.T, (rows**2).sum(axis=1)[:, None] / 2, (landmarks**2).sum(axis=1) / 2
    for part in parts(*kernel.shape):
        np.exp(NARROWNESS * (kernel[part] - (halves[part] + others)), out=kernel[part])
    return kernel


def _cover(kernel: FeatureArray, count: int) -> IntArray:
    """Greedy facility location: each pick is the task most like those that earlier picks are not like."""
    covered = np.zeros(len(kernel), dtype=np.float32)
    gains = kernel.sum(axis=1)
    picks: list[int] = []
    while len(picks) < count:
        # Gains only fall, so the best is certain as soon as a fresh one stays on top.
        best = int(gains.argmax())
        gains[best] = np.maximum(kernel[best] - covered, 0).sum()
        if gains[best] >= gains.max():
            picks.append(best)
            covered = np.maximum(covered, kernel[best])
            gains[best] = -1
    return np.array(picks)
