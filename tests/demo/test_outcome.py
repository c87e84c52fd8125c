from types import SimpleNamespace

import numpy as np
import pytest

from label_studio_quorum.demo.outcome import Majority, majority


def crowd_answering(*answers):
    """One task whose truth is label 0."""
    return SimpleNamespace(
        kinds=answers, truth=np.zeros(1, int), labels=4, answer=lambda annotator, task, work_done: answers[annotator]
    )


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ((0, 0, 1, 2, 3), Majority(5, 1.0)),
        ((0, 0, 1, 1, 2), Majority(5, 0.5)),
        ((0, 1, 1, 2, 2), Majority(5, 0.0)),
        ((0, 1, 2, 3), Majority(4, 0.25)),
        ((0,) * 9, Majority(5, 1.0)),
    ],
)
def test_majority_splits_ties_evenly(answers, expected):
    assert majority(crowd_answering(*answers), seed=0) == expected
