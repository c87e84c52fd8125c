"""Tables 3 and 4 and figure 2 of Hantke et al., with twelve simulated annotators: python benchmarks/hantke.py DATA_DIR

It runs on all labels, and on one against the rest. Half of the speakers are the pool, and the others the test set.
"""

from pathlib import Path

import av
import numpy as np
import typer
from harness import report, table
from protocol import Bench
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from label_studio_quorum.datasets.folder import Truth
from label_studio_quorum.replay import curves
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.trial import held_out_tasks
from label_studio_quorum.settings import Settings

TEAM = ("careful",) * 7 + ("sloppy", "sloppy", "biased", "tiring", "random")
ROUND = 40
CHECKPOINTS = 18  # The rounds that it takes to empty the pool.
METHODS = {
    "PL": {"method": "passive"},
    "DAL 2": {"method": "dal", "agreement_level": 2},
    "DAL 3": {"method": "dal", "agreement_level": 3},
    "TDAL 1": {"method": "tdal", "agreement_level": 1},
    "TDAL 1.5": {"method": "tdal", "agreement_level": 1.5},
}
BLOCKS = {
    "Active learning": {},
    "Upsampled": {"upsampling": "random"},
    "Upsampled, self-training": {"upsampling": "random", "self_training": True},
}
DEFAULTS = {"Quorum, is09": "is09", "Quorum": "whisper-tiny"}


def main(data_dir: Path, out: Path = Path("hantke"), runs: int = 20, rare: str = "angry", default: bool = True):
    bench = Bench(data_dir, out)
    truth, held_out = bench.folder.truth, held_out_tasks(bench.folder.groups, 0.5, seed=0)
    hours = sum(duration(file) for file, tested in zip(bench.folder.files, held_out, strict=True) if not tested) / 3600
    tasks = {
        f"{len(truth.labels)} labels": truth,
        f"{rare} or not": Truth(("other", rare), (truth.label == truth.labels.index(rare)).astype(np.int64)),
    }
    figure, axes = curves.panels(len(BLOCKS), len(tasks))
    sections = [f"{np.sum(~held_out):,} clips ({hours:.2f} h) in the pool, {held_out.sum():,} in the test set.\n"]
    for task, its_truth in tasks.items():
        blocks, defaults, complexities = run_all(bench, its_truth, held_out, runs, default)
        sections += [
            f"C for {task}: {complexities}\n",
            table_3(task, blocks, defaults, hours),
            table_4(task, blocks, defaults),
        ]
        for block, trials in blocks.items():
            means = {name: curves.mean_curve([run.model for run in its]) for name, its in (trials | defaults).items()}
            curves.draw(axes.pop(0), f"{task}: {block.lower()}", "UAR", means)
    report(out / "hantke.md", sections)
    curves.save(figure, out / "hantke.png")


def duration(file):
    with av.open(file) as audio:
        return audio.duration / av.time_base


def run_all(bench, truth, held_out, runs, default):
    def trials(name, features, **keys):
        def trial(seed):
            crowd = Crowd(TEAM, truth.label, len(truth.labels), seed)
            return bench.trial(truth.labels, bench.features(features), crowd, Settings(**keys), seed, truth, held_out)

        return [trial(seed) for seed in track(range(runs), name, console=Console(stderr=True), transient=True)]

    blocks, complexities = {}, {}
    # Wrong labels call for a smaller C, so it is tuned on the answers of one careful annotator.
    careful = Crowd(TEAM, truth.label, len(truth.labels), seed=0)
    answers = np.array([careful.answer(0, task) for task in range(len(held_out))])
    for block, extra in BLOCKS.items():
        complexities[block] = bench.best_complexity(
            bench.features("is09"), answers, truth.label, bench.groups, ~held_out, extra.get("upsampling", "none")
        )
        # The paper sets no limit to a task's votes, so the whole team may be asked.
        shared = {"start_size": ROUND, "round_size": ROUND, "max_votes": len(TEAM)}
        shared["svm_complexity"] = complexities[block]
        blocks[block] = {}
        for name, keys in METHODS.items():
            # As in the paper, the baseline never trains itself.
            own = {key: value for key, value in extra.items() if (name, key) != ("PL", "self_training")}
            blocks[block][name] = trials(f"{block}: {name}", "is09", **shared, **keys, **own)
    defaults = {name: trials(name, features) for name, features in DEFAULTS.items() if default}
    return blocks, defaults, complexities


def peaks(trials):
    """Each run's highest UAR in percent, and its votes by then. Like the paper, this picks by the test set."""
    best = []
    for run in trials:
        # The more often a model is scored, the higher its best score, so none is scored more often than a paper's.
        points = np.unique(np.linspace(0, len(run.model.score) - 1, CHECKPOINTS).round().astype(int))
        peak = points[run.model.score[points].argmax()]
        best.append((100 * run.model.score[peak], run.model.votes[peak]))
    return np.array(best).T


def table_3(task, blocks, defaults, hours):
    rows = []
    for block, trials in {**blocks, "Default method": defaults}.items():
        baseline = peaks(trials.get("PL") or blocks["Upsampled"]["PL"])[1].mean()
        for name, runs in trials.items():
            uar, votes = peaks(runs)
            saved = 1 - votes.mean() / baseline
            rows.append(
                [
                    block if name == next(iter(trials)) else "",
                    name,
                    f"{uar.mean():.1f}",
                    f"{uar.std(ddof=1):.1f}",
                    f"{votes.mean():,.0f}",
                    *(["", ""] if name == "PL" else [f"{100 * saved:.0f}", f"{saved * hours:.2f}"]),
                    f"{np.mean([100 * run.model.score[-1] for run in runs]):.1f}",
                    f"{np.mean([run.votes for run in runs]):,.0f}",
                    f"{np.mean([100 * run.labels.score[-1] for run in runs]):.1f}",
                ]
            )
    header = ["", "Method", "UAR max", "SD", "Votes", "CR %", "TR h", "Last UAR", "All votes", "Labels right %"]
    return table(f"Table 3, {task}", header, rows)


def effect_size(first, second):
    """Cohen's d, for two samples of one size."""
    return (first.mean() - second.mean()) / np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)


def table_4(task, blocks, defaults):
    rows = []
    for block, trials in blocks.items():
        uar = {name: peaks(runs)[0] for name, runs in (trials | defaults).items()}
        for place, name in enumerate(list(uar)[1:], start=1):
            sizes = [f"{effect_size(uar[name], uar[other]):.2f}" for other in list(METHODS)[:place]]
            rows.append([block if place == 1 else "", name, *sizes, *[""] * (len(METHODS) - len(sizes))])
    return table(f"Table 4, {task}: the row's UAR max against the column's", ["", "Method", *METHODS], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
