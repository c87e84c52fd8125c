"""What a run achieved, beside a fixed five votes a task from the same simulated team."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from label_studio_quorum.demo.project import Project, is_check
from label_studio_quorum.demo.team import Team
from label_studio_quorum.replay.crowd import Crowd

FIXED_VOTES = 5


@dataclass(frozen=True)
class Majority:
    votes_a_task: int
    accuracy: float


def describe(team: Team, status: Mapping[str, Any], seed: int) -> str:
    """The demo's closing report. `status` is that of `quorum status --json`."""
    tasks, fixed = len(team.project.clips.files), majority(team.crowd, seed)
    # Quorum's count has the votes of anyone who joined in, and the team's has any that Quorum did not take.
    votes, fixed_votes = max(status["votes"], len(team.answers)), fixed.votes_a_task * tasks
    lines = [
        "",
        f"{'':<18}{'Votes':>7}{'A task':>8}{'Accuracy':>10}",
        f"{'Quorum':<18}{votes:>7}{votes / tasks:>8.2f}{final_accuracy(team.project):>10.1%}",
        f"{f'Majority of {fixed.votes_a_task}':<18}{fixed_votes:>7}{fixed.votes_a_task:>8.2f}{fixed.accuracy:>10.1%}",
        "",
        f"Quorum spent {votes / fixed_votes:.0%} of the majority's votes, checks and audits included.",
        f"Votes by purpose: {_counts(status['votes_by_purpose'])}",
        f"Tasks by source: {_counts(status['sources'])}",
        "",
        f"{'Simulated annotator':<21}{'Votes':>5}{'Right':>7}{'Trust':>7}",
        *_annotators(team, {row["email"]: f"{row['trust']:.0f}" for row in status["annotators"]}),
        *(f"Fault: {fault}" for fault in status["faults"]),
    ]
    return "\n".join(lines)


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


def _annotators(team: Team, trust: Mapping[str, str]) -> list[str]:
    clips = team.project.clips
    votes = Counter(answer.annotator for answer in team.answers)
    right = Counter(
        answer.annotator for answer in team.answers if answer.label == clips.labels[clips.truth[answer.clip]]
    )
    return [
        f"{name:<21}{votes[number]:>5}{right[number] / votes[number]:>7.0%}{trust.get(account.email, '-'):>7}"
        for number, (name, account) in enumerate(zip(team.crowd.names, team.accounts, strict=True))
        if votes[number]
    ]


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count) or "none"
