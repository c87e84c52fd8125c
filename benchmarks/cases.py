"""The projects on which votes are counted: recorded ones, and simulated ones that are known to be awkward."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import joblib
import numpy as np
from hantke import TEAM
from sklearn.metrics import f1_score

from label_studio_quorum.cli.replay import features_for
from label_studio_quorum.core.snapshot import NO_LABEL, Features
from label_studio_quorum.datasets.folder import DataFolder, Truth, features_from, read_folder
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.report import scores
from label_studio_quorum.settings import Settings

NOISE_DIMENSIONS = 128
SKEWED_TASKS, SKEWED_SHARE = 1000, 0.05
CURVE = (0.2, 0.4, 0.6, 1, 1.5, 2, 3, 4, 5)
"""Votes a task at which the peers are scored as well, since one run of theirs serves every budget."""


@dataclass(frozen=True)
class Spec:
    folder: str | None
    budgets: tuple[float, ...]
    """Quorum's, in votes a task."""
    seeds: int = 5
    team: tuple[str, ...] = ()
    """Simulated annotators, in place of recorded votes."""
    features: str | None = None
    measures: tuple[str, ...] = ("accuracy",)


SPECS = {
    "bluebirds": Spec("bluebirds", (1, 2, 3, 5), seeds=40),
    "dog": Spec("dog", (1, 2, 2.5, 3.3, 5), seeds=20),
    "rte": Spec("rte", (1, 2, 2.5, 3.3, 5), seeds=20),
    "web": Spec("web", (1, 2, 2.5, 3.3, 5)),
    "product": Spec("product", (1, 2, 3), measures=("accuracy", "F1")),
    "skewed": Spec(None, (1, 2, 3, 5), seeds=10, team=("careful",) * 5, measures=("accuracy", "F1")),
    "labelme": Spec("labelme", (0.2, 1, 2, 3)),
    "noise": Spec("rte", (1, 2, 3, 5), seeds=10, features="noise"),
    "esc50": Spec("esc50", (0.4, 1, 2)),
    "weak_model": Spec("ravdess", (1, 2, 3), team=("careful",) * 3, features="is09"),
    "ravdess": Spec("ravdess", (0.3, 0.7, 1, 2, 3), team=TEAM, measures=("UAR",)),
    "sentiment_polarity": Spec("sentiment_polarity", (1, 1.5, 2.5, 5)),
}


@dataclass(frozen=True)
class Case:
    name: str
    spec: Spec
    folder: DataFolder
    features: Features | None

    @property
    def tasks(self):
        return len(self.folder.tasks)

    @property
    def labels(self):
        return (self.folder.truth if self.spec.team else self.folder.votes).labels

    @cached_property
    def truth(self):
        """Each task's place in `labels`, or `NO_LABEL`. For scoring only."""
        truth = self.folder.truth
        return np.array([*map(self.labels.index, truth.labels), NO_LABEL])[truth.label]

    @cached_property
    def fingerprint(self):
        votes = None if self.spec.team else self.folder.votes
        recorded = votes and (votes.task, votes.annotator, votes.label)
        return joblib.hash([self.spec.team, recorded, self.truth, self.features and self.features.values])[:8]

    def voters(self, seed):
        return Crowd(self.spec.team, self.truth, len(self.labels), seed) if self.spec.team else self.folder.votes

    def budget(self, votes_a_task):
        """In votes, and no more than there are to be had."""
        most = len(self.spec.team) * self.tasks or len(self.folder.votes.task)
        return min(round(votes_a_task * self.tasks), most)

    @property
    def budgets(self):
        return sorted(set(map(self.budget, self.spec.budgets)))

    @property
    def peer_budgets(self):
        return sorted({*self.budgets, *(self.budget(each) for each in CURVE if each >= 1 or self.features)})

    def score(self, label, measure):
        """A task with no label is wrong. F1 is the rarest label's."""
        if measure != "F1":
            return scores(self.labels, label, self.folder.truth)[measure.lower()]
        known = self.truth != NO_LABEL
        rare = np.bincount(self.truth[known]).argmin()
        return f1_score(self.truth[known] == rare, label[known] == rare)


@cache
def load(root: Path, name: str) -> Case:
    spec, rng = SPECS[name], np.random.default_rng(0)
    if spec.folder is None:
        truth = Truth(("common", "rare"), (rng.permutation(SKEWED_TASKS) < SKEWED_SHARE * SKEWED_TASKS).astype(int))
        return Case(name, spec, DataFolder(root, tuple(map(str, range(SKEWED_TASKS))), (), truth=truth), None)
    folder = read_folder(root / spec.folder)
    if spec.features == "noise":
        features = features_from(rng.normal(size=(len(folder.tasks), NOISE_DIMENSIONS)).astype(np.float32))
    else:
        features = features_for(folder, Settings(features=spec.features))
    return Case(name, spec, folder, features)
