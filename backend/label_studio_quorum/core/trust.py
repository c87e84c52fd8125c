"""Each annotator's trust, and the three signals behind it."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray
from label_studio_quorum.core.difficulty import difficulties
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.scale import alike, scale_of
from label_studio_quorum.core.skill import LEVELS
from label_studio_quorum.core.snapshot import Purpose, Snapshot
from label_studio_quorum.core.views import views
from label_studio_quorum.core.votes import on_task, real_labels
from label_studio_quorum.settings import Settings


@dataclass(frozen=True)
class Signal:
    share: float | None
    """Of `count` answers that were as they should be. None if there are none."""
    count: int


@dataclass(frozen=True)
class AnnotatorTrust:
    score: float
    """Present accuracy on the project's usual tasks, from chance (0) to perfect (100).

    It weighs all three signals, and recent work most.
    """
    repeats: Signal
    """Hidden repeats that got the same answer as before."""
    controls: Signal
    """Controls that got the known answer. Picking a decoy on any task is a failed control."""
    agreement: Signal
    """Votes that match the consensus of everyone else."""
    votes: int
    """All answers, checks included."""
    carries_weight: bool
    difficulty: float = 1.0
    """Of their tasks. Recognising one of them is as hard as recognising this many usual ones."""


def trust_report(snapshot: Snapshot, model: Model, settings: Settings) -> tuple[AnnotatorTrust, ...]:
    """One for each annotator, by number."""
    votes, real, annotators = snapshot.votes, real_labels(snapshot, settings), len(snapshot.last_active)
    scale = scale_of(snapshot, settings)
    view = views(snapshot, model, real, scale)
    matches, own, weighty = alike(scale, view.verdict, votes.label), view.own, view.said.weighty
    compared = (np.bincount(votes.task, weighty)[votes.task] > weighty) & view.clear

    def signals(counted: BoolArray, good: BoolArray) -> list[Signal]:
        tally = np.bincount((2 * votes.annotator + good)[counted], minlength=2 * annotators).reshape(-1, 2)
        counts, passes = tally.sum(axis=1).tolist(), tally[:, 1].tolist()
        return [Signal(passed / count if count else None, count) for passed, count in zip(passes, counts, strict=True)]

    decoy = ~real[votes.label]
    repeats = signals((votes.purpose == Purpose.REPEAT) & (own >= 0), alike(scale, votes.label, votes.label[own]))
    controls = signals((votes.purpose == Purpose.CONTROL) | decoy, matches)
    agreement = signals(on_task(votes) & compared & ~decoy, matches)
    difficulty = difficulties(view, annotators)
    # Someone who does not look makes every task seem hard.
    difficulty[~model.annotators.is_enough(model.annotators.trust(np.arange(annotators)))] = 1
    trust = (model.annotators.current(np.arange(annotators)) * LEVELS ** (1 / difficulty[:, None])).sum(axis=1)
    work = np.bincount(votes.annotator, minlength=annotators)
    expert = (np.bincount(votes.annotator[votes.expert], minlength=annotators) == work) & (work > 0)
    carries_weight = model.annotators.carries_weight(np.arange(annotators)) | expert
    return tuple(
        AnnotatorTrust(
            score=100 * float(trust[number]),
            repeats=repeats[number],
            controls=controls[number],
            agreement=agreement[number],
            votes=int(work[number]),
            carries_weight=bool(carries_weight[number]),
            difficulty=float(difficulty[number]),
        )
        for number in range(annotators)
    )
