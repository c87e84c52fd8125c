"""The simpler peers: two ways to turn fixed votes into labels, and the papers' methods through replay."""

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from protocol import best_complexity
from purchase import votes_in_passes

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings

TUNING_TASKS = 1500
PAPERS_MAX_VOTES = 12
"""The papers set no limit."""


def majority(case, votes):
    """Of labels that tie, the one that was voted for first wins, which is a seeded draw."""
    task, _, label = votes.T
    counts = np.zeros((case.tasks, len(case.labels)))
    np.add.at(counts, (task, label), 1)
    leading = counts[task, label] == counts.max(axis=1)[task]
    voted, first = np.unique(task[leading], return_index=True)
    return _labels(case, voted, label[leading][first])


def dawid_skene(case, votes):
    found = DawidSkene().fit_predict(pd.DataFrame(votes, columns=["task", "worker", "label"]))
    return _labels(case, found.index, found.to_numpy())


def _labels(case, tasks, label):
    labels = np.full(case.tasks, NO_LABEL)
    labels[tasks] = label
    return labels


def tuned_complexity(case, features):
    """The SVM's C that best predicts one vote on each task. The peer is not charged for those votes."""
    task, _, label = votes_in_passes(case, 0, 1)[:TUNING_TASKS].T
    answers = _labels(case, task, label)
    return best_complexity(features, answers, answers, np.arange(case.tasks), answers != NO_LABEL, "none")


def paper(case, seed, budgets, features, **keys):
    """One run serves every budget: as it passes one, a copy of it is stopped there and its model is retrained."""
    waiting, found = [budget for budget in budgets if budget], []
    settings = Settings(max_votes=PAPERS_MAX_VOTES, **keys)

    def watch(run):
        # A round is never cut short, so the peer may get a few votes more than the budget.
        while waiting and len(run.votes) >= waiting[0]:
            spent = settings.model_copy(update={"budget": waiting.pop(0)})
            plan, _ = decide(run.snapshot, learn(run.snapshot, spent), run.state, spent, run.votes.time[-1])
            found.append((spent.budget, {"votes": len(run.votes), "label": plan.label}))

    run = replay(case.labels, case.tasks, features, case.voters(seed), settings, seed, watch=watch)
    return found + [(budget, {"votes": len(run.votes), "label": run.plan.label}) for budget in [*waiting, None]]
