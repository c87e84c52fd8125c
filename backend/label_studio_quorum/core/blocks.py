"""Beliefs in blocks of tasks, so that a new vote costs one block and not the project.

A block is always worked out alone and in the same way, so one that is kept is exactly what a fresh call would give.
"""

from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray, stable_order, times
from label_studio_quorum.core.beliefs import Beliefs, believe, believe_from
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.snapshot import Snapshot, Votes
from label_studio_quorum.core.votes import some_of
from label_studio_quorum.settings import Settings

BLOCK_TASKS = 2048


@dataclass(frozen=True)
class _Block:
    made_from: list[bytes]
    beliefs: Beliefs
    gain: FloatArray


@dataclass
class Memo:
    """What one `decide` leaves for the next. It changes no result, whatever it was last used on. For one thread."""

    model: Model | None = None
    terms: tuple[object, ...] = ()
    blocks: dict[int, _Block] = field(default_factory=dict)


def assess(
    snapshot: Snapshot, model: Model, settings: Settings, blind: IntArray, memo: Memo | None
) -> tuple[Beliefs, FloatArray]:
    """The beliefs, and what one more vote on each task is expected to gain."""
    if snapshot.numeric and model.usual is None:
        # Each vote has a say in how far all votes are taken to scatter, so no task stays as it was.
        beliefs = believe(snapshot, model, settings, blind)
        return beliefs, _expected_gain(beliefs, model.annotators.typical())
    terms = settings, snapshot.labels, len(snapshot.votes) > 0
    if memo and (memo.model is not model or memo.terms != terms):
        memo.model, memo.terms, memo.blocks = model, terms, {}

    is_blind = np.zeros(len(snapshot.tasks.deleted), dtype=bool)
    is_blind[blind] = True
    firsts, number = range(0, max(len(is_blind), 1), BLOCK_TASKS), snapshot.votes.task // BLOCK_TASKS
    order, ends = stable_order(number), np.cumsum(np.bincount(number, minlength=len(firsts)))
    blocks, confusion = [], model.annotators.typical()
    for first, (start, end) in zip(firsts, pairwise([0, *ends]), strict=True):
        votes, unseen = some_of(snapshot.votes, order[start:end]), is_blind[first : first + BLOCK_TASKS]
        made_from = [unseen.tobytes(), *(getattr(votes, each.name).tobytes() for each in fields(Votes))] if memo else []
        block = memo.blocks.get(first) if memo else None
        if block is None or block.made_from != made_from:
            beliefs = believe_from(first, unseen, votes, snapshot, model, settings)
            block = _Block(made_from, beliefs, _expected_gain(beliefs, confusion))
        if memo:
            memo.blocks[first] = block
        blocks.append(block)
    arrays = [name for name, value in vars(blocks[0].beliefs).items() if isinstance(value, np.ndarray)]
    whole: dict[str, Any] = {name: np.concatenate([vars(block.beliefs)[name] for block in blocks]) for name in arrays}
    return Beliefs(**whole, scale=blocks[0].beliefs.scale), np.concatenate([block.gain for block in blocks])


def _expected_gain(beliefs: Beliefs, confusion: FloatArray) -> FloatArray:
    """How far one more vote is expected to lower the Brier score or, on a scale, to narrow the estimate."""
    if beliefs.estimates:
        return beliefs.estimates.narrowing
    distribution, squares = beliefs.distribution, beliefs.distribution**2
    return np.asarray((times(squares, confusion**2) / times(distribution, confusion) - squares).sum(axis=1))
