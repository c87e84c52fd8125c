"""Whether machine labels keep the audit's promise, on synthetic tasks: python benchmarks/audit.py --out DIR"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from harness import kept, met, report, run_all, source_hash, table
from synthetic import DIMENSIONS, clusters, label_names
from threadpoolctl import threadpool_limits

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings

ALLOWED_SHARE_OF_RUNS = 15 / 200
USEFUL_SHARE = 0.7
WAVE_SHARE, WAVE_AFTER_VOTES = 0.4, 500
FIELDS = ("tasks", "votes", "machine", "wrong", "last", "last_machine", "last_wrong")


@dataclass(frozen=True)
class Scenario:
    distance: tuple[float, float] = (6, 6)
    """Drawn for each run, so that some models end up close to the limit, where an audit is most likely to err."""
    labels: int = 5
    tasks: int = 2000
    team: tuple[str, ...] = ("careful",) * 8
    accuracy: tuple[float, float] = (0.88, 0.97)
    rare: float = 0.0
    """The last label's share, if it is rare."""
    drift: str | None = None
    """A second wave is `shifted` towards the next label's centre, or has a `new` label close to an old one."""


SCENARIOS = {
    "easy": Scenario(),
    "overlapping": Scenario(distance=(2.8, 4)),
    "rare label": Scenario(distance=(4, 6), rare=0.02),
    "noisy team": Scenario(
        distance=(4, 6), team=("careful",) * 7 + ("sloppy", "biased", "random"), accuracy=(0.85, 0.97)
    ),
    "drift, shifted": Scenario(drift="shifted"),
    "drift, new label": Scenario(drift="new"),
}
USEFUL = Scenario(labels=10, tasks=5000, accuracy=(0.92, 0.92))


def main(
    out: Path = Path("results"),
    runs: Annotated[int, typer.Option(min=1, help="In all, taking the scenarios in turn.")] = 200,
    useful_runs: Annotated[int, typer.Option(min=1)] = 5,
    jobs: int = 1,
):
    folder = out / "cache" / f"audit-{source_hash(__file__, Path(__file__).with_name('synthetic.py'))}"
    names = np.resize(list(SCENARIOS), runs)
    calls = [(folder / f"{seed}.z", run, SCENARIOS[name], seed) for seed, name in enumerate(names)]
    calls += [(folder / f"useful {seed}.z", run, USEFUL, seed) for seed in range(useful_runs)]
    results = np.rec.fromrecords(run_all("Audits", kept, calls, jobs), names=FIELDS)
    study, useful, limit = results[:runs], results[runs:], Settings().auto_label_error
    groups = {name: study[names == name] for name in dict.fromkeys(names)} | {"All": study, "ten classes": useful}

    broken, share = np.sum(study.wrong > limit * study.machine), np.mean(useful.machine / useful.tasks)
    verdicts = [
        [
            "Runs over the limit",
            f"{broken} of {runs}",
            "at most 15 of 200",
            met(broken <= ALLOWED_SHARE_OF_RUNS * runs),
        ],
        [
            "Runs with machine labels",
            f"{np.sum(study.machine > 0)} of {runs}",
            "most",
            met(np.median(study.machine) > 0),
        ],
        ["Labelled by the model, ten classes", f"{share:.1%}", "at least 70%", met(share >= USEFUL_SHARE)],
    ]
    rare = [rare_row(name, its, limit) for name, its in groups.items() if name in ("rare label", "drift, new label")]
    report(
        out / "audit.md",
        [
            table("The audit's promise", ["", "Found", "Target", "Verdict"], verdicts),
            table(
                "By scenario",
                [
                    "",
                    "Runs",
                    "With machine labels",
                    "Over the limit",
                    "Machine share",
                    "Their error",
                    "Worst",
                    "Votes a task",
                ],
                [scenario_row(name, its, limit) for name, its in groups.items()],
            ),
            table(
                "The rare or new label, over all runs",
                ["", "Its tasks", "Machine-labelled", "Recall among those", "Runs that swallowed it", "Verdict"],
                rare,
            ),
        ],
    )


def run(scenario, seed):
    """The counts named in `FIELDS`, at the end. The last three are of the tasks that truly have the last label."""
    truth, features, arrival = tasks_for(scenario, np.random.default_rng([seed, 80]))
    crowd = Crowd(scenario.team, truth, scenario.labels, seed, accuracy=scenario.accuracy)
    done = replay(label_names(scenario.labels), len(truth), features, crowd, Settings(), seed, arrival=arrival)
    machine, last = done.plan.source == Source.MACHINE, truth == scenario.labels - 1
    wrong = machine & (done.plan.label != truth)
    return len(truth), len(done.votes), *map(np.count_nonzero, (machine, wrong, last, last & machine, last & wrong))


def tasks_for(scenario, rng):
    count, last, distance = scenario.tasks, scenario.labels - 1, rng.uniform(*scenario.distance)
    late = np.arange(count) >= (1 - WAVE_SHARE * bool(scenario.drift)) * count
    truth, centres, shift = rng.integers(last + 1, size=count), distance * np.eye(DIMENSIONS), 0.0
    if scenario.rare:
        truth = np.where(rng.random(count) < scenario.rare, last, rng.integers(last, size=count))
    elif scenario.drift == "new":
        truth = np.where(late, truth, rng.integers(last, size=count))
        shift = np.outer(truth == last, rng.uniform(0.4, 0.8) * (centres[0] - centres[last]))
    elif scenario.drift == "shifted":
        shift = late[:, None] * rng.uniform(0.2, 0.7) * (centres[(truth + 1) % (last + 1)] - centres[truth])
    return truth, clusters(truth, distance, rng, shift), late * WAVE_AFTER_VOTES


def scenario_row(name, results, limit):
    errors = results.wrong / np.maximum(results.machine, 1)
    return [
        name,
        len(results),
        np.count_nonzero(results.machine),
        np.count_nonzero(errors > limit),
        f"{results.machine.sum() / results.tasks.sum():.0%}",
        percent(results.wrong.sum(), results.machine.sum()),
        f"{errors.max():.1%}",
        f"{results.votes.sum() / results.tasks.sum():.2f}",
    ]


def rare_row(name, results, limit):
    tasks, machine, wrong = results.last.sum(), results.last_machine.sum(), results.last_wrong.sum()
    swallowed = np.count_nonzero(results.last_wrong > limit * results.last)
    verdict = met(swallowed <= ALLOWED_SHARE_OF_RUNS * len(results))
    return [name, tasks, machine, percent(machine - wrong, machine), f"{swallowed} of {len(results)}", verdict]


def percent(part, whole):
    return f"{part / whole:.1%}" if whole else ""


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
