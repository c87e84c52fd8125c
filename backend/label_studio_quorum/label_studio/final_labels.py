"""Final labels: the annotations of Quorum's own account, and how they are told from people's."""

import json
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from label_studio_quorum.label_studio.client import LabelStudio
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.questions import BLANK, Data
from label_studio_quorum.label_studio.tasks import Annotation, parse_annotation, selection


@dataclass(frozen=True)
class Verdict:
    label: str
    source: str
    confidence: float
    votes: int


Verdicts = Mapping[str, Verdict]
"""A task's, by question."""


def result_of(verdicts: Verdicts, form: Form) -> list[dict[str, Any]]:
    """A result that says how each label came about. `score` and `meta` reach the JSON export."""
    result, items = [], form.items({name: verdict.label for name, verdict in verdicts.items()})
    for name, item in items.items():
        verdict = verdicts[name]
        mark = {"label": verdict.label, "source": verdict.source, "votes": verdict.votes}
        # The count shows when someone has taken an answer out.
        mark |= {"answers": len(items)} if len(items) > 1 else {}
        result.append({**item, "score": round(verdict.confidence, 4), "meta": {"quorum": mark}})
    return result


def mark_on(item: object) -> Data | None:
    """Quorum's mark on an item of a result, if the answer is still the one that it wrote, whatever the form is now."""
    match item:
        case {"value": dict(value), "meta": {"quorum": {"label": str(label), "source": str()} as mark}}:
            spellings = [label, [] if label == BLANK else [label]]
            with suppress(ValueError):
                spellings.append(json.loads(label))
            return dict(mark) if any(stored in spellings for stored in value.values()) else None
    return None


def untouched_answers(annotation: Annotation, form: Form) -> dict[str, list[str | None]]:
    """For an annotation by Quorum's account: the source and label by question, or nothing if a person has edited it."""
    # Bulk writes leave the editor empty.
    if annotation.editor not in (None, annotation.author) or not isinstance(annotation.result, list):
        return {}
    questions, answers = {question.name: question for question in form.questions}, {}
    for item in annotation.result:
        mark = mark_on(item)
        if mark is None or (annotation.editor and mark.get("answers", 1) != len(annotation.result)):
            return {}
        name = str(item.get("from_name"))
        answers[name] = [mark["source"], questions[name].label_in([item]) if name in questions else None]
    return answers


class FinalLabels:
    """Writes under `account`, the client that holds the token of Quorum's own account."""

    def __init__(self, project: Project, account: LabelStudio, form: Form) -> None:
        self._project = project
        self._account = account
        self.form = form

    def add(self, task: int, verdicts: Verdicts) -> None:
        # Label Studio runs a request again if its SQLite was locked. The id keeps that from making a second label.
        body = {"result": result_of(verdicts, self.form), "ground_truth": False, "unique_id": str(uuid.uuid4())}
        self._account.post(f"/api/tasks/{task}/annotations/", body)

    def add_many(self, by_version: Mapping[str, Mapping[int, Verdicts]]) -> dict[int, list[dict[str, Any]]]:
        """The bulk route: import predictions under versions that are used once, and turn them into annotations.

        Each import recounts the whole project, so there is one. The caller deletes the versions. Returns the results
        that were added, by task id.
        """
        selections = {version: selection(verdicts) for version, verdicts in by_version.items()}
        rows: list[dict[str, Any]] = [
            {"task": task, "model_version": version, "result": result_of(given, self.form), "score": 1.0}
            for version, verdicts in by_version.items()
            for task, given in verdicts.items()
        ]
        self._project.import_predictions(rows)
        imported = self._project.models().versions
        # An import that Label Studio ran twice would give each task two labels. The next sync tries again.
        whole = [version for version, verdicts in by_version.items() if imported.get(version) == len(verdicts)]
        for version in whole:
            self._act("predictions_to_annotations", {**selections[version], "model_version": version})
        return {row["task"]: row["result"] for row in rows if row["model_version"] in whole}

    def change(self, annotation: int, verdicts: Verdicts) -> None:
        # In place, so that a target storage overwrites its copy.
        if self._still_untouched(annotation):
            self._account.patch(f"/api/annotations/{annotation}/", {"result": result_of(verdicts, self.form)})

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
        return bool(
            untouched_answers(parse_annotation(self._account.get(f"/api/annotations/{annotation}/")), self.form)
        )

    def _act(self, action: str, body: dict[str, Any]) -> None:
        self._account.post("/api/dm/actions", body, id=action, project=self._project.id)
