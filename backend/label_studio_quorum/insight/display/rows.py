"""Tasks as the rows of a list."""

from dataclasses import dataclass

from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.tasks import Status, Suspicion, TaskTable


@dataclass(frozen=True)
class TaskLine:
    task: int | str
    """Its id in Label Studio, or its name in a replay."""
    status: str
    label: str | None
    confidence: float | None
    votes: int
    model_label: str | None
    model_chance: float | None
    suspicion: str | None
    """Why the label may be wrong, as a sentence."""


def task_line(findings: Findings, table: TaskTable, number: int, task: int | str) -> TaskLine:
    label, guess, instead = (
        None if column[number] == NO_LABEL else findings.labels[column[number]]
        for column in (table.label, table.model_label, table.instead)
    )
    suspicion = {
        Suspicion.OUTWEIGHED: f"Weighed by trust, the evidence points to “{instead}”.",
        Suspicion.MODEL: f"The model is sure that it is “{instead}”.",
        Suspicion.FLAGGED: "Only flagged annotators chose this label.",
        Suspicion.TIED: f"The votes are tied. The best guess is “{instead}”.",
    }.get(table.suspicion[number])
    return TaskLine(
        task=task,
        status=Status(table.status[number]).name.lower(),
        label=label,
        confidence=None if label is None else float(table.confidence[number]),
        votes=int(table.votes[number]),
        model_label=guess,
        model_chance=None if guess is None else float(table.model_chance[number]),
        suspicion=suspicion,
    )
