"""Table 9, the threshold sweeps and the confidence figures of Han et al.: python benchmarks/han.py DATA_DIR

Each group is the test set once. As in the paper, asking a person costs one vote and gives the true label.
"""

from pathlib import Path

import numpy as np
import typer
from harness import report, table
from protocol import Bench
from threadpoolctl import threadpool_limits

from label_studio_quorum.core.papers import svm
from label_studio_quorum.datasets.folder import RecordedVotes
from label_studio_quorum.replay import curves
from label_studio_quorum.settings import Settings

ORACLE = "oracle@example.com"
START, ROUND, LARGE_START = 200, 100, 600
STREAM_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
SSAL_THRESHOLDS = (0.6, 0.8, 0.95)
SELF_TRAINING_THRESHOLDS = (0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
BINS = np.linspace(0, 1, 11)
FEWEST_IN_A_BIN = 20
DEFAULTS = {"Quorum, avec": "avec", "Quorum": "whisper-tiny"}


class Folds:
    def __init__(self, bench, count):
        self.bench, self.truth = bench, bench.folder.truth
        self.tests = [bench.groups == group for group in np.unique(bench.groups)[:count]]
        features, label, tasks = bench.features("avec"), self.truth.label, np.arange(len(bench.groups))
        self.complexities = [
            bench.best_complexity(features, label, label, bench.groups, ~test, "smote") for test in self.tests
        ]
        self.oracle = RecordedVotes(self.truth.labels, (ORACLE,), tasks, np.zeros_like(tasks), label)

    def run(self, features, fold, **keys):
        settings, values = Settings(experts=[ORACLE], **keys), self.bench.features(features)
        return self.bench.trial(self.truth.labels, values, self.oracle, settings, fold, self.truth, self.tests[fold])

    def paper(self, method, **keys):
        """The model's curve on each fold."""
        keys = {"start_size": START, "round_size": ROUND, "upsampling": "smote", "certainty": "probability"} | keys
        return [
            self.run("avec", fold, method=method, agreement_level=1, svm_complexity=complexity, **keys).model
            for fold, complexity in enumerate(self.complexities)
        ]

    def default(self, features):
        return [self.run(features, fold).model for fold in range(len(self.tests))]


def main(data_dir: Path, out: Path = Path("han"), folds: int = 10, default: bool = True):
    runs = Folds(Bench(data_dir, out), folds)
    # A stream in random order that sets nothing aside is a pool in random order.
    passive = {"PL": runs.paper("passive")}
    ssal = {level: runs.paper("ssal", self_train_above=level) for level in SSAL_THRESHOLDS}
    sieved = {level: runs.paper("al", scenario="stream", ask_below=level) for level in STREAM_THRESHOLDS}
    defaults = {name: runs.default(features) for name, features in DEFAULTS.items() if default}
    pool = passive | {"AL": runs.paper("al"), "SSAL": ssal[0.95]}
    stream = passive | {"AL": sieved[0.9], "SSAL": runs.paper("ssal", scenario="stream")}
    sweeps = {
        "Stream AL, ask below": passive | {str(level): trials for level, trials in sieved.items()},
        "Pool SSAL, self-train above": passive | {str(level): trials for level, trials in ssal.items()},
    }
    alone = {
        start: [
            np.mean([100 * curve.score[-1] for curve in runs.paper("self_training", **keys)])
            for keys in ({"start_size": start, "self_train_above": level} for level in SELF_TRAINING_THRESHOLDS)
        ]
        for start in (START, LARGE_START)
    }
    report(
        out / "han.md",
        [
            f"C on each fold: {runs.complexities}\n",
            table_9("Table 9", {"Pool": pool, "Stream": stream, "Default method": defaults}, passive["PL"]),
            table_9("Thresholds", sweeps, passive["PL"]),
            table(
                "Self-training alone: UAR by threshold",
                ["Starting set", *SELF_TRAINING_THRESHOLDS],
                [[start, *(f"{uar:.1f}" for uar in row)] for start, row in alone.items()],
            ),
        ],
    )
    figure, axes = curves.panels(3, 2)
    for panel, (title, trials) in zip(
        axes, ({"Pool": pool | defaults, "Stream": stream} | sweeps).items(), strict=False
    ):
        curves.draw(panel, title, "UAR", {name: curves.mean_curve(its) for name, its in trials.items()})
    draw_confidence(runs, *axes[4:])
    curves.save(figure, out / "han.png")


def plateau(trials):
    """The best mean UAR less its standard error over the folds, which stands for the paper's test of significance."""
    curve = curves.mean_curve(trials)
    best = curve.mean.argmax()
    return curve.mean[best] - curve.deviation[best] / np.sqrt(max(1, len(trials) - 1))


def labels_to_reach(trials, uar):
    """Where the mean curve first gets there, or None."""
    curve = curves.mean_curve(trials)
    votes = np.arange(curve.votes[0], curve.votes[-1] + 1)
    reached = np.interp(votes, curve.votes, curve.mean) >= uar
    return votes[reached.argmax()] if reached.any() else None


def table_9(title, blocks, passive):
    rows, goal = [], plateau(passive)
    for block, methods in blocks.items():
        for name, trials in methods.items():
            curve, needed = curves.mean_curve(trials), labels_to_reach(trials, goal)
            rows.append(
                [
                    block if name == next(iter(methods)) else "",
                    name,
                    f"{100 * curve.mean.max():.1f}",
                    f"{labels_to_reach(trials, plateau(trials)):,.0f}",
                    "never" if needed is None else f"{needed:,.0f}",
                    ""
                    if needed is None or name == "PL"
                    else f"{100 * (1 - needed / labels_to_reach(passive, goal)):.0f}",
                    f"{curve.votes[-1]:,.0f}",
                ]
            )
    header = ["", "Method", "Best UAR", "Labels for it", f"Labels for {100 * goal:.1f}", "Saved %", "All labels"]
    return table(title, header, rows)


def draw_confidence(runs, accuracy_axes, share_axes):
    """Figures 1 and 2: train on a random sample of the pool, and score the rest of it."""
    values, label = runs.bench.features("avec").values, runs.truth.label
    for size in (START, LARGE_START):
        confidence, right = [], []
        for fold, (test, complexity) in enumerate(zip(runs.tests, runs.complexities, strict=True)):
            pool = np.random.default_rng(fold).permutation(np.flatnonzero(~test))
            rows, taught = svm.standardised(values, pool)[pool], np.arange(size)
            shares = svm.probabilities(rows, taught, label[pool[:size]], label.max() + 1, complexity, "smote", fold)
            confidence += shares[size:].max(axis=1).tolist()
            right += (shares[size:].argmax(axis=1) == label[pool[size:]]).tolist()
        counts, hits = (
            np.histogram(confidence, BINS)[0],
            np.histogram(confidence, BINS, weights=1.0 * np.array(right))[0],
        )
        centres, enough = (BINS[1:] + BINS[:-1]) / 2, counts >= FEWEST_IN_A_BIN
        accuracy_axes.plot(centres[enough], 100 * hits[enough] / counts[enough], "o-", label=f"{size} labels")
        share_axes.plot(centres, 100 * counts / counts.sum(), "o-", label=f"{size} labels")
    accuracy_axes.set(title="Confidence against accuracy", xlabel="Confidence", ylabel="Accuracy (%)")
    share_axes.set(title="How confidence is spread", xlabel="Confidence", ylabel="Unlabelled clips (%)")
    for axes in (accuracy_axes, share_axes):
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
