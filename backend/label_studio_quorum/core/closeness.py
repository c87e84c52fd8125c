"""How annotators answer on a scale: near the right number if they are sure of it, and further off if they guess."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray, parts, take
from label_studio_quorum.core.scale import Scale

WIDTHS = 0.01 * 1.5 ** np.arange(10)
"""Candidates for how far off a sure answer typically is, as a share of the span."""
USUAL_WIDTH = 0.06
GUESS_WIDENING = 3.0


def spreads(scale: Scale, habit: FloatArray, width: float) -> tuple[FloatArray, FloatArray]:
    """The likelihood of each sure answer, and of each guess (columns), for each right number (rows).

    Each column averages to the answer's `habit`. So a favourite such as 0 is no sign of carelessness, and yet says as
    much about its task as any other number.
    """

    def spread(width: float) -> FloatArray:
        nearness = np.exp(-scale.distance / (width * scale.span)) + 1e-6
        return np.asarray(nearness * habit / (habit @ nearness))

    return spread(width), spread(GUESS_WIDENING * width)


def best_width(scale: Scale, habit: FloatArray, others: FloatArray, label: IntArray, ways: FloatArray) -> float:
    """The width under which the answers in `label` are likeliest.

    `others`, shape (votes, labels), is the belief about each one's task without it. `ways`, shape (3, votes), is the
    chance that it was sure, a guess, or careless.
    """

    def likelihood(width: float) -> float:
        both, chances = spreads(scale, habit, width), ways.copy()
        for part in parts(*others.shape):
            chances[:2, part] *= [np.einsum("vl,vl->v", others[part], take(each.T, label[part])) for each in both]
        chances[2] *= habit[label]
        return float(np.log(chances.sum(axis=0)).sum() - np.log(width / USUAL_WIDTH) ** 2)

    return float(max(WIDTHS, key=likelihood))
