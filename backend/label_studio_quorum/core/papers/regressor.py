"""The SVM's counterpart on a scale: linear support vector regressors, each trained without one fold."""

import numpy as np
from sklearn.svm import SVR

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, FloatArray, IntArray
from label_studio_quorum.core.estimates import WORST_NOISE, Estimates
from label_studio_quorum.core.papers.svm import MAX_EXAMPLES
from label_studio_quorum.core.scale import Scale

FOLDS = 5
"""Each gives a regressor, and the spread of fewer says little."""
FREE_ERROR = 0.02
"""The regressor's epsilon, as a share of the span."""


def probabilities(
    rows: FeatureArray,
    examples: IntArray,
    label: IntArray,
    voted: BoolArray,
    scale: Scale,
    complexity: float,
    seed: int,
) -> FloatArray:
    """Shape (rows, labels). `examples` are at least two rows, each scored held out; `voted` ones are people's.

    A row's error is the held-out error of all, widened by how far the regressors disagree about that row.
    """
    # People's labels come first when there are too many examples.
    kept = np.lexsort((np.random.default_rng([seed, 62]).random(len(label)), ~voted))[:MAX_EXAMPLES]
    examples, voted, centre = examples[kept], voted[kept], np.median(scale.values)
    # A mistyped 1000 for 10 is only a very high answer.
    target = np.clip((scale.values[label[kept]] - centre) / scale.span, -2, 2)
    inputs, fold = rows[examples], np.arange(len(examples)) % FOLDS
    kernel, predicted = (inputs @ inputs.T).astype(np.float64), []
    for left_out in np.unique(fold):
        inside = np.flatnonzero(fold != left_out)
        svr = SVR(kernel="precomputed", C=complexity * WORST_NOISE, epsilon=FREE_ERROR)
        svr.fit(kernel[np.ix_(inside, inside)], target[inside])
        weights = svr.dual_coef_[0] @ inputs[inside[svr.support_]]
        predicted.append(rows @ weights.astype(rows.dtype) + svr.intercept_[0])
    members = np.array(predicted, dtype=np.float64)
    number = members.mean(axis=0)
    number[examples] = members[fold, examples]
    # The model's own labels would flatter it. One error as large as a guess's keeps a lucky few from giving certainty.
    held_out = np.mean(np.append((number[examples] - target)[voted], WORST_NOISE) ** 2)
    error = np.sqrt(held_out + members.var(axis=0))
    return Estimates(centre + number * scale.span, error * scale.span, np.zeros(len(rows))).distribution(scale)
