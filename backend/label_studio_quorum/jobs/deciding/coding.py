"""Between a question's answers, of which there may be any number, and the core's short list of labels."""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.scale import nearest, spread_of, text_of
from label_studio_quorum.core.snapshot import NO_LABEL, Votes
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.jobs.deciding.ballots import Keys
from label_studio_quorum.label_studio.questions import BLANK, BLANK_NAME, Question
from label_studio_quorum.label_studio.ticks import Ticks, as_key

NAMED_SETS = 128
"""The first so many sets of ticks each get a label, which the model can learn."""
SPARE_LABELS = 8
"""Later sets share these, in such a way that two votes on a task have the same label only if they are the same set."""
FEW_VOTES = 64


@dataclass(frozen=True)
class Coding:
    names: tuple[str, ...]
    key_of: IntArray
    """Shape (labels,). The answer that each stands for, or `NO_LABEL` for a spare one."""
    label_of: IntArray
    """Shape (keys,). `NO_LABEL` for an answer that has no label of its own."""
    numbers: FloatArray | None = None
    """Shape (keys,). Of a number that is not held to a scale."""

    def labels(self, answers: IntArray) -> IntArray:
        """`answers` may be `NO_LABEL`, or newer than this coding."""
        return np.append(self.label_of, NO_LABEL)[np.minimum(answers, len(self.label_of))]

    def of_votes(self, task: IntArray, answer: IntArray, keys: Keys) -> IntArray:
        label, spare = self.labels(answer), np.flatnonzero(self.key_of == NO_LABEL).tolist()
        taken: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for vote in np.flatnonzero(label == NO_LABEL).tolist():
            given, key = taken[task[vote]], answer[vote]
            if key not in given:
                free = [one for one in spare if one not in given.values()] or spare
                given[key] = free[zlib.crc32(keys.texts[key].encode(errors="replace")) % len(free)]
            label[vote] = given[key]
        return label

    def answers(self, plan: Plan, votes: Votes, answer: IntArray, always_voted: bool) -> IntArray:
        """Each task's answer. Where its label stands for many, or `always_voted`, it is the nearest vote."""
        found = np.append(self.key_of, NO_LABEL)[plan.label]
        wanted = plan.label[votes.task]
        in_spare = (found[votes.task] == NO_LABEL) & (votes.label == wanted)
        given = np.flatnonzero(
            on_task(votes) & (wanted != NO_LABEL) & (in_spare | always_voted | (self.numbers is not None))
        )
        task, label = votes.task[given], votes.label[given]
        if self.numbers is None:
            nearness = (label == plan.label[task]) + plan.distribution[task, label]
        else:
            nearness = np.where(
                votes.expert[given], 1, -np.abs(self.numbers[answer[given]] - self.numbers[found[task]])
            )
        # Of several assignments to one task the last stays.
        order = np.argsort(nearness, kind="stable")
        found[task[order]] = answer[given[order]]
        return found


def coding_for(question: Question, keys: Keys, answers: IntArray, decoys: Sequence[str], longest: int) -> Coding:
    """`answers` are the votes', oldest first. `longest` is the most choices that a task has, where they vary."""
    if question.numeric and not question.labels:
        return _open_scale(keys, answers)
    listed = list(question.labels)
    if not isinstance(question, Ticks):
        blank = len(listed) == 1 or bool((answers == keys.number(BLANK)).any())
        return _named(keys, [*listed, *[BLANK] * blank], 0)
    listed = listed or [as_key([place + 1]) for place in range(longest)]
    listed = [question.decoy_in(key, decoys) or key for key in listed]
    seen, first = np.unique(answers, return_index=True)
    # Until the usual sets are known, each choice alone stands in for them.
    if len(listed) > NAMED_SETS // 2 or (question.most != 1 and len(answers) >= FEW_VOTES):
        listed = [key for key in listed if key in decoys]
    listed = list(dict.fromkeys([*listed, *(keys.texts[key] for key in seen[np.argsort(first)].tolist())]))
    spare = SPARE_LABELS if len(listed) > NAMED_SETS else max(0, 2 - len(set(listed) - set(decoys)))
    return _named(keys, listed[:NAMED_SETS], spare)


class Choices:
    """The ticks of a question's answers, as the columns of a sparse matrix."""

    def __init__(self, question: Ticks, keys: Keys, decoys: Sequence[str]) -> None:
        self._keys = keys
        self._decoys = decoys
        self._known = len(question.labels)
        self._ticks = Keys()
        self._columns: list[int] = []
        self._ends = [0]

    def ticked(self, answers: IntArray, longest: int) -> csr_array:
        """Shape (answers, choices)."""
        for key in self._keys.texts[len(self._ends) - 1 :]:
            self._columns += [
                self._ticks.number(json.dumps(tick)) for tick in ([] if key in self._decoys else json.loads(key))
            ]
            self._ends.append(len(self._columns))
        shape = len(self._ends) - 1, max(len(self._ticks.texts), self._known, longest, 1)
        return csr_array((np.ones(len(self._columns)), self._columns, self._ends), shape=shape)[answers]

    def answers(self, ticked: csr_array) -> IntArray:
        """Shape (rows,)."""
        columns, ends = ticked.indices.tolist(), ticked.indptr.tolist()
        sets = [tuple(columns[start:end]) for start, end in pairwise(ends)]
        texts = {one: as_key([json.loads(self._ticks.texts[column]) for column in one]) for one in set(sets)}
        return np.array([self._keys.number(texts[one]) for one in sets], dtype=np.int64)


def _named(keys: Keys, listed: list[str], spare: int) -> Coding:
    numbers = np.array([keys.number(key) for key in listed], dtype=np.int64)
    label_of = np.full(len(keys.texts), NO_LABEL)
    label_of[numbers] = np.arange(len(numbers))
    names = (*(key or BLANK_NAME for key in listed), *(f"(rare answer {number + 1})" for number in range(spare)))
    return Coding(names, np.append(numbers, np.full(spare, NO_LABEL)), label_of)


def _open_scale(keys: Keys, answers: IntArray) -> Coding:
    """The scale is a spread of the numbers that people gave, and always reaches the lowest and the highest."""

    def numbers() -> FloatArray:
        return np.array([float(key or "nan") for key in keys.texts])

    given = numbers()[answers]
    # A new scale needs a new model, so it is drawn afresh only when the votes have doubled.
    counted = len(given) if len(given) < FEW_VOTES else 1 << (len(given).bit_length() - 1)
    points = np.unique(np.append(spread_of(given[:counted]), [given.min(), given.max()] if len(given) else 0.0))
    points = points if len(points) > 1 else np.append(points, points[0] + max(1, abs(points[0])))
    coding = _named(keys, [*map(text_of, points)], 0)
    return Coding(coding.names, coding.key_of, nearest(points, numbers()), numbers())
