"""The model that votes: kernel ridge regression, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from label_studio_quorum.core.arrays import FloatArray, IntArray, log, normalised, softmax
from label_studio_quorum.core.embedding import Embedding

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
MIN_EXAMPLES = 8


@dataclass(frozen=True)
class Calibration:
    sharpness: float
    prior_weight: float

    def apply(self, scores: FloatArray, prior: FloatArray) -> FloatArray:
        """Log probabilities, up to a constant for each task."""
        return self.sharpness * scores + np.where(prior > 0, self.prior_weight, 1) * log(prior)


def held_out_scores(embedding: Embedding, rows: IntArray, beliefs: FloatArray, prior: FloatArray) -> FloatArray:
    """Train on the embedding's `rows`, and score every row without its own belief. Shape (known, labels)."""
    # A belief is part prior and part news. Only the news is a target, and little news makes a light example.
    news = np.maximum(1 - (beliefs[:, prior > 0] / prior[prior > 0]).min(axis=1), 1e-3)[:, None]
    scores = ridge(embedding, rows, beliefs - prior, news)
    return np.asarray(scores / (scores.std() + 1e-9))


def ridge(embedding: Embedding, rows: IntArray, targets: FloatArray, news: FloatArray) -> FloatArray:
    """Predictions for every row of the embedding, with the penalty under which the held-out ones fit best.

    `news` scales each of the `rows`, and its `targets` are already scaled by it.
    """
    targets = targets.astype(np.float32)
    inputs = embedding.coordinates[rows] * news.astype(np.float32)
    if len(rows) < inputs.shape[1]:
        values, vectors = eigh(inputs @ inputs.T, driver="evd")
        basis = inputs.T @ (vectors / np.sqrt(np.maximum(values, 1e-4)))
    else:
        values, basis = eigh(inputs.T @ inputs, driver="evd")
    rotated = inputs @ basis
    squares, moments = rotated**2, rotated.T @ targets

    def fit(penalty: float) -> tuple[float, FloatArray, FloatArray]:
        inverse = 1 / (values + penalty)
        weights = moments * inverse[:, None]
        leverage = (squares @ inverse)[:, None]
        held_out = (rotated @ weights - leverage * targets) / (1 - leverage)
        return float((held_out * targets).sum() / (np.linalg.norm(held_out) + 1e-9)), weights, held_out

    _, weights, held_out = max(map(fit, PENALTIES), key=lambda fitted: fitted[0])
    scores = (embedding.coordinates @ (basis @ weights)).astype(np.float64)
    scores[rows] = held_out / news
    return np.asarray(scores)


def calibrate(scores: FloatArray, evidence: FloatArray, prior: FloatArray) -> Calibration:
    """Make held-out `scores` predict the votes, whose log likelihood under each label is `evidence`."""
    real = prior > 0
    terms = np.stack([scores[:, real], np.broadcast_to(np.log(prior[real]), (len(scores), real.sum()))])
    likelihood = softmax(evidence[:, real]) + 1e-9
    neutral, firmness = np.array([0.0, 1.0]), np.array([0.1, 4.0])

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        opinion = softmax(np.tensordot(weights, terms, 1))
        joint = opinion * likelihood
        away = weights - neutral
        slope = np.tensordot(terms, opinion - normalised(joint), 2)
        return firmness @ away**2 / 2 - np.log(joint.sum(axis=1)).sum(), slope + firmness * away

    best = minimize(loss, [1.0, 1.0], jac=True, method="L-BFGS-B", bounds=[(0, None), (0, 1)], tol=1e-6)
    # Features that are noise still gain a little by chance, and must end with no say.
    gain = loss(neutral)[0] - best.fun
    sharpness, prior_weight = neutral + (best.x - neutral) * (1 - 1 / max(gain, 1))
    return Calibration(float(sharpness), float(prior_weight))
