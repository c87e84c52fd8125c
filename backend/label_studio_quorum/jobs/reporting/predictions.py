"""The answers to /predict: worked out from a sync in the same process, or published for servers elsewhere."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import select

from label_studio_quorum.features.vectors import pack
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.latest import Latest
from label_studio_quorum.jobs.sync import Sync
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.published import Prediction, publish
from label_studio_quorum.store.tables import TaskRow

TASKS_AT_ONCE = 1000

Asked = tuple[int, dict[str, Any]]
"""A task's id and data, as a caller gives them."""


def fingerprint(label_config: str, data: dict[str, Any]) -> int:
    """Of a task's media. Only a caller who already has those is answered: an id alone would give the labels away."""
    media = [shown.media(data) for shown in inputs_of(label_config)]
    # A task that shows nothing may still have a vector, and so a prediction.
    known = media if any(media) else {key: pack(value) for key, value in data.items()}
    proof = json.dumps(known, sort_keys=True, default=repr)
    return int.from_bytes(hashlib.sha256(proof.encode()).digest()[:8], signed=True)


def predictions_from(sync: Sync, asked: Sequence[Asked]) -> list[Prediction | None]:
    if (decision := _answering(sync)) is None:
        return [None] * len(asked)
    mirror, known = sync.mirror, {}
    mark = partial(fingerprint, mirror.project.label_config)
    # A request may name one long task many times.
    stored_mark = cache(lambda number: mark(mirror.tasks[number].data))
    for at, (id, data) in enumerate(asked):
        copy = mirror.copy_with_id.get(id)
        row = mirror.tasks[copy.task] if copy else mirror.task_with_id.get(id)
        if row and mark(data) == stored_mark(row.number):
            known[at] = row.number
    found = dict(zip(known, _predictions(decision, list(known.values())), strict=True))
    return [found.get(at) for at in range(len(asked))]


class Publisher:
    """Its thread reads the store and never the mirror, which belongs to the sync."""

    def __init__(self, store: Store, project: int) -> None:
        self._store = store
        self._project = project
        self._publishing = Latest("publishing")
        self._basis: object = None

    def follow(self, sync: Sync | None) -> None:
        """Call after each sync, with None if the project is not served. It costs nothing unless something changed."""
        decision, learned_at, label_config, revision, copies = None, 0.0, "", 0, {}
        if sync:
            decision, learned_at, mirror = _answering(sync), sync.learned_at, sync.mirror
            label_config, revision = mirror.project.label_config, mirror.task_revision
            copies = {id: check.task for id, check in mirror.copy_with_id.items()}
        basis = decision is None, learned_at, revision, copies
        if basis != self._basis or self._publishing.failed:
            self._basis = basis
            self._publishing.submit(partial(self._publish, decision, learned_at, label_config, copies))

    def stop(self) -> None:
        """What has not begun would overwrite the next worker's."""
        self._publishing.submit(lambda: None)

    def _publish(self, decision: Decision | None, learned_at: float, label_config: str, copies: dict[int, int]) -> None:
        entries = self._entries(decision, label_config) if decision else {}
        of_copies = [(id, *entries[number][1:]) for id, number in copies.items() if number in entries]
        publish(self._store, self._project, learned_at, label_config, [*entries.values(), *of_copies])

    def _entries(self, decision: Decision, label_config: str) -> dict[int, tuple[int, int, bytes]]:
        """By task number."""
        query = select(TaskRow.number, TaskRow.id, TaskRow.data).filter_by(project=self._project, deleted=False)
        entries = {}
        with self._store.reading() as connection:
            for rows in connection.execute(query).partitions(TASKS_AT_ONCE):
                for row, prediction in zip(rows, _predictions(decision, [row.number for row in rows]), strict=True):
                    if prediction:
                        text = json.dumps(prediction).encode()
                        entries[row.number] = row.id, fingerprint(label_config, row.data), text
        return entries


def _answering(sync: Sync) -> Decision | None:
    # Label Studio stores what it is given, and a dry run writes nothing.
    decision = sync.decision
    return decision if decision and not decision.settings.dry_run else None


def _predictions(decision: Decision, numbers: list[int]) -> list[Prediction | None]:
    """A task may be newer than the decision, and then has none."""
    decided = [number for number in numbers if number < len(decision.plan.source)]
    found = dict(zip(decided, decision.predictions(decided), strict=True))
    return [found.get(number) for number in numbers]
