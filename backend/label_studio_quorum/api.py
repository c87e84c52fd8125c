"""Consensus and trust on any table of votes, for notebooks. The work is the core's; this only numbers and names."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Number
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, distinct
from label_studio_quorum.core.methods import decide, learn, trust_report
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Snapshot, Source, Tasks, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.datasets.folder import DataFolder, RecordedVotes, features_from, look_alike_labels
from label_studio_quorum.datasets.numbers import as_numbers, assume, on_a_scale, values_of
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.label_config import MAX_LABELS
from label_studio_quorum.label_table import SOURCE_NAMES
from label_studio_quorum.settings import settings_from
from label_studio_quorum.vote_table import ROLES, listed, read_votes, shown

MAX_CELLS = 100_000_000
"""Votes, or tasks, times labels. The core holds several arrays of this many floats."""
# Every square stays finite.
_LARGEST_NUMBER = 1e100


@dataclass(frozen=True, eq=False, repr=False)
class Consensus:
    """`tasks` and `annotators` are columns by name, as `pandas.DataFrame` takes them."""

    tasks: dict[str, list[Any]]
    """`task`, `label`, `source`, `confidence` and `votes`."""
    annotators: dict[str, list[Any]]
    """`annotator`, `trust`, `carries_weight`, `agreement` and `votes`."""
    labels: list[Any]
    distribution: FloatArray
    """The soft labels. Shape (tasks, labels)."""

    def __repr__(self) -> str:
        tasks, labels = self.distribution.shape
        return f"<Consensus of {len(self.annotators['annotator']):,} annotators on {tasks:,} tasks, {labels:,} labels>"


def consensus(
    votes: Any,
    *,
    columns: Sequence[Hashable] = ROLES,
    features: Any = None,
    numeric: bool | None = None,
    labels: Iterable[Hashable] | None = None,
    experts: Iterable[Hashable] = (),
    agreement: float = 0.9,
    tolerance: float | None = None,
    seed: int = 0,
) -> Consensus:
    """Each task's label, with each annotator weighed by a trust that is learnt from the votes themselves.

    Args:
        votes: A DataFrame, a dict of columns, rows of dicts, `(task, annotator, label)` tuples, or a CSV file's path.
            If someone voted on a task twice, the later row stands.
        columns: The names of the task, annotator and label columns.
        features: A vector for each task: a DataFrame indexed by task, a dict by task, or an array whose row `i` is
            the task `i`. A model then votes too, and guesses for the tasks that have no vote.
        numeric: Whether labels are ratings or amounts. By default only fractions, negative numbers and many scattered
            whole numbers are taken for that.
        labels: Every choice on offer, in the order wanted. By default those that were voted for, sorted.
        experts: Annotators whose answers are final.
        agreement: The confidence from which a task is `agreed`, and not `unresolved`.
        tolerance: For numbers, how far apart two answers may be and still agree.
        seed: The same votes and seed give the same result, in any order of rows.

    Raises:
        QuorumError: It says what is wrong with the input, and what to do.
    """
    settings = settings_from({"agreement": agreement, "tolerance": tolerance, "auto_label": False})
    if not isinstance(seed, Integral) or seed < 0:
        raise QuorumError(f"seed is {shown(seed)}; give a whole number from 0 up")
    featured, vectors = _vectors(features)
    (tasks, annotators, offered), (task, annotator, label) = read_votes(votes, columns, featured)
    if features is not None and len(tasks) == len(featured) + np.count_nonzero(np.bincount(task)):
        raise QuorumError(
            f"features has none of the tasks, which are named like {shown(tasks[task[0]])}; "
            "give a DataFrame that is indexed by task, or a dict by task"
        )
    offered, label, scale = _on_offer(offered, label, labels, numeric, tasks, task)
    # Rows have no times, and a sorted table would pass for a team that changes. So the tasks are taken to have come
    # in a random order, which no annotator's name has a part in. The rows stay in order of task, where the core is
    # quickest: only checks and the papers need the oldest first.
    rng = np.random.default_rng(seed)
    time = rng.permutation(len(tasks))[task] + rng.random(len(task))
    for role, names in (("labels", offered), ("annotators", annotators)):
        for group in look_alike_labels(_as_folder(names))[:1]:
            warnings.warn(f"{' and '.join(map(ascii, group))} count as different {role}.", stacklevel=2)
    if max(len(task), len(tasks)) * len(offered) > MAX_CELLS:
        raise QuorumError(
            f"{len(task):,} votes on {len(tasks):,} tasks are too many for {len(offered):,} labels, since either times "
            f"the labels may be {MAX_CELLS:,}; split the table by task, or use fewer labels"
        )

    count, no = np.bincount(task, minlength=len(tasks)), np.zeros(len(tasks), dtype=bool)
    snapshot = Snapshot(
        labels=scale or tuple(map(str, range(len(offered)))),
        tasks=Tasks(no, no, count > 0, np.full(len(tasks), Source.GUESS), np.full(len(tasks), NO_LABEL)),
        votes=Votes(
            task=task,
            annotator=annotator,
            label=label,
            time=time,
            purpose=np.broadcast_to(Purpose.ORDINARY.value, len(task)),
            expert=_are_experts(annotators, experts)[annotator],
            prefilled=np.zeros(len(task), dtype=bool),
        ),
        # Quorum did not choose who got which task.
        started=np.inf,
        # A table has no team that could run out of people.
        last_active=np.full(len(annotators), -np.inf),
        declined=np.empty((0, 2), dtype=np.int64),
        features=_features(tasks, featured, vectors),
        seed=seed,
        numeric=scale is not None,
    )
    model = learn(snapshot, settings)
    plan, _ = decide(snapshot, model, State(), settings, now=float(len(task)))
    trust = trust_report(snapshot, model, settings)
    return Consensus(
        tasks={
            "task": tasks,
            "label": np.fromiter([*offered, None], object)[plan.label].tolist(),
            "source": np.array(SOURCE_NAMES, object)[plan.source].tolist(),
            "confidence": plan.confidence.tolist(),
            "votes": count.tolist(),
        },
        annotators={
            "annotator": annotators,
            "trust": [person.score for person in trust],
            "carries_weight": [person.carries_weight for person in trust],
            "agreement": [person.agreement.share for person in trust],
            "votes": [person.votes for person in trust],
        },
        labels=offered,
        distribution=plan.distribution,
    )


def _on_offer(
    voted: list[Any],
    label: IntArray,
    labels: Iterable[Any] | None,
    numeric: bool | None,
    tasks: list[Any],
    task: IntArray,
) -> tuple[list[Any], IntArray, tuple[str, ...] | None]:
    """The labels, each vote's place among them and, for numbers, the points of their scale as the core takes them."""
    # An answer that was changed later may have been the only one of its kind.
    used, label = distinct(label)
    offered, scale = [voted[place] for place in used.tolist()], None
    if labels is not None:
        places = {value: place for place, value in enumerate(dict.fromkeys(listed(labels, "labels")))}
        if unknown := [value for value in offered if value not in places]:
            raise QuorumError(f"a vote is for {shown(unknown[0])}, which is not in labels; add it or remove the vote")
        offered, label = list(places), np.array([places[value] for value in offered])[label]
    if numeric is None:
        numeric, doubt = assume(_as_folder(offered))
        # Two labels come to the same either way.
        if doubt and not numeric and len(offered) > 2:
            warnings.warn(
                f"{doubt.replace('--answers numbers', 'numeric=True')} To confirm, pass numeric=False.", stacklevel=3
            )
    if numeric:
        if not all(isinstance(value, Number) for value in offered):
            offered = _parsed(offered, label, tasks, task)
        numbers = np.array(offered, dtype=np.float64)
        if not (np.abs(numbers) < _LARGEST_NUMBER).all():
            raise QuorumError(f"a label is {np.abs(numbers).max():g} in size, which fits no scale; remove that vote")
        scale, point = on_a_scale(numbers)
        as_given = dict(zip(numbers.tolist(), offered, strict=True))
        offered, label = [as_given[number] for number in values_of(scale).tolist()], point[label]
    if not 2 <= len(offered) <= MAX_LABELS:
        raise QuorumError(
            f"there must be 2 to {MAX_LABELS:,} different labels, and there are {len(offered):,}; "
            "check the label column, or list the choices in labels"
        )
    return offered, label, scale


def _parsed(offered: list[Any], label: IntArray, tasks: list[Any], task: IntArray) -> list[Any]:
    """Numbers that are written as text are read as replay reads them."""
    # Any one vote for each label will do to name a task in a refusal.
    example = np.zeros(len(offered), dtype=np.int64)
    example[label] = task
    try:
        numbers = as_numbers(_as_folder(offered, [tasks[number] for number in example])).votes
    except QuorumError as error:
        raise QuorumError(str(error).replace("--answers choices", "numeric=False")) from None
    assert numbers is not None and numbers.number is not None
    return list(numbers.number.tolist())


def _as_folder(labels: list[Any], tasks: Iterable[Any] = ()) -> DataFolder:
    """One vote for each label, in the form that replay's checks of labels take."""
    every = np.arange(len(labels))
    votes = RecordedVotes(tuple(map(str, labels)), (), every, every, every)
    return DataFolder(Path("votes"), tuple(map(str, tasks)), (), votes=votes)


def _are_experts(annotators: list[Any], experts: Iterable[Hashable]) -> BoolArray:
    named = set([experts] if isinstance(experts, str | Number) else listed(experts, "experts"))
    if unknown := named - set(annotators):
        raise QuorumError(f"the expert {shown(unknown.pop())} has no vote; spell it as in the annotator column")
    return np.array([annotator in named for annotator in annotators])


def _vectors(features: Any) -> tuple[list[Any], Any]:
    """The tasks that have features, and their rows."""
    if features is None:
        return [], None
    try:
        rows = np.asarray(list(features.values()) if isinstance(features, Mapping) else features, dtype=np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, dtype=np.float32)
    if rows.ndim != 2 or not rows.size:
        raise QuorumError("features must be a row of numbers for each task, all of one length; drop any other column")
    if isinstance(features, Mapping):
        tasks = list(features)
    else:
        tasks = features.index.tolist() if hasattr(features, "iloc") else list(range(len(rows)))
    if len(set(tasks)) < len(tasks):
        raise QuorumError("features has two rows for one task; keep one")
    return tasks, rows


def _features(tasks: list[Any], featured: list[Any], vectors: Any) -> Features | None:
    if vectors is None:
        return None
    places = {task: place for place, task in enumerate(tasks)}
    rows = np.full((len(tasks), vectors.shape[1]), np.nan, dtype=np.float32)
    rows[[places[task] for task in featured]] = vectors
    return features_from(rows)
