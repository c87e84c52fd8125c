"""Tasks played on, one imagined vote at a time. Each one's right label is drawn from what is believed now."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import count

import numpy as np

from label_studio_quorum.core import audit
from label_studio_quorum.core.arrays import FloatArray, IntArray, log, normalised, softmax
from label_studio_quorum.core.beliefs import believe
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.scale import best_label, chance_of
from label_studio_quorum.core.snapshot import Purpose, Tasks, Votes
from label_studio_quorum.core.votes import on_task, pair_keys, some_of
from label_studio_quorum.insight.moment import Moment

RECENT_VOTES = 300
VOTERS = 20
AGAIN = 1e-3
"""Nobody votes on a task twice, but once all the `VOTERS` have, they stand in for the rest of the team."""
ASSUMED_ALPHA = 0.6
_MIDDLES = (np.arange(VOTERS) + 0.5) / VOTERS


@dataclass(frozen=True)
class Standing:
    """Of each play, after as many more votes on each. Arrays have shape (plays,)."""

    sure: FloatArray
    """The chance that the label is right."""
    amount: FloatArray
    """What the method holds against its level."""
    heard: IntArray
    """Votes that carry weight."""


class _Weighed(Model):
    """Its votes are weighed already, in the order in which they are given."""

    def weigh(self, votes: Votes) -> tuple[FloatArray, FloatArray]:
        return self.vote_evidence, self.vote_trust


def default_plays(moment: Moment, model: Model, tasks: IntArray, rng: np.random.Generator) -> Iterator[Standing]:
    """The plays are a project of their own, on which the core gives its beliefs. A task may be played many times."""
    snapshot, plays, labels = moment.snapshot, np.arange(len(tasks)), len(moment.real)
    votes, evidence, trust = _copied_votes(snapshot.votes, model, tasks)
    held = replace(
        _Weighed(**vars(model)),
        basis=replace(model.basis, tasks=len(tasks)),
        has_opinion=np.pad(model.has_opinion, (0, moment.tasks - model.basis.tasks))[tasks],
        before_votes=model.start(moment.tasks)[tasks],
    )
    played = replace(snapshot, tasks=Tasks(*(getattr(snapshot.tasks, field.name)[tasks] for field in fields(Tasks))))
    blind = np.flatnonzero(np.isin(tasks, audit.drawn(audit.samples(snapshot, moment.state))))

    recent = snapshot.votes.annotator[-RECENT_VOTES:] if len(snapshot.votes) else np.array([moment.annotators])
    voters, work = np.unique(np.sort(recent)[(_MIDDLES * len(recent)).astype(np.int64)], return_counts=True)
    has_voted = np.isin(pair_keys(plays[:, None], voters), pair_keys(votes.task, votes.annotator))
    chances = work.astype(np.float64) * np.where(has_voted, AGAIN, 1)
    # Every answer that each of them could give, on a task that does not exist yet.
    voter, answer = np.divmod(np.arange(len(voters) * labels), labels)
    could_say, could_trust = model.weigh(_ordinary(np.full(len(voter), moment.tasks), voters[voter], answer))

    truth = _draw(moment.plan.distribution[tasks], rng)
    for step in count():
        weighed = replace(held, vote_evidence=evidence, vote_trust=trust)
        beliefs = believe(replace(played, votes=votes), weighed, moment.settings, blind)
        # Copies of the same few votes would pass for proof of how little votes on a scale scatter.
        sure = beliefs.confidence if step else moment.plan.confidence[tasks]
        yield Standing(sure, sure * beliefs.backed, beliefs.weighty)
        voter = _draw(normalised(chances), rng)
        chances[plays, voter] *= AGAIN
        answer = _draw(softmax(could_say.reshape(-1, labels, labels)[voter, :, truth]), rng)
        new, said = _ordinary(plays, voters[voter], answer), voter * labels + answer
        votes = Votes(*(np.append(getattr(votes, field.name), getattr(new, field.name)) for field in fields(Votes)))
        evidence, trust = np.vstack([evidence, could_say[said]]), np.append(trust, could_trust[said])


def paper_plays(
    moment: Moment, weight: FloatArray, alpha: float | None, tasks: IntArray, rng: np.random.Generator
) -> Iterator[Standing]:
    """The papers do not model annotators. One who knows the label with a chance of root alpha explains that alpha."""
    votes, counted = moment.snapshot.votes, weight >= voting.TINY
    knows = np.sqrt(np.clip(ASSUMED_ALPHA if alpha is None else alpha, 0.05, 0.95))
    answers = knows * normalised(moment.close.astype(np.float64)) + (1 - knows) * moment.real / moment.real.sum()
    evidence = log(answers).T
    recent = weight[on_task(votes) & (weight > 0)][-RECENT_VOTES:]
    weights = np.quantile(recent, _MIDDLES) if len(recent) else np.ones(1)

    support = voting.support(votes.task, votes.label, weight * counted, moment.tasks, len(moment.real))[tasks]
    heard = np.bincount(votes.task[counted], minlength=moment.tasks)[tasks]
    logs = log(moment.real.astype(np.float64)) + support @ evidence / weights.mean()
    truth = _draw(softmax(logs), rng)
    while True:
        belief = softmax(logs)
        label = best_label(moment.scale, belief)
        behind = np.einsum("tl,tl->t", support, moment.close[label])
        amount = heard.astype(np.float64) if moment.settings.recipe.close_on == "votes" else behind
        yield Standing(chance_of(moment.scale, belief, label), amount, heard)
        answer = _draw(answers[truth], rng)
        logs += evidence[answer]
        support[np.arange(len(tasks)), answer] += rng.choice(weights, len(tasks))
        heard = heard + 1


def _copied_votes(votes: Votes, model: Model, tasks: IntArray) -> tuple[Votes, FloatArray, FloatArray]:
    """The votes on each of `tasks`, filed under its place there, with their evidence and trust."""
    order = np.argsort(votes.task, kind="stable")
    first, last = (np.searchsorted(votes.task[order], tasks, side) for side in ("left", "right"))
    rows = np.concatenate([order[start:end] for start, end in zip(first, last, strict=True)])
    copied = some_of(votes, rows)
    return replace(copied, task=np.repeat(np.arange(len(tasks)), last - first)), *model.weigh(copied)


def _ordinary(task: IntArray, annotator: IntArray, label: IntArray) -> Votes:
    no = np.zeros(len(task), dtype=bool)
    return Votes(task, annotator, label, np.zeros(len(task)), np.full(len(task), Purpose.ORDINARY), no, no)


def _draw(chances: FloatArray, rng: np.random.Generator) -> IntArray:
    """One column from each row."""
    return np.asarray((np.cumsum(chances, axis=1) > rng.random((len(chances), 1))).argmax(axis=1))
