"""Each annotator's trust, and the three signals behind it."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, softmax
from label_studio_quorum.core.learn import EXPERT_EVIDENCE, Model
from label_studio_quorum.core.pooling import pooled, pooled_without
from label_studio_quorum.core.scale import alike, best_label, chance_of, scale_of
from label_studio_quorum.core.skill import LEVELS
from label_studio_quorum.core.snapshot import Purpose, Snapshot, Votes
from label_studio_quorum.core.votes import final_votes, on_task, own_vote, real_labels, say
from label_studio_quorum.settings import Settings

CLEAR = 0.7
"""Agreement is only counted where the others are this sure: differing from a toss-up says nothing."""
USUAL_SLIPS = 8.0
"""Others are taken to have made this many slips on someone's tasks, as many as they would on any."""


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


def views(snapshot: Snapshot, model: Model, real: BoolArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For each vote, the belief about its task without its annotator and with them, and their trust at the time."""
    votes, tasks = snapshot.votes, len(snapshot.tasks.deleted)
    (evidence, trust), weight, final = model.weigh(votes), say(votes, real), final_votes(votes, real)
    evidence *= weight[:, None]
    evidence[final, votes.label[final]] += EXPERT_EVIDENCE
    start, heard = model.start(tasks), weight * model.annotators.relative(trust)
    others = softmax(start[votes.task] + pooled_without(votes.task, evidence, heard, own_vote(votes)))
    return others, softmax(start + pooled(votes.task, evidence, heard, tasks))[votes.task], trust


def trust_report(snapshot: Snapshot, model: Model, settings: Settings) -> tuple[AnnotatorTrust, ...]:
    """One for each annotator, by number."""
    votes, real, annotators = snapshot.votes, real_labels(snapshot, settings), len(snapshot.last_active)
    tasks, own = len(snapshot.tasks.deleted), own_vote(votes)
    weight, (others, everyone, trust) = say(votes, real), views(snapshot, model, real)
    scale = scale_of(snapshot, settings)
    verdict = best_label(scale, others)
    matches = alike(scale, verdict, votes.label)
    weighty = (weight > 0) & (model.annotators.carries_weight(votes.annotator, trust) | votes.expert)
    compared = (np.bincount(votes.task, weighty, tasks)[votes.task] > weighty) & (
        chance_of(scale, others, verdict) >= CLEAR
    )

    def signals(counted: BoolArray, good: BoolArray) -> list[Signal]:
        counts = np.bincount(votes.annotator[counted], minlength=annotators).tolist()
        passes = np.bincount(votes.annotator[counted & good], minlength=annotators).tolist()
        return [Signal(passed / count if count else None, count) for passed, count in zip(passes, counts, strict=True)]

    decoy = ~real[votes.label]
    repeats = signals((votes.purpose == Purpose.REPEAT) & (own >= 0), alike(scale, votes.label, votes.label[own]))
    controls = signals((votes.purpose == Purpose.CONTROL) | decoy, matches)
    agreement = signals(on_task(votes) & compared & ~decoy, matches)
    witness = np.minimum(weight * model.annotators.relative(trust), 1) ** 2 * weighty
    difficulty = _difficulty(votes, witness, 1 - chance_of(scale, everyone, votes.label), 1 - trust, annotators)
    # Someone who does not look makes every task seem hard.
    difficulty[~model.annotators.is_enough(model.annotators.trust(np.arange(annotators)))] = 1
    trust = (model.annotators.current(np.arange(annotators)) * LEVELS ** (1 / difficulty[:, None])).sum(axis=1)
    work = np.bincount(votes.annotator, minlength=annotators)
    expert = (np.bincount(votes.annotator, votes.expert, annotators) == work) & (work > 0)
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


def _difficulty(
    votes: Votes, weight: FloatArray, slipped: FloatArray, usual: FloatArray, annotators: int
) -> FloatArray:
    """From how much more than is `usual` for them other people `slipped` on each annotator's tasks."""

    def by_others(slips: FloatArray) -> FloatArray:
        on_the_task = (np.bincount(votes.task, weight * slips)[votes.task] - weight * slips) * on_task(votes)
        return np.asarray(np.bincount(votes.annotator, on_the_task, annotators))

    seen, due = by_others(slipped), by_others(usual)
    # Doubtful tasks get more votes, so everyone's tasks look hard, and only more than the team's counts.
    due = due * (seen.sum() + 1) / (due.sum() + 1)
    # About half of any excess goes unseen, as slips that agree with each other pass for the label.
    return np.asarray(np.maximum((USUAL_SLIPS + seen) / (USUAL_SLIPS + due), 1) ** 2)
