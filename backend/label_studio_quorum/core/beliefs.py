"""The consensus on each task: trust-weighted votes, with the model as one more voter."""

from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, largest, log, softmax, sum_by
from label_studio_quorum.core.estimates import Estimates, estimate, label_of
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.pooling import pool
from label_studio_quorum.core.scale import Scale, alike, chance_of, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Votes
from label_studio_quorum.core.votes import answers_by_task, final_votes, real_labels, say
from label_studio_quorum.settings import Settings

HEDGE = 0.75
"""The model learns the voters' mistakes, and trust is only an estimate. All evidence is discounted by this power, which
changes how sure the consensus is and never its label."""


@dataclass(frozen=True)
class Beliefs:
    """Arrays have shape (tasks,) unless they say otherwise."""

    distribution: FloatArray
    """Shape (tasks, labels)."""
    label: IntArray
    confidence: FloatArray
    answers: IntArray
    """Votes on the task, whatever their weight."""
    weighty: IntArray
    """Those that carry weight."""
    backed: BoolArray
    """One of those is for `label`, and not only by a newcomer's benefit of the doubt."""
    expert: BoolArray
    scale: Scale | None = None
    estimates: Estimates | None = None
    """On a scale, where they give the `distribution`."""

    def chance(self, tasks: IntArray, labels: IntArray) -> FloatArray:
        """That each of `labels` is right for its task or, on a scale, within the tolerance."""
        return (
            chance_of(self.scale, self.distribution[tasks], labels) if self.scale else self.distribution[tasks, labels]
        )


def believe(snapshot: Snapshot, model: Model, settings: Settings, blind: IntArray) -> Beliefs:
    """The `blind` tasks are under audit: the model has no say in them, nor has a form that it filled in."""
    is_blind = np.zeros(len(snapshot.tasks.deleted), dtype=bool)
    is_blind[blind] = True
    return believe_from(0, is_blind, snapshot.votes, snapshot, model, settings)


def believe_from(
    first: int, blind: BoolArray, votes: Votes, snapshot: Snapshot, model: Model, settings: Settings
) -> Beliefs:
    """About as many tasks as `blind` has, from the task `first` on. `votes` are those on them."""
    tasks, real = len(blind), real_labels(snapshot, settings)
    evidence, trust = model.weigh(votes)
    votes = replace(votes, task=votes.task - first)
    weight, final = say(votes, real), final_votes(votes, real)
    weight[votes.prefilled & blind[votes.task]] = 0
    said = pool(votes, (evidence, trust), weight, final, model.annotators, tasks)

    def count(which: BoolArray) -> IntArray:
        return np.bincount(votes.task[which], minlength=tasks)

    logs, informed, weighty = model.start(first + tasks, first), count(weight > 0) > 0, said.weighty
    logs[np.flatnonzero(blind & informed)] = log(model.prior)
    scale, estimates = scale_of(snapshot, settings), None
    if scale:
        before = softmax(logs)
        estimates = estimate(scale, before, votes.task, votes.label, said.heard, model.usual)
        # A team that agrees closely must not vouch for a stranger: if no voter was sure, the votes may say nothing.
        all_unsure = np.exp(sum_by(votes.task, (weight * np.log1p(-trust))[:, None], tasks))
        distribution = estimates.distribution(scale)
        distribution += all_unsure / 2 * (before - distribution)
        label = label_of(scale, estimates.number, votes.task[weighty], votes.label[weighty])
    else:
        logs += log(real.astype(np.float64)) + said.by_task()
        distribution = softmax(HEDGE * logs)
        label = largest(distribution)

    distribution[votes.task[final]] = 0
    distribution[votes.task[final], votes.label[final]] = 1
    label[votes.task[final]] = votes.label[final]
    trusted = weighty & (model.annotators.is_enough(trust) | votes.expert)

    has_opinion = model.has_opinion[first : first + tasks]
    informed[: len(has_opinion)] |= has_opinion
    # A budget may never reach a task, and the commonest label is then the best that can be said.
    informed |= settings.budget is not None and len(snapshot.votes) > 0
    return Beliefs(
        distribution=distribution,
        label=np.where(informed, label, NO_LABEL),
        confidence=chance_of(scale, distribution, label),
        answers=answers_by_task(votes, tasks),
        weighty=count(weighty),
        backed=count(trusted & alike(scale, votes.label, label[votes.task])) > 0,
        expert=np.bincount(votes.task[final], minlength=tasks) > 0,
        scale=scale,
        estimates=estimates,
    )
