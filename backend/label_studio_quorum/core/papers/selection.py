"""How sure the classifier is of each task, and which tasks that sends to people or to the model."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.scale import Scale, best_label, chance_of
from label_studio_quorum.recipe import Certainty, Order


def certainty(probabilities: FloatArray, kind: Certainty, scale: Scale | None = None) -> FloatArray:
    """Hantke's equation 3, the gap between the two likeliest labels, or Han's equation 2, the highest probability.

    A number has no rival, so on a scale both are the chance that the prediction is within the tolerance.
    """
    if scale:
        return chance_of(scale, probabilities, best_label(scale, probabilities))
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(first - second if kind == "margin" else first)


def for_people(sure: FloatArray, order: Order, size: int | None, below: float | None) -> IntArray:
    """Positions in `sure`, the most wanted first (Hantke's equation 4). Ties, and `random`, keep the given order."""
    within = np.arange(len(sure)) if below is None else np.flatnonzero(sure <= below)
    if order != "random":
        within = within[np.argsort(sure[within], kind="stable")]
    if order == "medium_certain":
        within = within[np.argsort(np.abs(np.arange(len(within)) - (len(within) - 1) / 2), kind="stable")]
    return within[:size]


def for_model(sure: FloatArray, size: int | None, above: float | None) -> IntArray:
    """Positions in `sure`, the surest first. As in Han's experiments, a threshold of 1 lets nothing through."""
    within = np.arange(len(sure)) if above is None else np.flatnonzero((sure >= above) & (above < 1))
    return within[np.argsort(-sure[within], kind="stable")][:size]
