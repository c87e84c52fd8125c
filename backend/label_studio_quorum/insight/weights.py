"""What each vote counts for, and what its task comes to without it."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray, log, softmax
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.papers.trustability import trustability
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.core.views import verdicts, views
from label_studio_quorum.core.votes import final_votes, own_vote, say
from label_studio_quorum.insight.moment import Moment

FAINT = 0.25
"""A vote that weighs less than this says next to nothing."""


@dataclass(frozen=True)
class Weighed:
    """Arrays have shape (votes,) unless they say otherwise."""

    weight: FloatArray
    """1 for a typical vote, and 0 for a check or a decoy. Under a paper's method, the paper's own weight."""
    trust: FloatArray
    """The annotator's, from 0 to 100, when they gave it."""
    others: IntArray
    """The label that the task clearly has without this annotator, or `NO_LABEL`."""


def weigh(moment: Moment) -> Weighed:
    votes, model, settings = moment.snapshot.votes, moment.model, moment.settings
    if isinstance(model, PaperModel):
        said, own, guessed = say(votes, moment.real), own_vote(votes), np.zeros(len(votes), dtype=bool)
        trust = trustability(votes, moment.real, moment.annotators, settings.trust_step, moment.scale)[0]
        weighted = settings.recipe.voting == "trust_weighted"
        weight = said * (voting.vote_weights(trust, settings.anti_trust_weight) if weighted else 1)
        rest = voting.support(votes.task, votes.label, weight, moment.tasks, len(moment.real))[votes.task]
        rest[own >= 0, votes.label[own[own >= 0]]] -= weight[own[own >= 0]]
        verdict, clear = verdicts(moment.scale, rest / np.maximum(rest.sum(axis=1, keepdims=True), voting.TINY))
    else:
        view = views(moment.snapshot, model, moment.real, moment.scale)
        said, own, verdict, clear = view.said.weight, view.own, view.verdict, view.clear
        weight, trust = said * _strength(moment, view.evidence, view.trust), 100 * view.trust
        guessed = moment.opinion.label[votes.task] != NO_LABEL
    heard = np.bincount(votes.task, said > 0, moment.tasks)[votes.task] > (said[own] > 0) & (own >= 0)
    others = np.where((heard | guessed) & clear, verdict, NO_LABEL)

    expert, final = np.full(moment.tasks, -1), final_votes(votes, moment.real)
    expert[votes.task[final]] = final
    expert = expert[votes.task]
    overruled = (expert >= 0) & (votes.annotator[expert] != votes.annotator)
    return Weighed(weight, trust, np.where(overruled, votes.label[expert], others))


def voted_label(moment: Moment, weight: FloatArray) -> IntArray:
    """What each task's votes alone come to with these weights, or `NO_LABEL` for none or a tie. An expert's stands."""
    votes, counted = moment.snapshot.votes, weight >= FAINT
    task, label, weight = votes.task[counted], votes.label[counted], weight[counted]
    if scale := moment.scale:
        number = voting.median(task, scale.values[label], weight, moment.tasks)
        found = np.where(np.isnan(number), NO_LABEL, scale.nearest(number))
    else:
        found, tied = voting.majority(task, label, voting.support(task, label, weight, moment.tasks, len(moment.real)))
        found[tied] = NO_LABEL
    final = final_votes(votes, moment.real)
    found[votes.task[final]] = votes.label[final]
    return found


def _strength(moment: Moment, evidence: FloatArray, trust: FloatArray) -> FloatArray:
    """How far each vote moves the log odds of its label, beside the median vote. On a scale, votes pull by trust."""
    votes, strength = moment.snapshot.votes, trust
    if not moment.scale:
        likelihood = softmax(evidence) * moment.real
        own = likelihood[np.arange(len(votes)), votes.label]
        rest = (likelihood.sum(axis=1) - own) / (moment.real.sum() - 1)
        strength = np.maximum(log(own) - np.log(np.maximum(rest, 1e-12)), 0)
    usual = strength[moment.carries_weight[votes.annotator] & (strength > 0)]
    return strength / np.median(usual) if len(usual) else strength
