"""How common each label is."""

from label_studio_quorum.core.arrays import FloatArray, log, softmax
from label_studio_quorum.core.scale import FINE_SCALE, Scale

LABEL_PRIOR = 5.0
DISTORTION = 0.25
"""How far confusions that a whole team shares may move the logarithm of a label's share."""


def assumed(labels: int, scale: Scale | None) -> float:
    """Tasks of each label that are assumed before any is seen. A fine scale shares them out among its points."""
    return LABEL_PRIOR * (min(1, FINE_SCALE / labels) if scale else 1)


def evened(shares: FloatArray) -> FloatArray:
    """Votes cannot tell a common label from one that everybody over-uses, so small differences are shrunk.

    As in James and Stein's estimator, it takes more than three labels for that to pay.
    """
    real, logs = shares > 0, log(shares)
    spread, noise = logs[real].var(), DISTORTION**2 * max(0, 1 - 3 / real.sum())
    logs[real] *= spread / (spread + noise) if noise else 1
    return softmax(logs)
