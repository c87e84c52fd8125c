"""How much say each of a task's inputs gets, so that one that tells nothing does not blur one that tells much."""

import numpy as np
from scipy.linalg import eigh

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, FloatArray
from label_studio_quorum.core.embedding import NARROWNESS, standardising
from label_studio_quorum.core.ridge import MIN_EXAMPLES, PENALTIES
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.votes import say

SHARES = 1 / 4, 1 / 16, 1 / 64
"""Few, because each change makes the embedding anew."""
EXAMPLES = 300
"""The first tasks to get a vote, so that the choice comes to rest."""
LUCK = 3.0
"""The log likelihood that a smaller share must gain."""


def input_weights(snapshot: Snapshot, real: BoolArray) -> FeatureArray | None:
    """A factor for each column, by marginal likelihood as in `ridge`. None leaves them equal."""
    features, votes = snapshot.features, snapshot.votes
    if features is None or len(features.widths) < 2:
        return None
    weight = say(votes, real) * features.known[votes.task]
    voted, first = np.unique(votes.task[weight > 0], return_index=True)
    tasks = np.sort(voted[np.argsort(first)[:EXAMPLES]])
    counted = np.isin(votes.task, tasks)
    counts = np.zeros((len(tasks), len(real)))
    np.add.at(counts, (np.searchsorted(tasks, votes.task[counted]), votes.label[counted]), weight[counted])
    if len(tasks) < MIN_EXAMPLES or (found := standardising(features.values[tasks])) is None:
        return None
    targets = counts / counts.sum(axis=1, keepdims=True)
    targets = targets @ np.arange(len(real))[:, None] if snapshot.numeric else targets[:, targets.any(axis=0)]
    scaled = (features.values[tasks] - found[0]) * found[1]
    products = np.array([part @ part.T for part in np.split(scaled, np.cumsum(features.widths)[:-1], axis=1)])

    shares = np.ones(len(products))
    least = _surprise(np.tensordot(shares, products, 1), targets)
    for part in range(len(shares)):
        tries = [np.where(np.arange(len(shares)) == part, share, shares) for share in SHARES]
        surprises = [_surprise(np.tensordot(tried, products, 1), targets) for tried in tries]
        if min(surprises) < least - LUCK:
            shares, least = tries[int(np.argmin(surprises))], min(surprises)
    return np.repeat(np.sqrt(shares / shares.max()), features.widths).astype(np.float32)


def _surprise(products: FloatArray, targets: FloatArray) -> float:
    """The negative log likelihood of the votes under the embedding's kernel, at the best penalty."""
    length = np.sqrt(products.diagonal() + 1)
    cosines = products / length / length[:, None]
    kernel = np.exp(NARROWNESS * (cosines - (cosines.diagonal() + cosines.diagonal()[:, None]) / 2))
    mean = kernel.mean(axis=0)
    values, vectors = eigh(kernel - mean - mean[:, None] + mean.mean(), driver="evd")
    spread = 1 + values.clip(0)[:, None] / PENALTIES
    unexplained = ((vectors.T @ (targets - targets.mean(axis=0))) ** 2).sum(axis=1) @ (1 / spread)
    surprise = len(kernel) * np.log(np.maximum(unexplained, 1e-9)) + np.log(spread).sum(axis=0)
    return float(surprise.min()) * max(1, targets.shape[1] - 1) / 2
