"""One run of one method, scored as it goes. The truth stays here, and never reaches the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.methods import Model
from label_studio_quorum.core.scale import best_label, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Source
from label_studio_quorum.datasets.folder import RecordedVotes, Truth
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import Run, replay
from label_studio_quorum.replay.report import scores
from label_studio_quorum.settings import Settings

GROWTH = 1.03
"""The labels are scored again each time that the votes have grown by this factor."""


@dataclass(frozen=True)
class Curve:
    votes: IntArray
    """Rising. Checks and audits are counted."""
    score: FloatArray

    @classmethod
    def of(cls, points: dict[int, float]) -> "Curve":
        return cls(np.array(list(points), dtype=np.int64), np.array(list(points.values()), dtype=np.float64))


@dataclass(frozen=True)
class Trial:
    labels: Curve
    """The accuracy of the project's labels, guesses included."""
    model: Curve
    """The model's UAR on the held-out tasks, each time that it was trained. Empty if there was none."""
    tasks: int
    closed: int
    rmse: float | None = None
    """Of the last labels, if they are numbers. Both curves then hold the mean absolute error."""

    @property
    def votes(self) -> int:
        return int(self.labels.votes[-1])


def held_out_tasks(groups: Sequence[str], share: float, seed: int) -> BoolArray:
    """About `share` of the groups, whole. A task with no group is one of its own."""
    names = [f"group {group}" if group else f"task {task}" for task, group in enumerate(groups)]
    count, held_out = len(set(names)), np.zeros(len(groups), dtype=bool)
    if share and count < 2:
        raise QuorumError("every task is in one group, so none can be held out; set --test-share 0, or change group")
    if share:
        # scikit-learn takes a second to import, which a plain replay must not wait for.
        from sklearn.model_selection import GroupShuffleSplit

        size = min(max(1, round(share * count)), count - 1)
        [(_, tested)] = GroupShuffleSplit(1, test_size=size, random_state=seed % 2**32).split(names, groups=names)
        held_out[tested] = True
    return held_out


def run_trial(
    labels: tuple[str, ...],
    features: Features | None,
    voters: RecordedVotes | Crowd,
    settings: Settings,
    seed: int,
    truth: Truth,
    held_out: BoolArray,
) -> Trial:
    inside = replace(truth, label=np.where(held_out, NO_LABEL, truth.label))
    test = np.flatnonzero(held_out & (truth.label != NO_LABEL))
    if np.all(inside.label == NO_LABEL):
        raise QuorumError("no task outside the test split has a truth to be scored on; lower --test-share")
    of_labels: dict[int, float] = {}
    of_model: dict[int, float] = {}
    scored: Model | None = None
    labels_measure, model_measure = ("mae", "mae") if truth.numeric else ("accuracy", "uar")

    def score_labels(run: Run) -> None:
        of_labels[len(run.votes)] = scores(labels, run.plan.label, inside)[labels_measure]

    def watch(run: Run) -> None:
        nonlocal scored
        if run.model is not scored or len(run.votes) >= GROWTH * next(reversed(of_labels)):
            score_labels(run)
        if run.model is not scored and len(test) and (opinion := run.model.opinion(test)) is not None:
            guess = np.where(np.isnan(opinion[:, 0]), NO_LABEL, best_label(scale_of(run.snapshot, settings), opinion))
            of_model[len(run.votes)] = scores(labels, guess, replace(truth, label=truth.label[test]))[model_measure]
        scored = run.model

    run = replay(labels, len(held_out), features, voters, settings, seed, held_out=held_out, watch=watch)
    score_labels(run)
    return Trial(
        labels=Curve.of(of_labels),
        model=Curve.of(of_model),
        tasks=int(np.count_nonzero(~held_out)),
        closed=int(np.count_nonzero(run.plan.source != Source.GUESS)),
        rmse=scores(labels, run.plan.label, inside).get("rmse"),
    )
