"""cleanlab's ActiveLab, in the loop of its own example: CROWDLAB consensus, a classifier, then the lowest scores."""

import io
import warnings
from contextlib import redirect_stdout

import numpy as np
from cleanlab import multiannotator
from purchase import Purchase, votes_in_passes
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import StandardScaler, normalize

COMPONENTS = 700
GAMMAS = (0.05, 0.25, 0.5, 1.0)
"""Of the Gaussian kernel, on rows of unit length. The first is as good as linear."""
PENALTIES = np.logspace(-3, 2, 11)
BATCH_SHARE, BATCH_GROWTH = 0.05, 0.15
"""A batch is this share of the tasks, or this share of the votes so far if that is more."""
OVERLAP = 0.2
"""Share of the first batch that is second votes: CROWDLAB cannot weigh anybody without some."""


def tuned_rows(case):
    """The kernel components that best predict one vote on each task. The peer is not charged for those votes."""
    task, _, label = votes_in_passes(case, 0, 1).T
    rows = normalize(StandardScaler().fit_transform(case.features.values))

    def components(gamma):
        return KernelPCA(COMPONENTS, kernel="rbf", gamma=gamma, eigen_solver="randomized", random_state=0)

    def likelihood(candidate):
        return np.log(classify(candidate, task, label, len(case.labels))[task, label]).mean()

    return max((components(gamma).fit_transform(rows).astype(np.float64) for gamma in GAMMAS), key=likelihood)


def classify(rows, taught, label, labels):
    """Shape (tasks, labels), left out one at a time for the `taught`. Penalty and temperature are tuned each time."""
    # scikit-learn's RidgeCV gives the same, but repeats its costliest product for every penalty.
    targets = np.eye(labels)[label]
    mean, rows = targets.mean(axis=0), rows - rows[taught].mean(axis=0)
    inputs = rows[taught]
    variance, axes = np.linalg.eigh(inputs.T @ inputs)
    inputs = inputs @ axes
    products, squares = inputs.T @ targets, inputs**2

    def errors(penalty):
        leverage = 1 / len(taught) + squares @ (1 / (variance + penalty))
        return (targets - mean - inputs @ (products / (variance + penalty)[:, None])) / (1 - leverage)[:, None]

    penalty = min(PENALTIES, key=lambda each: np.sum(errors(each) ** 2))
    margins = mean + rows @ (axes @ (products / (variance + penalty)[:, None]))
    margins[taught] = targets - errors(penalty)

    def loss(sharpness):
        return -log_softmax(sharpness * margins[taught], axis=1)[np.arange(len(label)), label].mean()

    return softmax(minimize_scalar(loss, bounds=(0.1, 50)).x * margins, axis=1)


def activelab(case, seed, budgets, rows):
    """Yields each budget with the votes bought and the labels."""
    bought, labels, batch = Purchase(case, seed), len(case.labels), round(BATCH_SHARE * case.tasks)
    start = min(max(batch, 4 * labels), budgets[0])
    bought.ask(bought.shuffled, start - round(OVERLAP * start))
    bought.ask(bought.votes[:, 0], round(OVERLAP * start))
    # cleanlab breaks its last ties with NumPy's global generator, and warns each time.
    np.random.seed(seed)  # noqa: NPY002
    warnings.filterwarnings("ignore", module="cleanlab")
    shares = None
    while True:
        voted, table = vote_table(bought.votes)
        taught = multiannotator.get_majority_vote_label(table) if shares is None else consensus_of(table, shares[voted])
        shares = classify(rows, voted, taught, labels)
        if len(bought) in budgets:
            label = shares.argmax(axis=1)
            label[voted] = consensus_of(table, shares[voted])
            yield len(bought), {"votes": len(bought), "label": label}
        if len(bought) == budgets[-1]:
            return
        rest, score = np.setdiff1d(np.arange(case.tasks), voted), np.empty(case.tasks)
        # It prints a note on every annotator who has no overlap, with no way to turn that off.
        with redirect_stdout(io.StringIO()):
            score[voted], score[rest] = multiannotator.get_active_learning_scores(
                table, shares[voted], shares[rest] if len(rest) else None
            )
        to_next = min(budget for budget in budgets if budget > len(bought)) - len(bought)
        ranking = bought.shuffled[np.argsort(score[bought.shuffled], kind="stable")]
        bought.ask(ranking, min(to_next, max(batch, round(BATCH_GROWTH * len(bought)))))


def vote_table(votes):
    """The voted tasks, and for each a row with a column for every annotator who has voted."""
    (tasks, row), (annotators, column) = (np.unique(each, return_inverse=True) for each in votes.T[:2])
    table = np.full((len(tasks), len(annotators)), np.nan)
    table[row, column] = votes[:, 2]
    return tasks, table


def consensus_of(table, shares):
    found = multiannotator.get_label_quality_multiannotator(
        table, shares, calibrate_probs=True, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    return found["label_quality"]["consensus_label"].to_numpy()
