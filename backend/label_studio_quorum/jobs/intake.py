"""Filing one task, as Label Studio shows it, in the mirror: its state, its votes and Quorum's own labels."""

import uuid
from dataclasses import dataclass, replace
from typing import Any

from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN
from label_studio_quorum.label_studio.copies import Mark, mark_in
from label_studio_quorum.label_studio.final_labels import is_untouched, source_marked
from label_studio_quorum.label_studio.label_config import Question
from label_studio_quorum.label_studio.tasks import Annotation, RemoteTask, Stamp
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import CheckRow, TaskRow, VoteRow


def stamp_of(row: TaskRow | CheckRow) -> Stamp:
    return Stamp(row.id or 0, row.created_at, row.updated_at, row.overlap, row.is_labeled)


@dataclass(frozen=True)
class Intake:
    mirror: Mirror
    question: Question
    accounts: Accounts

    def file(self, remote: RemoteTask) -> None:
        mirror, stamp = self.mirror, remote.stamp
        # Look people up first, so that a failed request leaves the mirror as it was.
        for annotation in remote.annotations:
            self.accounts.is_quorum(annotation.author)
            self.accounts.email(annotation.author)
            self.accounts.email(annotation.editor or 0)
        row = mirror.task_with_id.get(stamp.id) or mirror.copy_with_id.get(stamp.id)
        if row is None or row.created_at != stamp.created_at:
            mirror.forget(stamp.id)
            row = self._new_copy(remote) or mirror.add_task(stamp.id, stamp.created_at)
        _assign(row, updated_at=stamp.updated_at, overlap=stamp.overlap, is_labeled=stamp.is_labeled)
        if isinstance(row, CheckRow):
            self._file_copy(row, remote)
        else:
            self._file_task(row, remote)

    def _file_task(self, task: TaskRow, remote: RemoteTask) -> None:
        finals, edits, answers = [], [], []
        for annotation in remote.annotations:
            if not self._was_final(task, annotation):
                answers.append(annotation)
            elif is_untouched(annotation, self.question):
                label, source = self.question.label_in(annotation.result), source_marked(annotation, self.question)
                finals.append({"id": annotation.id, "author": annotation.author, "label": label, "source": source})
            else:
                answers.append(replace(annotation, author=annotation.editor or annotation.author))
                if annotation.editor not in (None, annotation.author):
                    edits.append({"id": annotation.id, "editor": annotation.editor})
        given = [answer for answer in answers if not answer.skipped]
        authors = len({answer.author for answer in given})
        past: dict[str, Any] = {"data": remote.data}
        if self.mirror.project.stage == "watching":
            past |= {"overlap_before": task.overlap, "finished_before": task.is_labeled, "reopened": False}
        elif (task.authors or task.finals) and not (authors or finals or task.reopened):
            # Someone cleared a finished task so that it is labelled again.
            past["finished_before"] = False
        if _assign(task, **past):
            self.mirror.task_revision += 1
        _assign(
            task, authors=authors, slots=sum(not answer.ground_truth for answer in given), finals=finals, edits=edits
        )
        self._file_votes(task, None, answers)
        self.mirror.unchecked.add(task.number)

    def _was_final(self, task: TaskRow, annotation: Annotation) -> bool:
        """Whether Quorum wrote it. An account that the operator supplied may also hold a person's own answers."""
        if not self.accounts.is_quorum(annotation.author):
            return False
        known = any(row["id"] == annotation.id for row in (*task.finals, *task.edits))
        marked = "quorum" in ((self.question.answer(annotation.result) or {}).get("meta") or ())
        return known or marked or self.accounts.email(annotation.author).endswith(OWN_DOMAIN)

    def _new_copy(self, remote: RemoteTask) -> CheckRow | None:
        """A marked task is a copy only while its original is in this project: the mark also travels in exports."""
        mark = mark_in(remote.meta)
        if mark is None:
            return None
        check = self.mirror.checks.get(mark.key)
        if check is None or check.created_at:
            check = self._adopt(mark)
        if check:
            check.id, check.created_at = remote.stamp.id, remote.stamp.created_at
            self.mirror.copy_with_id[check.id] = check
        return check

    def _adopt(self, mark: Mark) -> CheckRow | None:
        original = self.mirror.task_with_id.get(mark.task)
        if original is None or original.created_at != mark.task_created_at:
            return None
        check = CheckRow(
            project=original.project,
            key=uuid.uuid4().hex,
            number=None,
            task=original.number,
            annotator=None,
            purpose=mark.purpose,
            time=0.0,
            over=True,
        )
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
        filed = {vote.annotation: vote for vote in self.mirror.votes[task.number] if vote.check == key}
        for answer in answers:
            vote, earlier = self._vote(task, check, answer), filed.pop(answer.id, None)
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

    def _vote(self, task: TaskRow, check: CheckRow | None, answer: Annotation) -> VoteRow:
        annotator = self.mirror.annotator(answer.author, self.accounts.email(answer.author)).number
        value = None if answer.skipped else self.question.value_in(answer.result)
        kind = "empty" if value is None else "number" if self.question.numeric else "choice"
        accepted = (self.question.answer(answer.result) or {}).get("origin") == "prediction"
        return VoteRow(
            project=task.project,
            task=task.number,
            question=self.question.name,
            annotator=annotator,
            kind="skip" if answer.skipped else kind,
            value=value,
            time=answer.time,
            purpose=self._purpose(task, check, annotator),
            annotation=answer.id,
            check=check.key if check else None,
            ground_truth=answer.ground_truth,
            # Saving a final label unchanged is accepting an answer that was already ticked.
            prefilled=accepted or source_marked(answer, self.question) is not None,
            lead_time=answer.lead_time,
        )

    def _purpose(self, task: TaskRow, check: CheckRow | None, annotator: int) -> str:
        if check is None:
            return "audit" if task.audited else "ordinary"
        # Skips cannot keep a newcomer away from a copy, and to them a repeat is an ordinary task.
        if any(vote.annotator == annotator and vote.value is not None for vote in self.mirror.votes[task.number]):
            return "repeat"
        return "control" if check.purpose == "control" else "ordinary"


def _content(vote: VoteRow) -> tuple[object, ...]:
    return vote.question, vote.annotator, vote.kind, vote.value, vote.ground_truth, vote.prefilled


def _assign(row: TaskRow | CheckRow, **values: Any) -> bool:
    """Set only what differs, so that an unchanged row is not saved again. Tells whether anything did."""
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    return bool(changed)
