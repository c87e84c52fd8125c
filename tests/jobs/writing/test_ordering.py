"""How long a slow rewrite of the order is put off."""

from types import SimpleNamespace

import numpy as np
import pytest

from label_studio_quorum.insight.moment import NOT_QUEUED
from label_studio_quorum.jobs.writing import ordering

TASKS, HEAD, TOOK, LULL = 1000, 200, 4.5, 5


@pytest.mark.parametrize(
    ("annotators", "left", "since_a_vote", "seconds"),
    [(5, 150, 1, 200), (5, 60, 1, 200), (5, 40, 1, 13.5), (30, 90, 1, 13.5), (5, 150, 6, 13.5)],
    ids=["plenty", "enough for the team", "running out", "running out for a large team", "in a lull"],
)
def test_a_slow_rewrite_waits_while_people_have_tasks(annotators, left, since_a_vote, seconds, monkeypatch):
    monkeypatch.setattr(ordering, "time", SimpleNamespace(monotonic=lambda: 0.0))
    order = ordering.Order(None, None, "0123abcd")
    order.version, order._took, order._scores = "in force", TOOK, {number: number for number in range(HEAD)}
    queue, rank = np.arange(HEAD - left, TASKS), np.full(TASKS, NOT_QUEUED)
    rank[queue] = np.arange(len(queue))
    decision = SimpleNamespace(
        now=since_a_vote,
        rank=rank,
        plan=SimpleNamespace(queue=queue),
        snapshot=SimpleNamespace(last_active=np.zeros(annotators)),
    )
    assert order.wait(decision, LULL) == pytest.approx(seconds)
