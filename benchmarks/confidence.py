"""Whether Quorum's confidence means what it says: python benchmarks/confidence.py DATA_ROOT --out DIR

It shares its runs with votes.py, so give both the same DIR.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from cases import SPECS
from harness import met, points, report, table, verdict
from methods import Runs
from peers import dawid_skene
from threadpoolctl import threadpool_limits
from votes import CaseName

from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.replay import curves
from label_studio_quorum.settings import Settings

MANY_VOTES = ("dog", "rte", "bluebirds")
WITH_FEATURES = ("esc50", "labelme", "ravdess", "sentiment_polarity")
LEVELS = (0.8, 0.9, 0.95)
ALLOWED_BELOW_LEVEL, ALLOWED_GAP = 0.03, 0.05
EDGES = (0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
FEWEST_IN_A_BIN = 30
COLUMNS = 4


def main(
    data_root: Path,
    out: Path = Path("results"),
    case: Annotated[list[CaseName] | None, typer.Option(help="Repeat it for several.", show_default="all")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="At most so many, for a quick look.")] = None,
    jobs: int = 1,
):
    names = [name for name in (*MANY_VOTES, *WITH_FEATURES) if name in (case or SPECS)]
    if not names:
        raise typer.BadParameter(f"pick among {', '.join(MANY_VOTES + WITH_FEATURES)}", param_hint="--case")
    figure, axes = curves.panels(min(COLUMNS, len(names)), -(-len(names) // COLUMNS))
    closing, stated = [], []
    for name, panel in zip(names, axes, strict=False):
        runs = Runs(data_root, out, name, seeds)
        if name in MANY_VOTES:
            closing += closed_as_agreed(runs, panel, jobs)
        else:
            stated += stated_against_truth(runs, panel, jobs)
        panel.plot([0, 1], [0, 1], color="black", linewidth=0.5)
        panel.set(title=name, xlabel="Stated confidence")
        panel.grid(alpha=0.3)
        panel.legend(fontsize="small")
    for panel in axes[len(names) :]:
        panel.set_axis_off()
    header = ["Case", "agreement", "Votes a task", "Agreed", "Match", "Gap, points", "Verdict"]
    sections = [table("Tasks closed as agreed, against Dawid-Skene on all recorded votes", header, closing)]
    report(out / "confidence.md", sections + gap_tables(stated))
    curves.save(figure, out / "confidence.png")


def closed_as_agreed(runs, axes, jobs):
    votes, rows = runs.case.folder.votes, []
    reference = dawid_skene(runs.case, np.column_stack([votes.task, votes.annotator, votes.label]))
    for level in LEVELS:
        method = runs.quorum() if level == Settings().agreement else runs.quorum(agreement=level)
        runs.complete(method, jobs)
        outcomes = runs.outcomes(method, None)
        agreed = [each["source"] == Source.AGREED for each in outcomes]
        same = [each["label"] == reference for each in outcomes]
        match = np.array([right[which].mean() for right, which in zip(same, agreed, strict=True) if which.any()])
        cells = [f"{match.mean():.3f}", points(match - level), verdict(match - level, ALLOWED_BELOW_LEVEL)]
        rows.append([runs.name, level, f"{runs.votes_a_task(method, None):.2f}", f"{np.mean(agreed):.0%}", *cells])
        draw(axes, f"agreement {level}", np.array([each["confidence"] for each in outcomes]), np.array(same))
    axes.set(ylabel="Same as Dawid-Skene on all votes")
    return rows


def stated_against_truth(runs, axes, jobs):
    """For each budget and for the defaults: the case, votes a task, mean confidence and accuracy."""
    method, known, rows = runs.quorum(), runs.case.truth != NO_LABEL, []
    runs.complete(method, jobs)
    for budget in method.budgets:
        outcomes = runs.outcomes(method, budget)
        confidence = np.array([each["confidence"][known] for each in outcomes])
        right = np.array([(each["label"] == runs.case.truth)[known] for each in outcomes])
        setting = f"{budget / runs.case.tasks:.1f} votes a task" if budget else "defaults"
        rows.append((runs.name, setting, confidence.mean(), right.mean()))
        draw(axes, setting, confidence, right)
    axes.set(ylabel="Accuracy")
    return rows


def gap_tables(stated):
    gaps = {}
    for _, setting, confidence, right in stated:
        gaps.setdefault("defaults" if setting == "defaults" else "budgets", []).append(abs(confidence - right))
    medians = [[name, f"{100 * np.median(its):.1f}", met(np.median(its) <= ALLOWED_GAP)] for name, its in gaps.items()]
    rows = [[*which, f"{sure:.3f}", f"{right:.3f}", f"{100 * (sure - right):+.1f}"] for *which, sure, right in stated]
    return [
        table("Median gap between confidence and accuracy, at most 5 points", ["At", "Points", "Verdict"], medians),
        table("Mean confidence against truth", ["Case", "At", "Confidence", "Accuracy", "Gap, points"], rows),
    ]


def draw(axes, name, confidence, right):
    """One line of a reliability diagram, from all seeds together."""
    bins = np.digitize(confidence, EDGES)
    filled = [bins == each for each in np.flatnonzero(np.bincount(bins.ravel()) >= FEWEST_IN_A_BIN)]
    axes.plot([confidence[each].mean() for each in filled], [right[each].mean() for each in filled], "o-", label=name)


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
