"""The core's speed beside crowd-kit and cleanlab, and how it grows. Votes are simulated.

python benchmarks/core_speed.py [consensus] [retraining] [growth] [deciding]
"""

import argparse
import io
import os
import resource
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from label_studio_quorum import consensus
from label_studio_quorum.core.blocks import Memo
from label_studio_quorum.core.methods import decide, learn, trust_report
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Snapshot, Tasks, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import some_of
from label_studio_quorum.settings import Settings

SHAPES = [*product((2, 10), (20, 5000), (False, True)), (50, 20, False), (50, 5000, True)]
"""Labels, annotators, and whether ids are text."""
DIMENSIONS = 384
SETTINGS = Settings()


def simulated(tasks, voted, votes, labels, annotators):
    """The truth, and rows of task, annotator and label, oldest first.

    Errors are independent and nobody's skill changes, just as Dawid-Skene assumes. About one in seven only clicks.
    """
    rng, each = np.random.default_rng(0), -(-votes // voted)
    shares = 1 / np.sqrt(np.arange(1, labels + 1))
    truth = rng.choice(labels, tasks, p=shares / shares.sum())
    task = np.tile(rng.permutation(tasks)[:voted], each)[:votes]
    steps = rng.integers(1, annotators // each + 1, size=(each, voted)).cumsum(axis=0)
    annotator = ((rng.integers(annotators, size=voted) + steps) % annotators).ravel()[:votes]
    skill = np.where(rng.random(annotators) < 0.15, 0, rng.beta(4, 2, annotators))
    favourite = rng.integers(labels, size=annotators)
    guess = np.where(rng.random(votes) < 0.3, favourite[annotator], rng.integers(labels, size=votes))
    label = np.where(rng.random(votes) < skill[annotator], truth[task], guess)
    return truth, rng.permutation(np.column_stack([task, annotator, label]))


def project(tasks, voted, votes, labels=10, annotators=20, features=True, numeric=False):
    truth, rows = simulated(tasks, voted, votes, labels, annotators)
    rng, no, never = np.random.default_rng(1), np.zeros(tasks, dtype=bool), np.zeros(votes, dtype=bool)
    values = rng.standard_normal((tasks, DIMENSIONS if features else 0), dtype=np.float32)
    values += 0.15 * rng.standard_normal((labels, values.shape[1]), dtype=np.float32)[truth]
    return truth, Snapshot(
        labels=tuple(map(str, range(labels))),
        tasks=Tasks(no, no, no, np.zeros(tasks, dtype=np.int64), np.full(tasks, NO_LABEL)),
        votes=Votes(*rows.T.copy(), np.arange(float(votes)), np.zeros(votes, dtype=np.int64), never, never),
        last_active=np.full(annotators, float(votes)),
        declined=np.empty((0, 2), dtype=np.int64),
        features=Features(values, ~no) if features else None,
        can_check=True,
        numeric=numeric,
    )


def timed(function, *arguments, **options):
    """Seconds of CPU time, user and system, and the result."""
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def alone(function, *arguments):
    """What `function` returns in a process of its own, on one thread, followed by that process's peak in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        return *function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def table(header, rows):
    print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def aggregate(peer, labels, annotators, text):
    truth, rows = simulated(200_000, 200_000, 1_000_000, labels, annotators)
    frame = pd.DataFrame(rows, columns=["task", "worker", "label"])
    if text:
        names = np.array([f"id-{number:06}" for number in range(len(truth))], dtype=object)
        frame, truth = pd.DataFrame({column: names[frame[column]] for column in frame}), names[truth]
    if peer:
        from crowdkit.aggregation import DawidSkene

        seconds, found = timed(DawidSkene().fit_predict, frame)
        return seconds, found.sort_index().to_numpy() == truth
    seconds, found = timed(consensus, frame, columns=list(frame), numeric=False)
    return seconds, np.array(found.tasks["label"], dtype=truth.dtype) == truth


def against_dawid_skene():
    def row(labels, annotators, text):
        (ours, right, peak), (theirs, peer_right, peer_peak) = (
            alone(aggregate, peer, labels, annotators, text) for peer in (False, True)
        )
        gaps = 100 * (right.astype(float) - peer_right)
        return (
            *(f"{labels}", f"{annotators:,}", "text" if text else "integer"),
            *(f"{ours:.2f} s, {peak:,.0f} MB", f"{theirs:.1f} s, {peer_peak:,.0f} MB", f"{theirs / ours:.1f}"),
            f"{right.mean():.2%}",
            f"{gaps.mean():+.2f} ± {gaps.std() / np.sqrt(len(gaps)):.2f}",
        )

    rows = (row(*shape) for shape in SHAPES)
    table("Labels | Annotators | Ids | Quorum | Dawid-Skene | Times faster | Accuracy | Points ahead", rows)


def retrain(snapshot, previous=None):
    model = learn(snapshot, SETTINGS, previous)
    return model, decide(snapshot, model, State(), SETTINGS, len(snapshot.votes))[0]


def our_round(labels):
    truth, snapshot = project(100_000, 20_000, 40_000, labels)
    first, (model, _) = timed(retrain, replace(snapshot, votes=some_of(snapshot.votes, slice(38_000))))
    seconds, (_, plan) = timed(retrain, snapshot, model)
    return first, seconds, np.mean(plan.label == truth)


def activelab_round(labels):
    """A round of activelab.py, on the features as they are: it is spared the kernel, and is not charged for a start."""
    from activelab import classify, consensus_of, vote_table
    from cleanlab import multiannotator

    truth, snapshot = project(100_000, 20_000, 40_000, labels)
    votes, rows = snapshot.votes, snapshot.features.values.astype(np.float64)
    bought = np.column_stack([votes.task, votes.annotator, votes.label])
    voted, answers = vote_table(bought)
    before = classify(rows, voted, multiannotator.get_majority_vote_label(answers), labels)

    def one_round():
        voted, answers = vote_table(bought)
        taught = consensus_of(answers, before[voted])
        shares, rest = classify(rows, voted, taught, labels), np.setdiff1d(np.arange(len(rows)), voted)
        with redirect_stdout(io.StringIO()):
            np.argsort(np.concatenate(multiannotator.get_active_learning_scores(answers, shares[voted], shares[rest])))
        label = shares.argmax(axis=1)
        label[voted] = taught
        return label

    seconds, label = timed(one_round)
    return seconds, np.mean(label == truth)


def against_activelab():
    def row(labels):
        (first, ours, right, peak), (theirs, peer_right, _) = alone(our_round, labels), alone(activelab_round, labels)
        times = f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}", f"{first:.1f} s"
        return str(labels), *times, f"{peak:,.0f} MB", f"{right:.1%}, {peer_right:.1%}"

    header = "Labels | Quorum | ActiveLab | Times faster | Quorum's first round | Its peak | Accuracy of each"
    table(header, map(row, (2, 10, 50)))


def whole_job(*shape):
    """The least of three times, and the MB that the job allocates."""
    _, snapshot = project(*shape)

    def job():
        trust_report(snapshot, retrain(snapshot)[0], SETTINGS)

    seconds = min(timed(job)[0] for _ in range(3))
    tracemalloc.start()
    job()
    return seconds, tracemalloc.get_traced_memory()[1] / 2**20


def growth():
    def row(name, small, large):
        (seconds, memory, _), (more_seconds, more_memory, _) = alone(whole_job, *small), alone(whole_job, *large)
        times = f"{seconds:.2f} to {more_seconds:.2f} s", f"{more_seconds / seconds:.1f}"
        return name, *times, f"{memory:,.0f} to {more_memory:,.0f} MB", f"{more_memory / memory:.1f}"

    def plain(votes, labels=10, annotators=20):
        return votes // 5, votes // 5, votes, labels, annotators, False

    cases = {
        "10,000 to 100,000 tasks with features, a fifth voted": ((10_000, 2000, 4000), (100_000, 20_000, 40_000)),
        "10,000 to 100,000 votes": (plain(10_000), plain(100_000)),
        "100,000 to 1,000,000 votes": (plain(100_000), plain(1_000_000)),
        "The same, and 500 to 5,000 annotators": (plain(100_000, 10, 500), plain(1_000_000, 10, 5000)),
        "2,000 to 20,000 votes on 1,000 labels": (plain(2000, 1000), plain(20_000, 1000)),
    }
    table("Growth | Time | Factor | Memory | Factor", (row(name, *sizes) for name, sizes in cases.items()))


def after_each_vote(tasks, labels, numeric):
    """Median milliseconds for `decide` when one vote is new, with and without a memo."""
    _, whole = project(tasks, tasks // 2, tasks, labels, numeric=numeric)
    model = learn(replace(whole, votes=some_of(whole.votes, slice(tasks - 200))), SETTINGS)
    snapshot, state, memo, times = whole, State(), Memo(), []
    for votes in range(tasks - 15, tasks):
        snapshot = replace(snapshot, votes=some_of(whole.votes, slice(votes)))
        fresh, _ = timed(decide, snapshot, model, state, SETTINGS, tasks)
        seconds, (plan, state) = timed(decide, snapshot, model, state, SETTINGS, tasks, memo)
        snapshot = replace(snapshot, tasks=replace(snapshot.tasks, source=plan.source, label=plan.label))
        times.append((seconds, fresh))
    return 1000 * np.median(times, axis=0)


def deciding():
    def row(name, labels, numeric):
        (small, *_), (large, fresh, _) = (alone(after_each_vote, tasks, labels, numeric) for tasks in (10_000, 100_000))
        return name, *(f"{milliseconds:.0f} ms" for milliseconds in (small, large, fresh))

    cases = [(f"{labels} labels", labels, False) for labels in (2, 10, 50)]
    cases += [(f"A scale of {points} points", points, True) for points in (5, 101)]
    table("Question | 10,000 tasks and votes | 100,000 | 100,000 with no memo", (row(*case) for case in cases))


if __name__ == "__main__":
    studies = {
        "consensus": against_dawid_skene,
        "retraining": against_activelab,
        "growth": growth,
        "deciding": deciding,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"of {', '.join(studies)}; all by default")
    for study in parser.parse_args().studies or studies:
        studies[study]()
    print(f"\nLoad average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")
