"""What the two papers' benchmarks share."""

from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold

from label_studio_quorum.cli.replay import features_for
from label_studio_quorum.core.papers import svm
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import read_folder
from label_studio_quorum.replay.trial import run_trial
from label_studio_quorum.settings import Settings

COMPLEXITIES = (0.0003, 0.001, 0.003, 0.01, 0.1)


class Bench:
    """A data folder with audio, groups and every task's truth. Runs are kept under `out`/cache until it is deleted."""

    def __init__(self, data_dir: Path, out: Path):
        self.folder = replace(read_folder(data_dir), features=None)
        if not any(self.folder.files) or not self.folder.truth or NO_LABEL in self.folder.truth.label:
            raise SystemExit(f"{data_dir} needs an audio file and a row of truth.csv for every task")
        self.groups = np.array(self.folder.groups)
        memory = joblib.Memory(out / "cache", verbose=0)
        self.trial, self.best_complexity = memory.cache(run_trial), memory.cache(best_complexity)
        self._features = {}

    def features(self, name):
        if name not in self._features:
            self._features[name] = features_for(self.folder, Settings(features=name))
        return self._features[name]


def best_complexity(features, answers, truth, groups, pool, upsampling):
    """The C with the best UAR across the pool's groups, for an SVM that is trained on `answers`.

    Only the papers' methods get this help from the truth.
    """
    rows, answers, truth = svm.standardised(features.values, np.flatnonzero(pool))[pool], answers[pool], truth[pool]

    def uar(complexity):
        guess = np.empty_like(truth)
        for taught, tested in GroupKFold(4).split(rows, groups=groups[pool]):
            shares = svm.probabilities(rows, taught, answers[taught], truth.max() + 1, complexity, upsampling, 0)
            guess[tested] = shares[tested].argmax(axis=1)
        return balanced_accuracy_score(truth, guess)

    return max(COMPLEXITIES, key=uar)
