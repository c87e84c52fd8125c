"""The slow half of a paper's method: training the SVM or the regressor on what has been labelled so far."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, known_rows
from label_studio_quorum.core.learn import Basis
from label_studio_quorum.core.papers.consensus import consensus, self_trained
from label_studio_quorum.core.scale import scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.settings import Settings


@dataclass(frozen=True)
class PaperModel:
    """Arrays are as long as the project was when it was learnt."""

    basis: Basis
    examples: IntArray
    """`examples_in` its snapshot."""
    has_opinion: BoolArray
    probabilities: FloatArray
    """Shape (tasks, labels)."""

    def opinion(self, tasks: IntArray) -> FloatArray | None:
        """The classifier's distribution, shape (n, labels), never trained on that task. NaN where it has none."""
        return known_rows(self.probabilities, self.has_opinion, tasks)

    def judged(self, tasks: int) -> BoolArray:
        """`has_opinion` for a project that has since grown to `tasks`."""
        return np.append(self.has_opinion, np.zeros(tasks - self.basis.tasks, dtype=bool))

    def has_learnt(self, tasks: IntArray, examples: IntArray) -> bool:
        """Whether it has seen all that the project's present `examples` say of these tasks."""
        seen = np.append(self.examples, 0)[np.minimum(tasks, self.basis.tasks)]
        return bool(np.all(seen >= examples[tasks]))


def examples_in(snapshot: Snapshot, settings: Settings) -> IntArray:
    """For each task, a count that grows with what the classifier could learn from it."""
    votes, features = snapshot.votes, snapshot.features
    answers = np.bincount(votes.task[on_task(votes)], minlength=len(snapshot.tasks.deleted))
    return (answers + self_trained(snapshot, settings)) * (features.known if features else False)


def learn(snapshot: Snapshot, settings: Settings) -> PaperModel:
    tasks, features = snapshot.tasks, snapshot.features
    machine, seed = self_trained(snapshot, settings), snapshot.seed % 2**32
    label = np.where(machine, tasks.label, consensus(snapshot, settings).label)
    has_opinion, probabilities = np.zeros(len(label), dtype=bool), np.zeros((len(label), len(snapshot.labels)))
    if features and len(np.unique(label[features.known & (label != NO_LABEL)])) > 1:
        # scikit-learn takes a second to import, which the default method must not wait for.
        from label_studio_quorum.core.papers import regressor, svm

        known = np.flatnonzero(features.known)
        rows = svm.standardised(features.values[known], np.flatnonzero(~tasks.deleted[known]))
        taught = np.flatnonzero(label[known] != NO_LABEL)
        has_opinion[known] = True
        answers, complexity = label[known[taught]], settings.svm_complexity
        if scale := scale_of(snapshot, settings):
            voted = ~machine[known[taught]]
            probabilities[known] = regressor.probabilities(rows, taught, answers, voted, scale, complexity, seed)
        else:
            probabilities[known] = svm.probabilities(
                rows, taught, answers, len(snapshot.labels), complexity, settings.recipe.upsampling, seed
            )
    return PaperModel(Basis.of(snapshot, settings), examples_in(snapshot, settings), has_opinion, probabilities)


def learning_is_due(model: PaperModel, snapshot: Snapshot, state: State, settings: Settings) -> bool:
    """Between two steps of a round, and never during one."""
    then, now = model.basis, Basis.of(snapshot, settings)
    if (then.labels, then.settings, then.width) != (now.labels, now.settings, now.width):
        return True
    if state.rounds is None or not state.rounds.between_steps:
        return False
    return then.known != now.known or not np.array_equal(model.examples, examples_in(snapshot, settings))
