"""A project's labels as a table, from the store alone."""

from contextlib import closing
from pathlib import Path

import numpy as np

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.scale import chance_of, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.decision import Decision
from label_studio_quorum.jobs.features import FeatureTable, extractor_for
from label_studio_quorum.jobs.snapshots import Snapshots
from label_studio_quorum.label_studio.label_config import parse_question
from label_studio_quorum.label_table import write_label_table
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import ProjectRow


def export_labels(store: Store, project: ProjectRow, path: Path) -> int:
    """A closed task has the label that is in Label Studio, and a distribution from all votes. Returns the row count."""
    if "synced_at" not in project.report:
        raise QuorumError(f"project {project.id} has not been read yet; `quorum status {project.id}` says why")
    with closing(Mirror(store, project.key)) as mirror:
        decision = _decide(store, mirror)
    plan, tasks = decision.plan, decision.snapshot.tasks
    rows = np.flatnonzero(~tasks.deleted)
    label = np.where(tasks.source == Source.GUESS, plan.label, tasks.label)
    of_label = chance_of(scale_of(decision.snapshot, decision.settings), plan.distribution, label) * (label != NO_LABEL)
    write_label_table(
        path,
        question=decision.question.name,
        labels=decision.question.labels,
        tasks=[mirror.tasks[number].id for number in rows],
        label=label[rows],
        source=tasks.source[rows],
        confidence=np.where(label == plan.label, plan.confidence, of_label)[rows],
        votes=decision.votes[rows],
        distribution=plan.distribution[rows],
        data=[mirror.tasks[number].data for number in rows],
    )
    return len(rows)


def _decide(store: Store, mirror: Mirror) -> Decision:
    row, features = mirror.project, None
    question, settings = parse_question(row.label_config), Settings(**row.settings)
    if extractor := extractor_for(question, settings):
        table = FeatureTable(store, mirror, question, extractor)
        table.refresh()
        features = table.features()
    snapshot = Snapshots(mirror, question, settings).take(features)
    model, now = learn(snapshot, settings), row.read_at or row.started
    plan, state = decide(snapshot, model, State.model_validate_json(row.state), settings, now)
    return Decision(question, settings, snapshot, model, state, plan, now)
