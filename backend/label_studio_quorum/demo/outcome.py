"""What a run achieved, beside a fixed five votes a task from the same simulated team."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.demo.project import Project, is_check
from label_studio_quorum.replay.crowd import Crowd

FIXED_VOTES = 5


@dataclass(frozen=True)
class Majority:
    votes_a_task: int
    accuracy: float


def final_accuracy(project: Project) -> float:
    """The share of tasks whose one final label, as Label Studio holds it, is right. No label counts as wrong."""
    final, clips = project.final_labels(), project.clips
    tasks = [task for task in project.tasks() if not is_check(task)]
    return float(np.mean([final[task["id"]] == [clips.labels[clips.truth[project.clip_of(task)]]] for task in tasks]))


def majority(crowd: Crowd, seed: int) -> Majority:
    """Five annotators, or all if they are fewer, answer each task. A tie counts as its chance of a right pick."""
    rng = np.random.default_rng(seed)
    votes_a_task = min(FIXED_VOTES, len(crowd.kinds))
    work_done = [0] * len(crowd.kinds)
    right = 0.0
    for task in rng.permutation(len(crowd.truth)).tolist():
        tally = np.zeros(crowd.labels)
        for annotator in rng.choice(len(crowd.kinds), votes_a_task, replace=False).tolist():
            tally[crowd.answer(annotator, task, work_done=work_done[annotator])] += 1
            work_done[annotator] += 1
        leaders = tally == tally.max()
        right += leaders[crowd.truth[task]] / leaders.sum()
    return Majority(votes_a_task, float(right / len(crowd.truth)))
