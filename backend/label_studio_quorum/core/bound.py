"""An upper confidence bound on an error rate that stays valid however often it is looked at.

If the rate were r or more, the likelihood ratio of a lower rate against r would be a supermartingale, which by Ville's
inequality ever reaches 1 / risk with a chance of at most `risk`.
"""

import numpy as np
from scipy.special import gammaln

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray

RIVALS = np.array([0.02, 0.2, 0.4, 0.6])
"""The lower rates, as shares of the one being refuted. Their likelihood ratios are averaged."""


def passed_after(wrong: BoolArray | FloatArray, population: int, limit: float, risk: float) -> int | None:
    """The first number of draws that showed the error rate of the undrawn rest to be at most `limit`."""
    # With every task drawn there is no rest to speak of.
    all_errors = np.cumsum(wrong[: max(population - 1, 0)], dtype=np.float64)
    # Later draws can contradict an early pass.
    if not len(all_errors) or wrong.mean() > limit:
        return None
    start = 0
    # A pass usually comes early, so the draws are looked at in growing runs.
    while len(errors := all_errors[start : 2 * start + 256]):
        draws = np.arange(start + 1, start + len(errors) + 1)
        # The errors in the whole population if the rest were just past the limit.
        too_many = (np.floor(limit * (population - draws)) + 1 + errors)[:, None]
        seen = population, draws[:, None], errors[:, None]
        logs = _log_likelihood(np.ceil(RIVALS * too_many), *seen) - np.maximum(_log_likelihood(too_many, *seen), -1e300)
        passed = np.flatnonzero(np.logaddexp.reduce(logs, axis=1) >= np.log(len(RIVALS) / risk))
        if len(passed):
            return int(draws[passed[0]])
        start += len(errors)
    return None


def _log_likelihood(total: FloatArray, population: int, draws: IntArray, errors: FloatArray) -> FloatArray:
    """Of draws without replacement from a population with `total` errors, up to a constant."""
    wrong_left, right_left = total - errors, population - total - (draws - errors)
    ways = gammaln(total + 1) + gammaln(np.maximum(population - total, 0) + 1)
    ways_left = gammaln(np.abs(wrong_left) + 1) + gammaln(np.abs(right_left) + 1)
    return np.where((wrong_left >= 0) & (right_left >= 0), ways - ways_left, -np.inf)


def upper_bound(wrong: BoolArray, population: int, risk: float) -> float:
    """The lowest limit that the draws pass."""
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if passed_after(wrong, population, middle, risk) is None else (low, middle)
    return high


def would_pass(wrong: BoolArray, rate: float, draws: int, population: int, limit: float, risk: float) -> bool:
    """Whether this many more draws would be enough, if errors came at an even `rate`."""
    return passed_after(np.append(wrong, np.full(draws, rate)), population, limit, risk) is not None
