"""Filing one task, as Label Studio shows it, in the mirror: its state, its votes and Quorum's own labels."""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN
from label_studio_quorum.label_studio.copies import Mark, mark_in
from label_studio_quorum.label_studio.final_labels import mark_on, untouched_answers
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Question, Value
from label_studio_quorum.label_studio.tasks import Annotation, RemoteTask, Stamp
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import CheckRow, TaskRow, VoteRow


@dataclass(frozen=True)
class Intake:
    mirror: Mirror
    form: Form
    accounts: Accounts

    def file(self, remote: RemoteTask) -> None:
        mirror, stamp = self.mirror, remote.stamp
        # Look people up first, so that a failed request leaves the mirror as it was.
        for annotation in remote.annotations:
            self.accounts.is_quorum(annotation.author)
            self.accounts.email(annotation.author)
            self.accounts.email(annotation.editor or 0)
        row = mirror.with_id(stamp.id)
        if row is None or row.created_at != stamp.created_at:
            mirror.forget(stamp.id)
            row = self._new_copy(remote) or mirror.add_task(stamp.id, stamp.created_at)
        _assign(row, updated_at=stamp.updated_at, overlap=stamp.overlap, is_labeled=stamp.is_labeled)
        if isinstance(row, CheckRow):
            self._file_copy(row, remote)
        else:
            self._file_task(row, remote)
        mirror.save_if_large()

    def file_rewrite(self, stamp: Stamp) -> None:
        """Take a fresh stamp as it is, if a new overlap explains all that differs. The task then needs no reading."""
        task = self.mirror.task_with_id.get(stamp.id)
        if task is None or task.overlap == stamp.overlap or self.mirror.project.stage == "watching":
            return
        closed = task.authors + bool(task.finals) >= stamp.overlap
        if (task.created_at, task.updated_at, closed) == (stamp.created_at, stamp.updated_at, stamp.is_labeled):
            _assign(task, overlap=stamp.overlap, is_labeled=closed)
            self.mirror.unchecked.add(task.number)

    def _file_task(self, task: TaskRow, remote: RemoteTask) -> None:
        finals, edits, answers = [], [], []
        for annotation in remote.annotations:
            if not self._was_final(task, annotation):
                answers.append(annotation)
            elif written := untouched_answers(annotation, self.form):
                finals.append({"id": annotation.id, "author": annotation.author, "answers": written})
            else:
                answers.append(replace(annotation, author=annotation.editor or annotation.author))
                if annotation.editor not in (None, annotation.author):
                    edits.append({"id": annotation.id, "editor": annotation.editor})
        given = [answer for answer in answers if not answer.skipped]
        authors = len({answer.author for answer in given})
        self.mirror.set_data(task, remote.data)
        past: dict[str, Any] = {}
        if self.mirror.project.stage == "watching":
            past = {"overlap_before": task.overlap, "finished_before": task.is_labeled, "reopened": False}
        elif (task.authors or task.finals) and not (authors or finals or task.reopened):
            # Someone cleared a finished task so that it is labelled again.
            past = {"finished_before": False}
        if _assign(task, **past):
            self.mirror.task_revision += 1
        _assign(
            task, authors=authors, slots=sum(not answer.ground_truth for answer in given), finals=finals, edits=edits
        )
        _assign(task, noted=any(self.form.has_note(answer.result) for answer in given))
        (self.mirror.noted.add if task.noted else self.mirror.noted.discard)(task.number)
        self._file_votes(task, None, answers)
        self.mirror.unchecked.add(task.number)

    def _was_final(self, task: TaskRow, annotation: Annotation) -> bool:
        """Whether Quorum wrote it. An account that the operator supplied may also hold a person's own answers."""
        if not self.accounts.is_quorum(annotation.author):
            return False
        known = any(row["id"] == annotation.id for row in (*task.finals, *task.edits))
        items = (question.answer(annotation.result) or {} for question in self.form.questions)
        marked = any("quorum" in (item.get("meta") or ()) for item in items)
        return known or marked or self.accounts.email(annotation.author).endswith(OWN_DOMAIN)

    def _new_copy(self, remote: RemoteTask) -> CheckRow | None:
        """A marked task is a copy only while its original is in this project: the mark also travels in exports."""
        mark = mark_in(remote.meta)
        if mark is None:
            return None
        check = self.mirror.checks.get(mark.key)
        if check is None or check.created_at:
            check = self._adopt(mark, remote)
        if check:
            check.id, check.created_at = remote.stamp.id, remote.stamp.created_at
            self.mirror.copy_with_id[check.id] = check
        return check

    def _adopt(self, mark: Mark, remote: RemoteTask) -> CheckRow | None:
        original = self.mirror.task_with_id.get(mark.task)
        if original is None or original.created_at != mark.task_created_at:
            # A task that was deleted while the store was lost is known only by its id.
            original = next((task for task in self.mirror.tasks if (task.id, task.created_at) == (mark.task, "")), None)
        if original is None:
            return None
        check = CheckRow(
            project=original.project,
            key=uuid.uuid4().hex,
            number=None,
            task=original.number,
            # The copy may be on their screen.
            annotator=next((one.number for one in self.mirror.annotators if one.id == mark.user), None),
            purpose=mark.purpose,
            time=datetime.fromisoformat(remote.stamp.created_at).timestamp(),
            over=True,
        )
        if remote.stamp.is_labeled and not remote.annotations:
            # It was withdrawn, and then kept for just that reason.
            check.held_since = datetime.fromisoformat(remote.stamp.updated_at).timestamp()
        self.mirror.add_check(check)
        return check

    def _file_copy(self, check: CheckRow, remote: RemoteTask) -> None:
        meant_for = None if check.annotator is None else self.mirror.annotators[check.annotator].id
        answers = [answer for answer in remote.annotations if not answer.skipped]
        if answers or any(skip.author == meant_for for skip in remote.annotations):
            check.over = True
        task = self.mirror.tasks[check.task]
        if not task.deleted:
            self._file_votes(task, check, answers)

    def _file_votes(self, task: TaskRow, check: CheckRow | None, answers: list[Annotation]) -> None:
        key = check.key if check else None
        filed = {(vote.annotation, vote.question): vote for vote in self.mirror.votes[task.number] if vote.check == key}
        for answer, vote in ((one, row) for one in answers for row in self._votes(task, check, one)):
            earlier = filed.pop((answer.id, vote.question), None)
            if earlier and _content(earlier) == _content(vote):
                continue
            if earlier:
                self.mirror.drop_vote(earlier)
                vote.purpose = earlier.purpose
            self.mirror.add_vote(vote)
            if answer.from_prediction:
                self.mirror.prediction_used_at = max(self.mirror.prediction_used_at, answer.time)
        # A copy's answers are deleted just before the copy is, and stay here.
        for vote in () if check else filed.values():
            self.mirror.drop_vote(vote)

    def _votes(self, task: TaskRow, check: CheckRow | None, answer: Annotation) -> list[VoteRow]:
        """One for each question, with or without a value."""
        annotator = self.mirror.annotator(answer.author, self.accounts.email(answer.author)).number
        values, purpose = self.form.values_in(answer.result), self._purpose(task, check, annotator)
        votes = []
        for question in self.form.questions:
            value = values[question.name]
            if answer.skipped or (value == [] and answer.time < self.mirror.questions[question.name].since):
                value = None
            accepted = (question.answer(answer.result) or {}).get("origin") == "prediction"
            votes.append(
                VoteRow(
                    project=task.project,
                    task=task.number,
                    question=question.name,
                    annotator=annotator,
                    kind="skip" if answer.skipped else _kind(question, value),
                    value=value,
                    time=answer.time,
                    purpose=purpose,
                    annotation=answer.id,
                    check=check.key if check else None,
                    ground_truth=answer.ground_truth,
                    # Saving a final label unchanged is accepting an answer that was already ticked.
                    prefilled=accepted or mark_on(question.answer(answer.result)) is not None,
                    lead_time=answer.lead_time,
                )
            )
        return votes

    def _purpose(self, task: TaskRow, check: CheckRow | None, annotator: int) -> str:
        if check is None:
            return "audit" if task.audited else "ordinary"
        # Skips cannot keep a newcomer away from a copy, and to them a repeat is an ordinary task.
        if any(vote.annotator == annotator and vote.value is not None for vote in self.mirror.votes[task.number]):
            return "repeat"
        return "control" if check.purpose == "control" else "ordinary"


def _kind(question: Question, value: Value | None) -> str:
    if isinstance(value, list):
        return "choices" if value else "blank"
    return "empty" if value is None else "number" if question.numeric else "choice"


def _content(vote: VoteRow) -> tuple[object, ...]:
    return vote.question, vote.annotator, vote.kind, vote.value, vote.ground_truth, vote.prefilled


def _assign(row: TaskRow | CheckRow, **values: Any) -> bool:
    """Set only what differs, so that an unchanged row is not saved again. Tells whether anything did."""
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    return bool(changed)
