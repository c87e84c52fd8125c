"""Accuracy against votes, for Quorum and its peers: python benchmarks/votes.py DATA_ROOT --out DIR

It needs the `benchmarks` extra. Runs are kept under DIR/cache, and Quorum's are made anew when its code changes.
"""

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import targets
import typer
from cases import SPECS
from harness import report
from methods import QUORUM, Runs
from published import held_out_speakers
from threadpoolctl import threadpool_limits

from label_studio_quorum.replay import curves

COLUMNS = 4
BELOW_ONE_VOTE = 6
LINES = ("Majority", "Dawid-Skene", "ActiveLab", "DAL 2", "DAL 3", "TDAL 1", "TDAL 1.5", "SSAL")
CaseName = StrEnum("CaseName", list(SPECS))


class Part(StrEnum):
    PEERS = "peers"
    QUORUM = "quorum"
    REPORT = "report"


def main(
    data_root: Path,
    out: Path = Path("results"),
    case: Annotated[list[CaseName] | None, typer.Option(help="Repeat it for several.", show_default="all")] = None,
    only: Annotated[Part | None, typer.Option(help="Run nothing else. What is kept is still reported.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="At most so many, for a quick look.")] = None,
    jobs: int = 1,
):
    out.mkdir(parents=True, exist_ok=True)
    all_runs, published = [Runs(data_root, out, str(name), seeds) for name in case or SPECS], []
    run_peers, run_quorum = only in (None, Part.PEERS), only in (None, Part.QUORUM)
    for runs in all_runs:
        began = time.monotonic()
        for method in runs.peers() * run_peers + [runs.quorum()] * run_quorum:
            runs.complete(method, jobs)
        if runs.published():
            published += [held_out_speakers(runs, run_peers, run_quorum, jobs), targets.against_published_labels(runs)]
        typer.echo(f"{runs.name}: {time.monotonic() - began:.0f} s", err=True)
    panels = [(runs, measure) for runs in all_runs for measure in runs.case.spec.measures]
    verdicts = [targets.savings(all_runs), *published, targets.never_worse(all_runs), targets.defaults(all_runs)]
    report(out / "votes.md", verdicts + [targets.every_method(*panel) for panel in panels])
    draw(panels, out / "votes.png")


def draw(panels, path):
    # One panel more holds the legend.
    figure, axes = curves.panels(min(COLUMNS, len(panels) + 1), len(panels) // COLUMNS + 1)
    legend = {}
    for panel, (runs, measure) in zip(axes, panels, strict=False):
        draw_case(panel, runs, measure)
        legend |= {line.get_label(): line for line in panel.lines}
    for panel in axes[len(panels) :]:
        panel.set_axis_off()
    axes[len(panels)].legend(legend.values(), legend, loc="center")
    curves.save(figure, path)


def draw_case(axes, runs, measure):
    def line(method, budgets, **style):
        found = [
            (runs.votes_a_task(method, budget), 100 * scores.mean())
            for budget in budgets
            if len(scores := runs.scores(method, budget, measure))
        ]
        if found:
            axes.plot(*zip(*found, strict=True), **style)

    for peer in runs.peers():
        if peer.name in LINES:
            line(peer, peer.budgets, label=peer.name, color=f"C{LINES.index(peer.name)}", marker=".", linewidth=1)
    line(runs.quorum(), runs.case.budgets, label=QUORUM, color="black", marker="o", linewidth=2)
    line(runs.quorum(), [None], label=f"{QUORUM}, defaults", color="black", marker="*", markersize=14, ls="")
    if len(one_vote := runs.scores(runs.fixed("Majority", 1), None, measure)):
        # A peer that has not yet reached every task is far below one vote on each, and would flatten the rest.
        axes.set_ylim(100 * one_vote.mean() - BELOW_ONE_VOTE, axes.dataLim.ymax + 1)
    axes.set(title=runs.name, xlabel="Votes a task", ylabel=f"{measure[0].upper()}{measure[1:]} (%)")
    axes.grid(alpha=0.3)


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
