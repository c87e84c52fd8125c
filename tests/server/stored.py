"""Projects put straight into a store, with simulated annotators, and a dashboard that serves them with no sync."""

import time
from dataclasses import replace

import numpy as np
from sqlalchemy import insert

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.core.together import together
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.jobs.deciding.ballots import Keys
from label_studio_quorum.jobs.deciding.coding import coding_for
from label_studio_quorum.jobs.deciding.decision import Decision, Outcome
from label_studio_quorum.jobs.reporting.analysis import analyse
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.server.app import create_app
from label_studio_quorum.server.dashboard.routes import add_dashboard
from label_studio_quorum.service import Service
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.tables import AnnotatorRow, ProjectRow, QuestionRow, TaskRow, VoteRow
from tests.core.projects import project

PASSWORD = "open sesame"
FIRST_ID = 1000
SECONDS = 4.0


def simulated_votes(truth, labels, accuracies, voted, overlap):
    """Rows of (task, annotator, label): `overlap` people on each of the first `voted` tasks."""
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(voted), overlap)
    annotator = np.concatenate([rng.choice(len(accuracies), overlap, replace=False) for _ in range(voted)])
    knows = rng.random(len(task)) < np.array(accuracies)[annotator]
    return np.column_stack([task, annotator, np.where(knows, truth[task], rng.integers(labels, size=len(task)))])


def fill(store, id, config, data, rows=(), names=(), title="A project", features=None, earlier=0, **settings):
    """Store what a sync would have, and return the project's key and the decision.

    `data` has each task's, and `rows` are votes. The first `earlier` tasks were finished before connecting.
    """
    form, chosen, now = parse_form(config), Settings(**settings), time.time()
    [question] = form.questions
    snapshot = project(len(data), rows, annotators=len(names), features=features, numeric=question.numeric)
    snapshot = replace(
        snapshot,
        labels=question.labels,
        tasks=replace(snapshot.tasks, finished_before=np.arange(len(data)) < earlier),
        votes=replace(snapshot.votes, time=snapshot.votes.time + now - 600),
        last_active=np.full(len(names), now),
    )
    model = learn(snapshot, chosen)
    plan, state = decide(snapshot, model, State(), chosen, now)

    key = store.enrol(id, "then", now).key
    final = np.where(plan.source == Source.GUESS, NO_LABEL, plan.label).tolist()
    labels = [*question.labels, None]
    tasks = [
        {
            "number": number,
            "id": FIRST_ID + number,
            "created_at": "then",
            "data": data[number],
            "finals": [],
            "edits": [],
            "finished_before": number < earlier,
            "source": Source(source).name.lower(),
            "answers": {question.name: [Source(source).name.lower(), labels[final[number]]]} if source else {},
        }
        for number, source in enumerate(plan.source.tolist())
    ]
    values = list(map(float, question.labels)) if question.numeric else question.labels
    common = {"question": question.name, "kind": "number" if question.numeric else "choice", "purpose": "ordinary"}
    votes = [
        {"task": task, "annotator": who, "value": values[label], "time": now, "annotation": at, "lead_time": SECONDS}
        | common
        for at, (task, who, label) in enumerate(np.array(rows).tolist())
    ]
    people = [{"number": number, "id": number, "email": name} for number, name in enumerate(names)]
    with store.session() as session:
        row = session.get_one(ProjectRow, key)
        row.title, row.label_config, row.settings, row.stage = title, config, settings, "running"
        row.report = {"synced_at": now, "caught_up": True, "faults": []}
        for table, added in ((TaskRow, tasks), (VoteRow, votes), (AnnotatorRow, people)):
            if added:
                session.connection().execute(insert(table).values(project=key), added)
        session.add(QuestionRow(project=key, name=question.name))
        session.commit()
    decision = decision_of(form, Moment(snapshot, model, state, plan, chosen), now)
    analyse(store, key, decision)
    return key, decision


def decision_of(form, moment, now):
    [question], keys, snapshot = form.questions, Keys(), moment.snapshot
    coding = coding_for(question, keys, np.empty(0, dtype=int), (), 0)
    outcome = Outcome(question, moment, np.append(coding.key_of, NO_LABEL)[moment.plan.label], keys, coding)
    plan = together(
        [(snapshot, moment.plan)], ~snapshot.tasks.deleted, budget_left(snapshot, moment.settings) == 0, False, now
    )
    return Decision(form, moment.settings, (outcome,), plan, now)


def dashboard_app(context, basic_auth=None):
    service = Service(context)
    app = create_app(service, basic_auth)
    add_dashboard(app, service, context, PASSWORD)
    return app
