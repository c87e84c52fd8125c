"""Where a replay's votes come from. Any method that asks with the same seed gets the same answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.plan import Check
from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.datasets.folder import RecordedVotes
from label_studio_quorum.replay.crowd import Crowd


@dataclass(frozen=True)
class Answer:
    task: int
    annotator: int
    label: int
    purpose: Purpose
    check: int | None = None


class Answers(Protocol):
    names: tuple[str, ...]

    def round(self, offered: IntArray, checks: Sequence[Check], votes_so_far: int) -> Iterator[Answer | int]:
        """Answers to the first of the `offered` tasks. A bare task number says that it has run out of votes."""


def answers_from(voters: RecordedVotes | Crowd, labels: tuple[str, ...], seed: int) -> Answers:
    return _Team(voters, seed) if isinstance(voters, Crowd) else _Recording(voters, labels, seed)


class _Recording:
    def __init__(self, votes: RecordedVotes, labels: tuple[str, ...], seed: int) -> None:
        self.names = votes.annotators
        numbers = [labels.index(label) for label in votes.labels]
        self._left: dict[int, list[tuple[int, int]]] = {}
        self._voted: set[tuple[int, int]] = set()
        for vote in np.random.default_rng([seed, 50]).permutation(len(votes.task)):
            answer = int(votes.annotator[vote]), numbers[votes.label[vote]]
            self._left.setdefault(int(votes.task[vote]), []).append(answer)

    def round(self, offered: IntArray, checks: Sequence[Check], votes_so_far: int) -> Iterator[Answer | int]:
        # A recording has no clock. A crowd that grows with the project keeps the time spent deciding in proportion.
        for task in offered[: 1 + votes_so_far // 150].tolist():
            if not self._left.get(task):
                yield task
                continue
            annotator, label = self._left[task].pop()
            purpose = Purpose.REPEAT if (task, annotator) in self._voted else Purpose.ORDINARY
            self._voted.add((task, annotator))
            yield Answer(task, annotator, label, purpose)


class _Team:
    def __init__(self, crowd: Crowd, seed: int) -> None:
        self.names = crowd.names
        self._crowd = crowd
        self._takes = np.array([crowd.takes(annotator) for annotator in range(len(self.names))])
        self._seen = np.zeros_like(self._takes)
        self._work = [0] * len(self.names)
        self._rng = np.random.default_rng([seed, 51])

    def round(self, offered: IntArray, checks: Sequence[Check], votes_so_far: int) -> Iterator[Answer | int]:
        check_for = {check.annotator: check for check in checks}
        for annotator in self._rng.permutation(len(self.names)).tolist():
            if check := check_for.get(annotator):
                yield replace(self._answer(annotator, check.task, check.purpose), check=check.number)
            elif len(left := offered[self._takes[annotator, offered]]):
                task = int(left[0])
                self._takes[annotator, task] = False
                # Label Studio locks a task while someone has it.
                offered = offered[offered != task]
                yield self._answer(annotator, task, Purpose.ORDINARY)

    def _answer(self, annotator: int, task: int, purpose: Purpose) -> Answer:
        label = self._crowd.answer(annotator, task, int(self._seen[annotator, task]), self._work[annotator])
        self._seen[annotator, task] = True
        self._work[annotator] += 1
        return Answer(task, annotator, label, purpose)
