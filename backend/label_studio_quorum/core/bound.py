"""An upper confidence bound on an error rate that stays valid however often it is looked at.

If the rate were r or more, the likelihood ratio of a lower rate against r would be a supermartingale, which by Ville's
inequality ever reaches 1 / risk with a chance of at most `risk`.
"""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray

RIVALS = np.array([0.02, 0.2, 0.4, 0.6])
"""The lower rates, as shares of the one being refuted. Their likelihood ratios are averaged."""


def passed_after(wrong: BoolArray | FloatArray, population: int, limit: float, risk: float) -> int | None:
    """The first number of draws that showed the error rate of the undrawn rest to be at most `limit`."""
    draws, errors = np.arange(1, len(wrong) + 1), np.cumsum(wrong, dtype=np.float64)
    # The rate of the whole population if the rest were exactly at the limit.
    rate = np.clip((limit * (population - draws) + errors) / population, 1e-12, 1 - 1e-12)[:, None]
    logs = errors[:, None] * np.log(RIVALS) + (draws - errors)[:, None] * np.log((1 - RIVALS * rate) / (1 - rate))
    passed = np.flatnonzero(np.logaddexp.reduce(logs, axis=1) >= np.log(len(RIVALS) / risk))
    # Later draws can contradict an early pass.
    return int(passed[0]) + 1 if len(passed) and wrong.mean() <= limit else None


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
