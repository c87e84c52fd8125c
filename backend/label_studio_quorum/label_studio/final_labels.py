"""Final labels: the annotations of Quorum's own account, and how they are told from people's."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from label_studio_quorum.label_studio.client import LabelStudio
from label_studio_quorum.label_studio.label_config import Question
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.tasks import Annotation, parse_annotation, selection

# About twice what deleting a version takes in a quiet project. Meanwhile no task reopens and the order runs out.
DISCARD_SECONDS = 1.0
DISCARD_SECONDS_A_LABEL = 0.015


@dataclass(frozen=True)
class Verdict:
    label: str
    source: str
    confidence: float
    votes: int


def result_of(verdict: Verdict, question: Question) -> list[dict[str, Any]]:
    """A result that says how the label came about. `score` and `meta` reach the JSON export."""
    mark = {"label": verdict.label, "source": verdict.source, "votes": verdict.votes}
    return [{**question.item(verdict.label), "score": round(verdict.confidence, 4), "meta": {"quorum": mark}}]


def source_marked(annotation: Annotation, question: Question) -> str | None:
    """The source that Quorum wrote into this annotation, if the answer is still the one that it wrote."""
    match question.answer(annotation.result):
        case {"meta": {"quorum": {"label": label, "source": str(source)}}}:
            return source if question.label_in(annotation.result) == label else None
    return None


def is_untouched(annotation: Annotation, question: Question) -> bool:
    """For an annotation by Quorum's account: has no person edited it? Bulk writes leave the editor empty."""
    return annotation.editor in (None, annotation.author) and source_marked(annotation, question) is not None


class FinalLabels:
    """Writes under `account`, the client that holds the token of Quorum's own account."""

    def __init__(self, project: Project, account: LabelStudio, question: Question) -> None:
        self._project = project
        self._account = account
        self._question = question

    def add(self, task: int, verdict: Verdict) -> None:
        # Label Studio runs a request again if its SQLite was locked. The id keeps that from making a second label.
        body = {"result": result_of(verdict, self._question), "ground_truth": False, "unique_id": str(uuid.uuid4())}
        self._account.post(f"/api/tasks/{task}/annotations/", body)

    def add_many(self, verdicts: Mapping[int, Verdict], version: str) -> None:
        """The bulk route: import predictions under a version that is used once, and turn them into annotations."""
        tasks = selection(verdicts)
        self._project.import_predictions(
            [
                {"task": task, "model_version": version, "result": result_of(verdict, self._question), "score": 1.0}
                for task, verdict in verdicts.items()
            ]
        )
        # An import that Label Studio ran twice would give each task two labels. The next sync tries again.
        if self._project.models().versions.get(version) == len(verdicts):
            self._act("predictions_to_annotations", {**tasks, "model_version": version})
        self._project.discard_version(version, DISCARD_SECONDS + DISCARD_SECONDS_A_LABEL * len(verdicts))

    def change(self, annotation: int, verdict: Verdict) -> None:
        # In place, so that a target storage overwrites its copy.
        if self._still_untouched(annotation):
            self._account.patch(f"/api/annotations/{annotation}/", {"result": result_of(verdict, self._question)})

    def remove(self, annotation: int) -> None:
        if self._still_untouched(annotation):
            self._account.delete(f"/api/annotations/{annotation}/")

    def remove_many(self, tasks: Collection[int], author: int) -> None:
        if not author or (tasks and not self._project.deletes_by_author()):
            raise ValueError("without an author, Label Studio would delete everyone's annotations")
        self._act("delete_tasks_annotations", {**selection(tasks), "annotator": author})

    def credit(self, annotation: int, editor: int) -> None:
        """Put an edited final label in the name of the person whose answer it now holds."""
        self._account.patch(f"/api/annotations/{annotation}/", {"completed_by": editor})

    def _still_untouched(self, annotation: int) -> bool:
        # Read once more just before the write, since anyone can edit a final label from the Data Manager.
        return is_untouched(parse_annotation(self._account.get(f"/api/annotations/{annotation}/")), self._question)

    def _act(self, action: str, body: dict[str, Any]) -> None:
        self._account.post("/api/dm/actions", body, id=action, project=self._project.id)
