"""One question's votes as arrays, kept up to date a few tasks at a time."""

from collections.abc import Callable, Collection, Iterable
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from label_studio_quorum.core.snapshot import NO_LABEL, Purpose
from label_studio_quorum.label_studio.questions import Data, Question
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.tables import VoteRow

Rows = NDArray[np.void]

_COLUMNS = np.dtype(
    [
        *((name, np.int64) for name in ("task", "annotator", "answer", "purpose", "annotation")),
        ("time", np.float64),
        *((name, np.bool_) for name in ("expert", "prefilled", "stands", "declined")),
    ]
)


class Keys:
    """Every answer that has come up, numbered for as long as the process runs. Any thread may read it."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, key: str | None) -> int:
        if key is None:
            return NO_LABEL
        if key not in self._numbers:
            self._numbers[key] = len(self.texts)
            self.texts.append(key)
        return self._numbers[key]


class Ballots:
    def __init__(self, question: Question, settings: Settings) -> None:
        self._question = question
        self._settings = settings
        self.keys = Keys()
        self.rows: Rows = np.empty(0, dtype=_COLUMNS)
        """Oldest first, skips too. `answer` is a number of `keys`."""

    def update(
        self, tasks: Collection[int] | None, votes: Iterable[VoteRow], experts: set[int], data: Callable[[int], Data]
    ) -> None:
        """`votes` are all that these tasks now have, a task at a time. None stands for every task."""
        ours = (vote for vote in votes if vote.question == self._question.name)
        rows = (
            row
            for task, given in groupby(ours, key=lambda vote: vote.task)
            for row in self._rows(given, experts, data(task) if self._question.varies else {})
        )
        new = np.fromiter(rows, dtype=_COLUMNS)
        new = new[np.lexsort((new["annotation"], new["time"]))]
        kept = self.rows[:0] if tasks is None else self.rows[~np.isin(self.rows["task"], list(tasks))]
        self.rows = np.insert(kept, np.searchsorted(kept["time"], new["time"], side="right"), new)

    def _rows(self, votes: Iterable[VoteRow], experts: set[int], data: Data) -> Iterable[tuple[object, ...]]:
        answers = [
            (vote, self._answer(vote, data)) for vote in sorted(votes, key=lambda one: (one.time, one.annotation))
        ]
        # Label Studio lets a person answer a task twice, and their later answer stands.
        latest = {vote.annotator: vote for vote, answer in answers if answer != NO_LABEL and not _is_check(vote)}
        for vote, answer in answers:
            stands = answer != NO_LABEL if _is_check(vote) else latest.get(vote.annotator) is vote
            yield (
                *(vote.task, vote.annotator, answer, Purpose[vote.purpose.upper()], vote.annotation, vote.time),
                vote.annotator in experts or (self._settings.trust_ground_truth and vote.ground_truth),
                *(vote.prefilled, stands, not _is_check(vote) and vote.annotator not in latest),
            )

    def _answer(self, vote: VoteRow, data: Data) -> int:
        key = None if vote.value is None else self._question.key_for(vote.value, data)
        # All answers that hold a decoy are one wrong answer, named after it.
        return self.keys.number(key and (self._question.decoy_in(key, self._settings.decoy_labels) or key))


def _is_check(vote: VoteRow) -> bool:
    return vote.purpose in ("repeat", "control")
