"""What the votes on each task come to, under a paper's rule. The model has no say in it."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.trustability import trustability
from label_studio_quorum.core.scale import scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Source
from label_studio_quorum.core.votes import final_votes, on_task, real_labels, say
from label_studio_quorum.settings import Settings


@dataclass(frozen=True)
class Consensus:
    """Arrays have shape (tasks,) unless they say otherwise."""

    support: FloatArray
    """Shape (tasks, labels)."""
    label: IntArray
    answers: IntArray
    """Votes on the task, whatever their weight."""
    weighty: IntArray
    enough: BoolArray
    """The rule asks for no more votes."""
    tied: BoolArray
    """Another label has as much support or, on a scale, no vote is close to the median."""
    expert: BoolArray


def consensus(snapshot: Snapshot, settings: Settings) -> Consensus:
    votes, real, tasks = snapshot.votes, real_labels(snapshot, settings), len(snapshot.tasks.deleted)
    recipe, weight, scale = settings.recipe, say(votes, real), scale_of(snapshot, settings)
    if recipe.voting == "trust_weighted":
        # A vote keeps the trust that it was given with, since in the paper a task leaves the pool for good.
        trust = trustability(votes, real, len(snapshot.last_active), settings.trust_step, scale)[0]
        weight *= voting.vote_weights(trust, settings.anti_trust_weight)
    support = voting.support(votes.task, votes.label, weight, tasks, len(real))
    final = final_votes(votes, real)
    support[votes.task[final]] = 0
    support[votes.task[final], votes.label[final]] = 1
    if scale:
        rule, counted = voting.weighted_median if recipe.voting == "trust_weighted" else voting.median, weight > 0
        number = rule(votes.task[counted], scale.values[votes.label[counted]], weight[counted], tasks)
        label = np.where(np.isnan(number), NO_LABEL, scale.nearest(number))
        label[votes.task[final]] = votes.label[final]
        behind = np.einsum("tl,tl->t", support, scale.close[label])
        tied = (label != NO_LABEL) & (behind <= 0)
    else:
        label, tied = voting.majority(votes.task, votes.label, support)
        behind = support[np.arange(tasks), label]

    weighty = np.bincount(votes.task[weight > 0], minlength=tasks)
    if recipe.close_on == "votes":
        enough = voting.reaches(weighty, min(recipe.agreement_level, settings.max_votes))
    else:
        enough = voting.reaches(behind, recipe.agreement_level)
    return Consensus(
        support=support,
        label=label,
        answers=np.bincount(votes.task[on_task(votes)], minlength=tasks),
        weighty=weighty,
        enough=enough & (weighty >= settings.min_votes),
        tied=tied,
        expert=np.bincount(votes.task[final], minlength=tasks) > 0,
    )


def self_trained(snapshot: Snapshot, settings: Settings) -> BoolArray:
    """The tasks that keep the label that the model gave them in an earlier round. A person's vote takes it back."""
    tasks, votes = snapshot.tasks, snapshot.votes
    kept = (tasks.source == Source.SELF_TRAINED) & (tasks.label != NO_LABEL) & ~tasks.deleted
    kept[votes.task[on_task(votes)]] = False
    return np.asarray(kept & real_labels(snapshot, settings)[tasks.label] & settings.recipe.self_training)
