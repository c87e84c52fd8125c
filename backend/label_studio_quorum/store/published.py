"""A project's predictions as one row, which its worker writes and every server keeps in memory."""

import json
import uuid
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, insert, select

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.shared_tables import PublishedRow

Prediction = tuple[list[dict[str, Any]], float]
"""Result items, and their score."""


@dataclass(frozen=True)
class Published:
    """Arrays and not objects, so that loading a large project does not hold a server's requests up."""

    edition: str
    learned_at: float
    label_config: str
    ids: IntArray
    """Of tasks and of their copies, in order."""
    fingerprints: IntArray
    bounds: IntArray
    """Where each prediction's JSON lies in `text`. Shape (ids + 1,)."""
    text: NDArray[np.uint8]

    def find(self, id: int, fingerprint: int) -> Prediction | None:
        at = int(self.ids.searchsorted(id))
        if at == len(self.ids) or (self.ids[at], self.fingerprints[at]) != (id, fingerprint):
            return None
        result, score = json.loads(self.text[self.bounds[at] : self.bounds[at + 1]].tobytes())
        return result, score


def publish(
    store: Store, project: int, learned_at: float, label_config: str, entries: list[tuple[int, int, bytes]]
) -> None:
    """Each entry is an id, its fingerprint and its `Prediction` as JSON."""
    entries, arrays = sorted(entries), BytesIO()
    np.savez_compressed(
        arrays,
        ids=np.array([id for id, _, _ in entries], dtype=np.int64),
        fingerprints=np.array([fingerprint for _, fingerprint, _ in entries], dtype=np.int64),
        bounds=np.cumsum([0, *(len(text) for _, _, text in entries)]),
        text=np.frombuffer(b"".join(text for _, _, text in entries), dtype=np.uint8),
    )
    row = {"learned_at": learned_at, "label_config": label_config, "arrays": arrays.getvalue()}
    with store.engine.begin() as connection:
        connection.execute(delete(PublishedRow).filter_by(project=project))
        connection.execute(insert(PublishedRow).values(project=project, edition=uuid.uuid4().hex, **row))


def newest_published(store: Store, projects: set[int], known: dict[int, Published]) -> dict[int, Published]:
    """By the project's key. Only what differs from `known` is fetched."""
    found = {}
    with store.session() as session:
        for key, edition in session.execute(select(PublishedRow.project, PublishedRow.edition)).all():
            if key in projects and key in known and known[key].edition == edition:
                found[key] = known[key]
            elif key in projects:
                row = session.get_one(PublishedRow, key)
                found[key] = Published(row.edition, row.learned_at, row.label_config, **np.load(BytesIO(row.arrays)))
    return found
