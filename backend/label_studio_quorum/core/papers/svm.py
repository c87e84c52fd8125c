"""The papers' classifier: linear SVMs for each pair of labels, with Platt's sigmoid on their margins."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, FloatArray, IntArray, normalised
from label_studio_quorum.recipe import Upsampling

MAX_EXAMPLES = 5000
"""The solver's memory grows with the square of this. Beyond it, a sample stands in."""
FOLDS = 3
"""Platt's own choice, for the held-out margins that his sigmoid is fitted to."""
SMOTE_NEIGHBOURS = 5
OUTLIER = 6.0
"""In standard deviations. Some acoustic functionals have tails so long that one value would decide a margin."""
CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Sigmoid:
    """Equation 1 of both papers."""

    a: float
    b: float

    def __call__(self, margins: FloatArray) -> FloatArray:
        return np.asarray(expit(-(self.a * margins + self.b)))

    @classmethod
    def fit(cls, margins: FloatArray, positive: FloatArray, weight: FloatArray) -> "Sigmoid":
        """Platt's targets stop short of 0 and 1, so that a few well-separated examples do not give certainty."""
        yes, no = positive.sum(), (1 - positive).sum()
        target = np.where(positive, (yes + 1) / (yes + 2), 1 / (no + 2))
        if not (scale := float(margins.std())):
            return cls(0.0, -float(logit(np.average(target, weights=weight))))
        fitted = LogisticRegression(C=1e6, solver="newton-cholesky").fit(
            np.tile(margins / scale, 2)[:, None],
            np.repeat([1, 0], len(margins)),
            np.concatenate([weight * target, weight * (1 - target)]),
        )
        # Held-out margins of very few examples can point the wrong way, which must not turn the SVM's answers round.
        return cls(-max(float(fitted.coef_[0, 0]), 1e-3) / scale, -float(fitted.intercept_[0]))


def standardised(values: FeatureArray, reference: IntArray) -> FeatureArray:
    """By the mean and deviation of the `reference` rows."""
    sample = values[reference[:: 1 + len(reference) // MAX_EXAMPLES]]
    spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), np.inf)
    scaled = values - sample.mean(axis=0)
    scaled /= spread
    return np.asarray(np.clip(scaled, -OUTLIER, OUTLIER, out=scaled))


def probabilities(
    rows: FeatureArray,
    examples: IntArray,
    label: IntArray,
    labels: int,
    complexity: float,
    upsampling: Upsampling,
    seed: int,
) -> FloatArray:
    """Shape (rows, labels). `examples` are rows with at least two different labels; each is scored held out."""
    turn = _turns(label, seed)
    # Taking the labels in turn keeps the rare ones when there are too many examples.
    kept = np.argsort(turn, kind="stable")[:MAX_EXAMPLES]
    examples, (classes, label) = examples[kept], np.unique(label[kept], return_inverse=True)
    inputs, targets = upsampled(rows[examples], label, upsampling, seed)
    kernel = (inputs @ inputs.T).astype(np.float64)
    balanced = upsampling != "none"
    # scikit-learn's checks of its arguments take longer than the solver does on a few hundred examples.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(kernel="precomputed", C=complexity).fit(kernel, targets)
        step, support = max(1, CELLS_AT_ONCE // len(inputs)), inputs[svm.support_].T
        margins = np.vstack([worst_margins(svm, rows[at : at + step] @ support) for at in range(0, len(rows), step)])
        held_out, judged = _held_out(kernel, label, (turn[kept] + label) % FOLDS, complexity, balanced)
        # Where there is only one example of each label, nothing can be held out.
        seen = held_out[judged] if judged.any() else margins[examples]
        answers = label[judged] if judged.any() else label
        shares = _calibrated(seen, answers, balanced, np.vstack([margins, held_out]))
    result = np.zeros((len(rows), labels))
    result[:, classes] = shares[: len(rows)]
    result[np.ix_(examples, classes)] = shares[len(rows) :]
    return result


def upsampled(inputs: FeatureArray, label: IntArray, how: Upsampling, seed: int) -> tuple[FeatureArray, IntArray]:
    """The examples, followed by as many more as even out the labels, which are numbered from 0 with no gap."""
    if how == "none":
        return inputs, label
    from imblearn.over_sampling import SMOTE, RandomOverSampler

    counts = np.bincount(label)
    goal = int(min(counts.max(), MAX_EXAMPLES // len(counts)))
    short = np.flatnonzero(counts < goal)
    # SMOTE draws a line to a neighbour, so a label's only example is copied instead.
    neighbours = np.minimum(counts[short] - 1, SMOTE_NEIGHBOURS if how == "smote" else 0)
    for k in np.unique(neighbours).tolist():
        options = {"sampling_strategy": dict.fromkeys(short[neighbours == k].tolist(), goal), "random_state": seed}
        sampler = SMOTE(k_neighbors=k, **options) if k else RandomOverSampler(**options)
        inputs, label = sampler.fit_resample(inputs, label)
    return inputs, label


def worst_margins(svm: SVC, kernel: FloatArray | FeatureArray) -> FloatArray:
    """Each label's margin against its strongest rival, from products with the support vectors. Shape (rows, labels).

    scikit-learn's own score for a label counts the pairs that it wins, which says little about how sure that is.
    """
    count = len(svm.classes_)
    # scikit-learn turns the sign round when there are two labels.
    sign = -1.0 if count == 2 else 1.0
    ends = np.cumsum(svm.n_support_)
    own = [slice(end - size, end) for end, size in zip(ends, svm.n_support_, strict=True)]
    first, second = np.triu_indices(count, 1)
    dual, intercept = (sign * part.astype(kernel.dtype) for part in (svm.dual_coef_, svm.intercept_))
    worst, step = [], max(1, CELLS_AT_ONCE // count**2)
    for at in range(0, len(kernel), step):
        parts = np.stack([dual[:, part] @ kernel[at : at + step, part].T for part in own])
        pairs = parts[first, second - 1] + parts[second, first] + intercept[:, None]
        table = np.full((count, count, pairs.shape[1]), np.inf, pairs.dtype)
        table[first, second], table[second, first] = pairs, -pairs
        worst.append(table.min(axis=1).T)
    return np.vstack(worst, dtype=np.float64)


def _turns(label: IntArray, seed: int) -> IntArray:
    """Each example's place, from 0, in a seeded shuffle of those with its label."""
    order = np.lexsort((np.random.default_rng([seed, 60]).random(len(label)), label))
    turn = np.empty(len(label), dtype=np.int64)
    turn[order] = np.arange(len(label)) - np.searchsorted(label[order], label[order])
    return turn


def _held_out(
    kernel: FloatArray, label: IntArray, fold: IntArray, complexity: float, balanced: bool
) -> tuple[FloatArray, BoolArray]:
    """Margins from SVMs that did not see the example, and whether those saw its label and another."""
    counts = np.bincount(label)
    margins, judged = np.zeros((len(label), len(counts))), np.zeros(len(label), dtype=bool)
    for number in np.unique(fold):
        inside, outside = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        if len(np.unique(label[inside])) < 2:
            continue
        # Weights stand in for upsampling here: a copy of a held-out example would give it away.
        weight = (counts.max() / counts)[label[inside]] if balanced else None
        svm = SVC(kernel="precomputed", C=complexity).fit(kernel[np.ix_(inside, inside)], label[inside], weight)
        found = worst_margins(svm, kernel[np.ix_(outside, inside[svm.support_])])
        margins[outside] = found.min()
        margins[np.ix_(outside, svm.classes_)] = found
        judged[outside] = np.isin(label[outside], svm.classes_)
    return margins, judged


def _calibrated(seen: FloatArray, label: IntArray, balanced: bool, margins: FloatArray) -> FloatArray:
    """Probabilities for `margins`, from a sigmoid fitted to the margins `seen` on examples with `label`."""
    weight = 1 / np.bincount(label)[label] if balanced else np.ones(len(label))
    weight /= weight.mean()
    if seen.shape[1] == 2:
        second = Sigmoid.fit(seen[:, 1], label.astype(np.float64), weight)(margins[:, 1])
        return np.column_stack([1 - second, second])
    # The labels share one sigmoid, since early rounds have too few examples for one each.
    sigmoid = Sigmoid.fit(seen.ravel(), np.eye(seen.shape[1])[label].ravel(), np.repeat(weight, seen.shape[1]))
    return normalised(sigmoid(margins) + 1e-12)
