"""Measuring a sample of the answered clips, to tell who answers before a clip can have ended."""

from contextlib import closing

import numpy as np
from sqlalchemy import select

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.snapshot import Features, Snapshot, Votes
from label_studio_quorum.core.votes import age
from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.features.joining import Joined
from label_studio_quorum.insight.flags import FEWEST_TIMED, TIMED
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.media import MediaFetcher
from label_studio_quorum.store.tables import LengthRow, ProjectRow, TaskRow
from quorum_plugins.audio.decode import mono_windows

ONE_IN = 5
"""Each clip that is measured is fetched once more, so after someone's first answers only this share of tasks is."""
CLIPS_AT_ONCE = 50
RATE = 1000


def sample(votes: Votes) -> IntArray:
    """The tasks whose length a flag could now rest on."""
    since = age(votes)
    before = np.bincount(votes.annotator)[votes.annotator] - 1 - since
    wanted = (before < FEWEST_TIMED) | (votes.task % ONE_IN == 0)
    return np.unique(votes.task[wanted & (since < TIMED * ONE_IN)])


def _heard(features: Features) -> bool:
    return not isinstance(features, Joined) or any(part.input.kind == "audio" for part in features.parts)


class Lengths:
    def __init__(self, context: Context, project: int) -> None:
        self._context = context
        self._project = project
        self._unreadable: set[int] = set()

    def measure(self, snapshot: Snapshot) -> bool:
        """Tells whether it measured any."""
        store, client = self._context.store, self._context.client
        features, clips = snapshot.features, []
        with store.session() as session:
            inputs = inputs_of(session.get_one(ProjectRow, self._project).label_config)
            if (shown := next((one for one in inputs if one.kind == "audio"), None)) is None:
                return False
            done = self._unreadable | set(session.scalars(select(LengthRow.task).filter_by(project=self._project)))
            for number in sorted(set(sample(snapshot.votes).tolist()) - done):
                task = session.get_one(TaskRow, (self._project, number))
                address = shown.media(task.data)
                # Another host is only asked for what it has already given the model.
                if address.startswith("/data/") or (features and features.known[number] and _heard(features)):
                    clips.append((task, address))
                if len(clips) == CLIPS_AT_ONCE:
                    break
        if not clips:
            return False
        rows = []
        with closing(MediaFetcher(client.url, client.auth, self._context.config.media_hosts)) as fetcher:
            for task, address in clips:
                try:
                    with fetcher.open(address, task.id) as file:
                        seconds = sum(map(len, mono_windows(file, RATE, 60 * RATE))) / RATE
                    rows.append(LengthRow(project=self._project, task=task.number, seconds=seconds))
                except UnreadableMedia:
                    self._unreadable.add(task.number)
        with store.session() as session:
            for row in rows:
                session.merge(row)
            session.commit()
        return bool(rows)
