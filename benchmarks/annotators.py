"""The harm that bad simulated annotators do, and who is flagged: python benchmarks/annotators.py --out DIR"""

from itertools import product
from pathlib import Path

import numpy as np
import typer
from harness import kept, met, points, report, run_all, source_hash, table, verdict
from synthetic import clusters, label_names
from threadpoolctl import threadpool_limits

from label_studio_quorum.core.methods import trust_report
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings

TEAM, BAD, TASKS = 12, 5, 800
LABELS = (4, 10)
DISTANCE = 2.8
"""A model that helps, but is too weak to label tasks by itself."""
KINDS = ("random", "constant", "tiring")
ALLOWED_FALL, WITHIN, CAUGHT_SHARE, WRONGLY_FLAGGED_SHARE = 0.02, 30, 0.95, 1 / 50
FIELDS = ("bad", "flagged", "caught", "checkable", "score")


def main(out: Path = Path("results"), seeds: int = 10, jobs: int = 1):
    folder = out / "cache" / f"annotators-{source_hash(__file__, Path(__file__).with_name('synthetic.py'))}"
    harm, hard, everyone, specialists = [], [], [], []
    for labels, with_features in product(LABELS, (False, True)):
        setting = [labels, "yes" if with_features else "no"]
        calls = [
            (folder / f"{labels} {with_features} {seed}.z", teams, labels, with_features, seed) for seed in range(seeds)
        ]
        results = run_all(f"{labels} labels", kept, calls, jobs)
        accuracy, votes, people = (
            {team: np.array([each[team][part] for each in results]) for team in results[0]} for part in range(3)
        )
        for kind in KINDS:
            fall = accuracy[kind] - accuracy["careful"]
            cost = f"{votes['careful'].mean() / TASKS:.2f} to {votes[kind].mean() / TASKS:.2f}"
            cells = [f"{accuracy[kind].mean():.3f}", points(fall), verdict(fall, ALLOWED_FALL)]
            harm.append([*setting, kind, cost, *flagging(people[kind].ravel()), *cells])
        usual, handed = people["careful"][:, 0], people["hard"][:, 0]
        change = (handed["score"] - usual["score"]) / 100
        hard.append([*setting, f"{handed['flagged'].sum()} of {seeds}", points(change), verdict(change)])
        everyone += [each.ravel() for each in people.values()]
        specialists.append(handed)

    everyone, specialists = np.concatenate(everyone), np.concatenate(specialists)
    in_time, judged = caught_in_time(everyone)
    flags = [[f"Bad, within {WITHIN} votes", f"{in_time} of {judged}", "95%", met(in_time >= CAUGHT_SHARE * judged)]]
    for name, its in {"Careful, ever": everyone[~everyone["bad"]], "Given only hard tasks, ever": specialists}.items():
        flagged = its["flagged"]
        flags.append([name, f"{flagged.sum()} of {len(its)}", "under 2%", met(flagged.mean() < WRONGLY_FLAGGED_SHARE)])
    header = ["Labels", "Features", "Five are", "Votes a task", "Flagged in time", "Median votes", "Accuracy"]
    report(
        out / "annotators.md",
        [
            table("Accuracy falls by at most 2 points", [*header, "Change, points", "Verdict"], harm),
            table("Who is flagged", ["", "Flagged", "Target", "Verdict"], flags),
            table(
                "A careful annotator who is handed only hard tasks",
                ["Labels", "Features", "Flagged", "Change in trust score", "Verdict"],
                hard,
            ),
        ],
    )


def caught_in_time(people):
    """Of the bad ones. One who was never flagged but gave too few checkable votes is neither in time nor late."""
    judged = people[people["bad"] & (people["caught"] | (people["checkable"] >= WITHIN))]
    return np.count_nonzero(judged["caught"] & (judged["checkable"] <= WITHIN)), len(judged)


def flagging(people):
    caught = people["checkable"][people["caught"]]
    return ["{} of {}".format(*caught_in_time(people)), f"{np.median(caught):.0f}" if len(caught) else ""]


def teams(labels, with_features, seed):
    """The same tasks and the same twelve people, five of whom are then bad in each way."""
    rng = np.random.default_rng([seed, 81])
    truth = rng.integers(labels, size=TASKS)
    features = clusters(truth, DISTANCE, rng) if with_features else None
    careful = ("careful",) * TEAM
    results = {
        "careful": run(Crowd(careful, truth, labels, seed), features, seed),
        "hard": run(Crowd(careful, truth, labels, seed, only_hard=[0]), features, seed),
    }
    halfway = results["careful"][1] // (2 * TEAM)
    for kind in KINDS:
        crowd = Crowd(careful[BAD:] + (kind,) * BAD, truth, labels, seed, stamina=halfway)
        results[kind] = run(crowd, features, seed, good_answers=halfway if kind == "tiring" else 0)
    return results


def run(crowd, features, seed, good_answers=0):
    """The accuracy, the votes, and `FIELDS` for each annotator. `checkable` counts bad votes until they are caught."""
    people = np.zeros(TEAM, list(zip(FIELDS, (bool, bool, bool, int, float), strict=True)))
    people["bad"] = np.array(crowd.kinds) != "careful"

    def watch(now):
        votes, trust = now.votes, trust_report(now.snapshot, now.model, Settings())
        flagged = np.array([not each.carries_weight for each in trust])
        # A model has an opinion on every task. Without one it takes a check, or someone else's vote.
        shared = np.bincount(votes.task[on_task(votes)], minlength=TASKS)[votes.task] > 1
        checkable = shared | ~on_task(votes) | (features is not None)
        for annotator in np.flatnonzero(people["bad"] & ~people["caught"]):
            bad_votes = checkable[votes.annotator == annotator][good_answers:]
            people["checkable"][annotator] = bad_votes.sum()
            people["caught"][annotator] = flagged[annotator] and len(bad_votes)
        people["flagged"] |= flagged
        people["score"] = [each.score for each in trust]

    done = replay(label_names(crowd.labels), TASKS, features, crowd, Settings(), seed, watch=watch)
    return np.mean(done.plan.label == crowd.truth), len(done.votes), people


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
