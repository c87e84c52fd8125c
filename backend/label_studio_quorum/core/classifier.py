"""The model that votes on a choice: ridge regression on the tasks' beliefs, calibrated on their votes."""

import numpy as np
from scipy.optimize import minimize

from label_studio_quorum.core.arrays import FloatArray, IntArray, laid_out, log, normalised, softmax
from label_studio_quorum.core.embedding import Embedding
from label_studio_quorum.core.prevalence import evened
from label_studio_quorum.core.ridge import Head, ridge

FIRMNESS = 0.1, 2.0, 3.0
"""The precision of the calibration's prior: for its sharpness, the weight of the labels' shares, and each offset."""
LUCK = 4.0
"""The log likelihood that features which are noise may gain by chance. They must get no say at all, since a model that
orders the queue goes on to collect votes that seem to bear it out."""
EVENING_STEPS = 5


def train(embedding: Embedding, rows: IntArray, evidence: FloatArray, prior: FloatArray) -> Head:
    """Log probabilities of the labels, up to a constant for each task.

    `evidence` is the log likelihood of the votes on each of the embedding's `rows`. Shape (rows, labels).
    """
    real, beliefs = prior > 0, softmax(log(prior) + evidence)
    # A belief is part prior and part news. Only the news is a target, and little news makes a light example.
    news = np.maximum(1 - (beliefs[:, real] / prior[real]).min(axis=1), 1e-3)[:, None]
    head = ridge(embedding, rows, beliefs - prior, news)
    head = head.scaled(1 / (head.held_out.std() + 1e-9))
    offset = log(prior)
    sharpness, offset[real] = _calibration(head.held_out[rows][:, real], evidence[:, real], offset[real])

    # The model learns whichever labels the team over-uses.
    opinion = softmax(sharpness * laid_out(head.held_out[~embedding.deleted]) + offset)[:, real]
    wanted, tilt = evened(opinion.mean(axis=0)), np.ones(real.sum())
    for _ in range(EVENING_STEPS):
        tilt = wanted / np.maximum((1 / (opinion @ tilt)) @ opinion / len(opinion), 1e-300)
    offset[real] += log(tilt)
    return head.scaled(sharpness, offset)


def _calibration(scores: FloatArray, evidence: FloatArray, log_prior: FloatArray) -> tuple[float, FloatArray]:
    """The factor and the offsets under which held-out `scores` predict the votes best."""
    scores, likelihood = laid_out(scores), softmax(laid_out(evidence)) + 1e-9
    neutral = np.append([0.0, 1.0], np.zeros(len(log_prior)))
    firmness = np.repeat(FIRMNESS, [1, 1, len(log_prior)])

    def offsets(weights: FloatArray) -> FloatArray:
        return np.asarray(weights[1] * log_prior + weights[2:])

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        opinion = softmax(weights[0] * scores + offsets(weights))
        joint = opinion * likelihood
        away, excess = weights - neutral, opinion - normalised(joint)
        by_label = excess.sum(axis=0)
        slope = np.append([np.einsum("tl,tl->", excess, scores), by_label @ log_prior], by_label)
        return firmness @ away**2 / 2 - np.log(joint.sum(axis=1)).sum(), slope + firmness * away

    bounds: list[tuple[float | None, float | None]] = [(0, None), (0, None), *[(None, None)] * len(log_prior)]
    best = minimize(loss, np.append(1.0, neutral[1:]), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    gain = min(loss(neutral)[0], loss(np.append(0.0, best.x[1:]))[0]) - best.fun
    weights = neutral + (best.x - neutral) * (1 - LUCK / max(gain, LUCK))
    return float(weights[0]), offsets(weights)
