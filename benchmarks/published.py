"""TDAL by its paper's protocol, as in hantke.py, and Quorum with a quarter of the votes that TDAL's best model took."""

from dataclasses import replace

import hantke
import numpy as np
from harness import kept, points, run_all, source_hash, table, verdict
from methods import PAPERS, PUBLISHED
from protocol import best_complexity

from label_studio_quorum.cli.replay import features_for
from label_studio_quorum.replay.trial import held_out_tasks, run_trial
from label_studio_quorum.settings import Settings

UPSAMPLINGS = ("none", "random")


def held_out_speakers(runs, run_peers, run_quorum, jobs):
    """The table, after making those runs that are asked for."""
    rows = []
    for name in PUBLISHED:
        variants = [
            _each_seed(runs, f"{name} {upsampling}", run_peers, jobs, _tdal, name, upsampling)
            for upsampling in UPSAMPLINGS
        ]
        if not all(variants):
            continue
        goal, votes = max((np.array(each).T for each in variants), key=lambda each: each[0].mean())
        budget = int(votes.mean() / 4)
        own = np.array(_each_seed(runs, f"Quorum-{source_hash()} {budget}", run_quorum, jobs, _quorum, budget))
        cells = [f"{own.mean():.3f}", points(own - goal), verdict(own - goal)] if len(own) else [""] * 3
        rows.append([name, f"{votes.mean():,.0f}", f"{goal.mean():.3f}", budget, *cells])
    header = ["As published", "Votes", "Best UAR", "Quorum's votes", "Quorum's UAR", "Gap, points", "Verdict"]
    return table(f"{runs.name}: the model on held-out speakers, with a quarter of TDAL's votes", header, rows)


def _each_seed(runs, name, make, jobs, function, *arguments):
    paths = [runs.folder / "held-out" / f"{name} {seed}.z" for seed in runs.seeds]
    if not make and not all(path.exists() for path in paths):
        return []
    return run_all(name, kept, [(path, function, runs, seed, *arguments) for seed, path in enumerate(paths)], jobs)


def _tdal(runs, seed, name, upsampling):
    """Its best UAR, picked by the test set, and its votes by then."""
    case = runs.case
    features = features_for(case.folder, Settings(features="is09"))
    careful = case.voters(0)
    answers = np.array([careful.answer(0, task) for task in range(case.tasks)])
    tuning = (features, answers, case.truth, np.array(case.folder.groups), ~_held_out(case), upsampling)
    settings = Settings(
        **PAPERS[name],
        upsampling=upsampling,
        start_size=hantke.ROUND,
        round_size=hantke.ROUND,
        max_votes=len(hantke.TEAM),
        svm_complexity=kept(runs.folder / "held-out" / f"complexity {upsampling}.z", best_complexity, *tuning),
    )
    (percent,), (votes,) = hantke.peaks([_trial(replace(case, features=features), settings, seed)])
    return percent / 100, votes


def _quorum(runs, seed, budget):
    """The UAR of its last model."""
    return _trial(runs.case, Settings(budget=budget), seed).model.score[-1]


def _trial(case, settings, seed):
    return run_trial(case.labels, case.features, case.voters(seed), settings, seed, case.folder.truth, _held_out(case))


def _held_out(case):
    return held_out_tasks(case.folder.groups, 0.5, seed=0)
