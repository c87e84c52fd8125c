"""The papers' loop, turned inside out: each call moves on as far as the votes and the model allow.

After a random starting set, a round is: people label some tasks, the model retrains, it labels some itself, and it
retrains again (Han's tables 6 and 7). Every other algorithm of the two papers leaves a part of that out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.papers import selection
from label_studio_quorum.core.papers.learn import PaperModel, examples_in
from label_studio_quorum.core.papers.progress import NONE, Rounds, pack, unpack
from label_studio_quorum.core.papers.stopping import has_stopped, watched
from label_studio_quorum.core.scale import Scale, best_label, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot
from label_studio_quorum.recipe import Sizes
from label_studio_quorum.settings import Settings

STRAGGLER_SECONDS = 120.0
"""After this long with no vote, a round stops waiting for tasks that only need someone else. They stay open."""
STRETCHES = 10
"""A starting set need not reach every point of a scale, so a scale counts as this many labels at most."""


@dataclass(frozen=True)
class Scene:
    """The project as the rounds see it. Arrays have shape (tasks,)."""

    snapshot: Snapshot
    model: PaperModel
    settings: Settings
    now: float
    pool: BoolArray
    """Nobody has voted on it, someone still could, and the model has not labelled it."""
    unsettled: BoolArray
    """The pool, and the tasks that need more votes than they have."""
    touched: BoolArray
    """Someone has answered or skipped it."""
    voted: BoolArray

    @cached_property
    def scale(self) -> Scale | None:
        return scale_of(self.snapshot, self.settings)

    @cached_property
    def sizes(self) -> Sizes:
        labels = min(len(self.scale.values), STRETCHES) if self.scale else len(self.snapshot.labels)
        return self.settings.recipe.sized(int(np.sum(~self.snapshot.tasks.deleted)), labels)

    @cached_property
    def judged(self) -> BoolArray:
        return self.model.judged(len(self.pool))

    def shuffled(self, which: BoolArray) -> IntArray:
        """In a seeded order that later imports do not disturb."""
        tasks, luck = np.flatnonzero(which), np.random.default_rng([self.snapshot.seed, 61]).random(len(which))
        return tasks[np.argsort(luck[tasks])]

    def sure(self, tasks: IntArray) -> FloatArray:
        return selection.certainty(self.model.probabilities[tasks], self.settings.recipe.certainty, self.scale)


@dataclass(frozen=True)
class Turn:
    rounds: Rounds
    ask: IntArray
    """The tasks that go to people, most wanted first, whether or not they still need a vote."""
    label: IntArray
    """The tasks that the model labels now."""


def advance(rounds: Rounds | None, scene: Scene) -> Turn:
    settings, recipe = scene.settings, scene.settings.recipe
    if rounds is None or (rounds.method, rounds.scenario) != (settings.method, recipe.scenario):
        rounds = Rounds(method=settings.method, scenario=recipe.scenario)
    if recipe.scenario == "stream" and rounds.arrived != len(scene.pool):
        rounds = rounds.model_copy(update={"arrived": len(scene.pool), "arrived_at": scene.now})
    if rounds.step == "start":
        rounds = _with_starting_set(rounds, scene)

    while True:
        tasks = unpack(rounds.tasks)
        if rounds.step in ("start", "people") and _under_way(tasks, scene):
            return _turn(rounds, between_steps=False, ask=tasks)
        if not scene.model.has_learnt(tasks, examples_in(scene.snapshot, settings)):
            return _turn(rounds)
        if rounds.step == "people" and len(chosen := _for_model(rounds, scene)):
            return replace(_turn(rounds.model_copy(update={"step": "model", "tasks": pack(chosen)})), label=chosen)
        if rounds.step == "start" and not scene.pool.any():
            # Later imports may yet have to complete the starting set.
            return _turn(rounds)
        if rounds.step != "ended":
            rounds = _ended(rounds, scene)
        if has_stopped(rounds, settings):
            return _turn(rounds)
        if (following := _next_round(rounds, scene)) is None:
            # A task with no features, for now or for good, can only go to people.
            features = scene.snapshot.features
            return _turn(rounds, ask=scene.shuffled(scene.pool & ~features.known) if features else None)
        rounds = following


def _turn(rounds: Rounds, between_steps: bool = True, ask: IntArray | None = None) -> Turn:
    nothing = unpack(NONE)
    return Turn(rounds.model_copy(update={"between_steps": between_steps}), nothing if ask is None else ask, nothing)


def _with_starting_set(rounds: Rounds, scene: Scene) -> Rounds:
    """Tasks that have votes already are part of it."""
    tasks, free = unpack(rounds.tasks), scene.pool.copy()
    free[tasks] = False
    missing = scene.sizes.start - int(scene.voted.sum() + scene.pool[tasks].sum())
    # Connecting closes nothing until someone has worked, so there must be something for them to do.
    missing = max(missing, not (len(tasks) or scene.settings.recipe.asks_people))
    if missing <= 0:
        return rounds
    return rounds.model_copy(update={"tasks": pack(np.append(tasks, scene.shuffled(free)[:missing]))})


def _under_way(tasks: IntArray, scene: Scene) -> bool:
    waiting = tasks[scene.unsettled[tasks]]
    quiet = scene.now - scene.snapshot.votes.time.max(initial=-np.inf) > STRAGGLER_SECONDS
    return len(waiting) > 0 and not (quiet and scene.touched[waiting].all())


def _ended(rounds: Rounds, scene: Scene) -> Rounds:
    if scene.settings.converged_below is not None:
        predictions = np.where(scene.model.has_opinion, best_label(scene.scale, scene.model.probabilities), NO_LABEL)
        predictions = np.pad(predictions, (0, len(scene.pool) - len(predictions)), constant_values=NO_LABEL)
        rounds = watched(rounds, predictions, scene.scale)
    return rounds.model_copy(update={"step": "ended", "tasks": NONE, "buffer": NONE})


def _next_round(rounds: Rounds, scene: Scene) -> Rounds | None:
    """None while there is nothing for one to do."""
    recipe, aside, buffer = scene.settings.recipe, unpack(rounds.aside), unpack(NONE)
    # A task that someone has skipped is on offer anyway. A round of those would be over at once, again and again.
    fresh = scene.pool & ~scene.touched
    free = fresh.copy()
    free[aside] = False
    if not scene.judged.any():
        # With no model, there is nothing to choose by and no reason to set a task aside.
        chosen = scene.shuffled(fresh)[: scene.sizes.round]
    else:
        candidates = scene.shuffled(free & scene.judged)
        if recipe.scenario == "stream":
            candidates = buffer = _full_buffer(candidates, rounds, scene)
        at = selection.for_people(scene.sure(candidates), recipe.order, scene.sizes.people, recipe.ask_below)
        chosen = candidates[at if recipe.asks_people else at[:0]]
    begun = {"number": rounds.number + 1, "step": "people", "tasks": pack(chosen), "buffer": pack(buffer)}
    following = rounds.model_copy(update={**begun, "aside": pack(np.union1d(aside, np.setdiff1d(buffer, chosen)))})
    return following if len(chosen) or len(buffer) or len(_for_model(following, scene)) else None


def _full_buffer(waiting: IntArray, rounds: Rounds, scene: Scene) -> IntArray:
    """The stretch of the stream that fills the buffer. Once the stream has gone quiet, what there is will do."""
    recipe = scene.settings.recipe
    below = recipe.ask_below if recipe.sieves else None
    entered = selection.for_people(scene.sure(waiting), "random", scene.sizes.buffer, below)
    if len(entered) == scene.sizes.buffer:
        return waiting[: entered[-1] + 1]
    return waiting if scene.now - rounds.arrived_at >= scene.settings.buffer_seconds else waiting[:0]


def _for_model(rounds: Rounds, scene: Scene) -> IntArray:
    recipe = scene.settings.recipe
    if not recipe.self_training:
        return unpack(NONE)
    candidates = unpack(rounds.buffer) if recipe.scenario == "stream" else np.arange(len(scene.pool))
    candidates = candidates[(scene.pool & scene.judged & ~scene.touched)[candidates]]
    return candidates[selection.for_model(scene.sure(candidates), scene.sizes.model, recipe.self_train_above)]
