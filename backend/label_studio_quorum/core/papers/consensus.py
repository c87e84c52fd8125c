"""What the votes on each task come to, under a paper's rule. The model has no say in it."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.trustability import trustability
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
    expert: BoolArray


def consensus(snapshot: Snapshot, settings: Settings) -> Consensus:
    votes, real, tasks = snapshot.votes, real_labels(snapshot, settings), len(snapshot.tasks.deleted)
    recipe, weight = settings.recipe, say(votes, real)
    if recipe.voting == "trust_weighted":
        # A vote keeps the trust that it was given with, since in the paper a task leaves the pool for good.
        trust = trustability(votes, real, len(snapshot.last_active), settings.trust_step)[0]
        weight *= voting.vote_weights(trust, settings.anti_trust_weight)
    support = voting.support(votes.task, votes.label, weight, tasks, len(real))
    final = final_votes(votes, real)
    support[votes.task[final]] = 0
    support[votes.task[final], votes.label[final]] = 1
    label, tied = voting.majority(votes.task, votes.label, support)

    weighty = np.bincount(votes.task[weight > 0], minlength=tasks)
    if recipe.close_on == "votes":
        enough = voting.reaches(weighty, min(recipe.agreement_level, settings.max_votes))
    else:
        enough = voting.reaches(support[np.arange(tasks), label], recipe.agreement_level)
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
