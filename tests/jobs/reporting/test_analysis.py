import threading
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.jobs import latest
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.reporting import analysis
from label_studio_quorum.jobs.reporting.lengths import ONE_IN, sample
from label_studio_quorum.store.findings import load_findings
from label_studio_quorum.store.tables import CheckpointRow
from tests.core.projects import keep_votes, names, project, unanimous
from tests.harness import wait_for
from tests.insight.moments import decided
from tests.server.stored import decision_of, fill


def stored(tmp_path):
    context = open_context(Config("http://127.0.0.1:1", "token", tmp_path))
    return context, *fill(context.store, 1, label_config(names(4)), [{}] * 40, unanimous(range(40)), "abc")


def wait_until_idle():
    wait_for(
        lambda: not {"analysis", "gathering"} & {thread.name for thread in threading.enumerate()}, "the jobs to end"
    )


def test_only_a_change_starts_work_and_a_failure_is_a_fault_until_it_passes(tmp_path, monkeypatch):
    context, key, decision = stored(tmp_path)
    monkeypatch.setattr(latest, "SHORTEST_REST_SECONDS", 0)
    analyst = analysis.Analyst(context, key)

    def worked_on(decision, task_revision=0):
        before = load_findings(context.store, key, "label").time
        analyst.follow(decision, task_revision, at_rest=True)
        wait_until_idle()
        return load_findings(context.store, key, "label").time != before

    assert worked_on(decision)
    # All 120 votes were there at the first look, so the history is learnt in hindsight.
    assert [point.votes for point in load_findings(context.store, key, "label").annotators[0].history] == [
        5,
        10,
        20,
        40,
    ]
    assert not worked_on(replace(decision, now=decision.now + 5))
    assert worked_on(decision, task_revision=1)
    with monkeypatch.context() as broken:
        broken.setattr(analysis, "examine", None)
        assert not worked_on(decision, task_revision=2)
        assert analyst.fault == analysis.FAILED
    assert worked_on(decision, task_revision=2)
    assert analyst.fault is None


def test_requests_that_pile_up_become_one(monkeypatch):
    monkeypatch.setattr(latest, "SHORTEST_REST_SECONDS", 0)
    job, begun, go_on, done = latest.Latest("analysis"), threading.Event(), threading.Event(), []
    job.submit(lambda: (begun.set(), go_on.wait()))
    begun.wait()
    for number in range(5):
        job.submit(lambda number=number: done.append(number))
    go_on.set()
    wait_until_idle()
    assert done == [4]


def test_checkpoints_make_a_history_and_go_with_deleted_votes(tmp_path):
    context, key, decision = stored(tmp_path)

    def history_at(votes):
        moment = decided(keep_votes(decision.snapshot, np.arange(votes)))
        analysis.analyse(context.store, key, decision_of(decision.form, moment, decision.now))
        return [point.votes for point in load_findings(context.store, key, "label").annotators[0].history]

    assert [history_at(votes) for votes in (30, 90, 93, 120)] == [[10], [10, 30], [10, 30, 31], [10, 30, 40]]
    with context.store.session() as session:
        assert sorted(session.scalars(select(CheckpointRow.votes))) == [30, 90, 120]


def test_the_clips_to_measure_do_not_grow_with_the_project():
    rows = [*((task, 0, 0) for task in range(5000)), (1, 1, 0)]
    assert sample(project(5000, rows).votes).tolist() == [1, *range(4900, 5000, ONE_IN)]
