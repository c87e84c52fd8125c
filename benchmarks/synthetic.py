"""Made-up tasks for the studies that need many projects."""

import numpy as np

from label_studio_quorum.datasets.folder import features_from

DIMENSIONS = 24


def label_names(labels):
    return tuple(f"label {number}" for number in range(labels))


def clusters(truth, distance, rng, shift=0.0):
    """Unit noise around a centre for each label, `distance` along an axis of its own, and moved by `shift`."""
    rows = distance * np.eye(DIMENSIONS)[truth] + shift + rng.normal(size=(len(truth), DIMENSIONS))
    return features_from(rows.astype(np.float32))
