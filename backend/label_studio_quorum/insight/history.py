"""Trust and the model over time: what is noted at each checkpoint, and the curves that the checkpoints make."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.methods import learn
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.skill import LEVELS
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.core.votes import some_of
from label_studio_quorum.insight.moment import Moment

GROWTH = 1.08
"""A checkpoint is noted each time that the votes have grown by this factor: about 130 for 100,000 votes."""
POINTS = 30
FEWEST_FOR_A_PART = 3
"""A share of fewer answers only jumps between 0 and 100."""
FEWEST_SCORED = 20
WORTHWHILE_GAIN = 0.02
EARLIER = 0.75
"""A model is compared with one that had at most this share of its votes."""
HINDSIGHT = (0.125, 0.25, 0.5)
FEWEST_FOR_HINDSIGHT = 100


@dataclass(frozen=True)
class TrustPoint:
    """One annotator at one time. Everything after `votes` runs from 0 to 100."""

    time: float
    votes: int
    """Their own answers until then."""
    trust: float
    low: float | None
    """With `high`, a 90% interval. A paper's score is a tally, and has none."""
    high: float | None
    repeats: float | None
    controls: float | None
    agreement: float | None


@dataclass(frozen=True)
class Checkpoint:
    votes: int
    trust: tuple[TrustPoint, ...]
    """By annotator."""
    labels: tuple[str, ...]
    guesses: bytes
    """The model's held-out label for every task, as positions in `labels`, compressed."""

    def guessed(self, moment: Moment) -> IntArray:
        """`guesses` for today's tasks and labels."""
        today = {name: number for number, name in enumerate(moment.snapshot.labels)}
        renamed = np.array([*(today.get(name, NO_LABEL) for name in self.labels), NO_LABEL])
        then = renamed[np.frombuffer(zlib.decompress(self.guesses), dtype="<i2")[: moment.tasks]]
        return np.pad(then, (0, moment.tasks - len(then)), constant_values=NO_LABEL)


@dataclass(frozen=True)
class Learning:
    tasks: int
    """Those that people have labelled. Every point of the curve is scored on them."""
    curve: tuple[tuple[int, float], ...]
    """The votes at a checkpoint, and the share of the model's held-out labels that match people's."""
    baseline: float
    """The score of always giving the commonest label."""
    trend: Literal["rising", "flat", "unclear"]
    gain: float | None
    """Since there were `since` votes, about half as many as now."""
    since: int | None


def checkpoint_is_due(votes: int, at_last_checkpoint: int) -> bool:
    return votes > GROWTH * at_last_checkpoint


def checkpoint(moment: Moment, time: float) -> Checkpoint:
    points = []
    for person, (low, high) in zip(moment.trust, _intervals(moment), strict=True):
        signals = (person.repeats, person.controls, person.agreement)
        parts = (round(100 * (one.share or 0), 1) if one.count >= FEWEST_FOR_A_PART else None for one in signals)
        points.append(TrustPoint(time, person.votes, round(person.score, 1), low, high, *parts))
    guesses = zlib.compress(moment.opinion.label.astype("<i2").tobytes(), 1)
    return Checkpoint(len(moment.snapshot.votes), tuple(points), moment.snapshot.labels, guesses)


def in_hindsight(moment: Moment, first_checkpoint: int) -> Iterator[Checkpoint]:
    """Checkpoints for a project that had its votes before Quorum watched it, each learnt from the oldest of them."""
    snapshot, votes = moment.snapshot, moment.snapshot.votes
    if len(votes) < FEWEST_FOR_HINDSIGHT or first_checkpoint <= EARLIER * len(votes):
        return
    # Labels that a model gave later would otherwise teach these.
    tasks = replace(snapshot.tasks, source=np.full(moment.tasks, Source.GUESS))
    for share in HINDSIGHT:
        oldest = some_of(votes, slice(int(share * len(votes))))
        then = replace(snapshot, tasks=tasks, votes=oldest)
        model = learn(then, moment.settings, moment.model)
        yield checkpoint(replace(moment, snapshot=then, model=model), float(oldest.time[-1]))


class Recorder:
    """Checkpoints in memory, for a run that has no store."""

    def __init__(self) -> None:
        self._kept: dict[int, Checkpoint] = {}

    def watch(self, moment: Moment, time: float) -> None:
        if checkpoint_is_due(len(moment.snapshot.votes), max(self._kept, default=0)):
            self._kept[len(moment.snapshot.votes)] = checkpoint(moment, time)

    def until(self, moment: Moment, time: float) -> list[Checkpoint]:
        """A spread of the earlier checkpoints, and then the present."""
        earlier = thinned([votes for votes in self._kept if votes < len(moment.snapshot.votes)])
        return [*(self._kept[votes] for votes in earlier), checkpoint(moment, time)]


def thinned(votes: Sequence[int]) -> list[int]:
    """Up to `POINTS` of these rising vote counts, as evenly spread as they allow."""
    if len(votes) <= POINTS:
        return list(votes)
    return [votes[at] for at in np.unique(np.searchsorted(votes, np.linspace(votes[0], votes[-1], POINTS)))]


def trust_over_time(checkpoints: Sequence[Checkpoint], annotator: int) -> tuple[TrustPoint, ...]:
    """The latest point for each count of their answers, so that a pause in their work takes no room."""
    points = [one.trust[annotator] for one in checkpoints if annotator < len(one.trust)]
    return tuple({point.votes: point for point in points if 0 < point.votes <= points[-1].votes}.values())


def learning_of(moment: Moment, checkpoints: Sequence[Checkpoint], voted: IntArray) -> Learning | None:
    """`voted` is each task's label from people alone. The last checkpoint is the present.

    Scoring each model on the tasks of its day would mislead, since the queue brings ever harder ones.
    """
    tasks = np.flatnonzero((voted != NO_LABEL) & (moment.opinion.label != NO_LABEL))
    if len(tasks) < FEWEST_SCORED:
        return None
    right = {}
    for one in checkpoints:
        guess = one.guessed(moment)[tasks]
        # A model that had not seen most of these tasks' features cannot be compared.
        if (known := guess != NO_LABEL).mean() > 0.5:
            right[one.votes] = np.where(known, moment.close[guess, voted[tasks]], np.nan)
    curve = tuple((votes, float(np.nanmean(marks))) for votes, marks in right.items())
    baseline = float((moment.close @ np.bincount(voted[tasks], minlength=len(moment.close))).max() / len(tasks))
    learnt = moment.model.basis.votes
    earlier = (votes for votes in right if votes <= EARLIER * learnt)
    since = min(earlier, key=lambda votes: abs(votes - learnt / 2), default=None)
    if since is None:
        return Learning(len(tasks), curve, baseline, "unclear", None, None)
    change = right[checkpoints[-1].votes] - right[since]
    gain, margin = float(np.nanmean(change)), 1.64 * float(np.nanstd(change) / np.sqrt(np.isfinite(change).sum()))
    trend: Literal["rising", "flat", "unclear"] = "unclear"
    if gain >= max(WORTHWHILE_GAIN, margin):
        trend = "rising"
    elif gain < WORTHWHILE_GAIN and gain + margin < 2 * WORTHWHILE_GAIN:
        trend = "flat"
    return Learning(len(tasks), curve, baseline, trend, gain, since)


def _intervals(moment: Moment) -> list[tuple[float | None, float | None]]:
    if isinstance(moment.model, PaperModel):
        return [(None, None)] * moment.annotators
    # Each level of skill stands for the stretch around it.
    borders = np.concatenate([[0], (LEVELS[1:] + LEVELS[:-1]) / 2, [1]])
    below = np.cumsum(moment.model.annotators.current(np.arange(moment.annotators)), axis=1)
    ends = (
        np.interp([0.05, 0.95], np.append(0, row), 100 * borders ** (1 / person.difficulty)).tolist()
        for row, person in zip(below, moment.trust, strict=True)
    )
    return [
        (round(min(low, person.score), 1), round(max(high, person.score), 1))
        for (low, high), person in zip(ends, moment.trust, strict=True)
    ]
