"""Simulated annotators, for replay and for the demo."""

from collections.abc import Collection, Sequence

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.errors import QuorumError

KINDS = ("careful", "sloppy", "biased", "random", "constant", "tiring")

CAREFUL_ACCURACY = (0.8, 0.95)
SLOPPY_ACCURACY = 0.6
BIAS = 0.35
"""Share of a biased annotator's answers that are their favourite label whatever the task."""
LURE = 0.6
"""Share of honest mistakes that fall on the task's one tempting label, so that a hard task fools several alike."""
SAME_IMPRESSION = 0.7
"""How often a second look at a task leaves the first impression, right or wrong."""
SCATTER = 0.5
"""On a scale, an honest error's deviation as a share of the range, for each unit by which accuracy falls short of 1."""
SHARED_ERROR = 0.25
"""The share of that error's variance that is the task's own, and so the same for everyone."""
HARD_SHARE = 0.15


class Crowd:
    """A team whose every answer follows from the seed, so that two methods can be compared on the same answers.

    `kinds` has one of `KINDS` for each annotator, and `truth` a label below `labels` for each task. A tiring annotator
    is careful for `stamina` answers and then clicks at random. With `values`, the labels are those numbers, and an
    honest error falls near the truth. The last `decoys` labels are never right, and only the careless pick them.
    Careful work is right at a rate within `accuracy`. The annotators in `only_hard` are handed only the hardest tasks.
    """

    def __init__(
        self,
        kinds: Sequence[str],
        truth: IntArray,
        labels: int,
        seed: int,
        stamina: int = 60,
        values: FloatArray | None = None,
        decoys: int = 0,
        accuracy: tuple[float, float] = CAREFUL_ACCURACY,
        only_hard: Collection[int] = (),
    ) -> None:
        for kind in kinds:
            if kind not in KINDS:
                raise QuorumError(f"{kind[:60]!r} is not a kind of simulated annotator; use {', '.join(KINDS)}")
        if not kinds or labels < 2:
            raise QuorumError("a simulated team needs at least one annotator and two labels")
        self.kinds = tuple(kinds)
        self.names = tuple(f"{kind}-{number + 1}" for number, kind in enumerate(kinds))
        self.truth = truth
        self.labels = labels
        self.numeric = values is not None
        self._values = values
        self._real = real = labels - decoys
        self._seed = seed
        self._stamina = stamina
        self._only_hard = only_hard

        rng = np.random.default_rng([seed, 0])
        self._difficulty = rng.exponential(size=len(truth))
        # Half the lures are the look-alike of the whole class, which a model can learn; the rest are the task's own.
        look_alike = rng.integers(1, real, size=real)[truth]
        own = rng.integers(1, real, size=len(truth))
        self._lure = (truth + np.where(rng.random(len(truth)) < 0.5, look_alike, own)) % real
        self._pull = rng.normal(size=len(truth))
        self._accuracy = np.random.default_rng([seed, 1]).uniform(*accuracy, size=len(kinds))
        self._favourite = np.random.default_rng([seed, 2]).integers(labels, size=len(kinds))

    def takes(self, annotator: int) -> BoolArray:
        """The tasks that may be handed to them, checks aside. Shape (tasks,)."""
        return np.asarray(self._difficulty >= (-np.log(HARD_SHARE) if annotator in self._only_hard else 0))

    def answer(self, annotator: int, task: int, attempt: int = 0, work_done: int = 0) -> int:
        """The label given. `attempt` numbers repeats of the task, and `work_done` counts earlier answers to any."""
        rng = np.random.default_rng([self._seed, 3, annotator, task, attempt])
        kind, luck = self.kinds[annotator], rng.random()
        if kind == "constant" or (kind == "biased" and luck < BIAS):
            return int(self._favourite[annotator])
        if luck < self._carelessness(annotator, work_done):
            return int(rng.integers(self.labels))
        return self._impression(annotator, task, look=0 if rng.random() < SAME_IMPRESSION else attempt)

    def _carelessness(self, annotator: int, work_done: int) -> float:
        """The chance of a click at random."""
        kind, accuracy = self.kinds[annotator], float(self._accuracy[annotator])
        if kind == "sloppy":
            return (accuracy - SLOPPY_ACCURACY) / (accuracy - 1 / self.labels)
        return float(kind == "random" or (kind == "tiring" and work_done >= self._stamina))

    def _impression(self, annotator: int, task: int, look: int) -> int:
        rng = np.random.default_rng([self._seed, 4, annotator, task, look])
        if (values := self._values) is not None:
            error = np.sqrt(SHARED_ERROR) * self._pull[task] + np.sqrt(1 - SHARED_ERROR) * rng.normal()
            size = SCATTER * (1 - self._accuracy[annotator]) * np.sqrt(self._difficulty[task]) * np.ptp(values)
            return int(np.argmin(np.abs(values - values[self.truth[task]] - size * error)))
        # Over exponential difficulties, this averages to the annotator's accuracy.
        if rng.random() < np.exp(-self._difficulty[task] * (1 / self._accuracy[annotator] - 1)):
            return int(self.truth[task])
        if rng.random() < LURE:
            return int(self._lure[task])
        return int((self.truth[task] + rng.integers(1, self._real)) % self._real)
