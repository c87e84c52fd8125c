"""One project's rows, held in memory so that a sync costs no queries. `save` writes those that changed."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import delete, insert, select
from sqlalchemy.orm.attributes import set_committed_value

from label_studio_quorum.features.vectors import holds_packed, packed
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.tables import (
    AnnotatorRow,
    Base,
    CheckRow,
    DecisionRow,
    ProjectRow,
    QuestionRow,
    TaskRow,
    VoteRow,
)

# No more tasks than this have their vectors in memory unpacked.
TASKS_AT_ONCE = 1000


class Mirror:
    """A saved task's `data` has its long vectors `packed`. The store has them whole."""

    def __init__(self, store: Store, key: int) -> None:
        self._session = store.session()
        self.project = self._session.get_one(ProjectRow, key)
        self._load()

    def _load(self) -> None:
        session, key = self._session, self.project.key
        tasks = select(TaskRow).filter_by(project=key).order_by(TaskRow.number)
        self.tasks = list(map(self._pack, session.scalars(tasks.execution_options(yield_per=TASKS_AT_ONCE))))
        """Indexed by number, deleted ones included."""
        self.annotators = list(
            session.scalars(select(AnnotatorRow).filter_by(project=key).order_by(AnnotatorRow.number))
        )
        self.questions = {row.name: row for row in session.scalars(select(QuestionRow).filter_by(project=key))}
        self.checks = {check.key: check for check in session.scalars(select(CheckRow).filter_by(project=key))}
        self.votes: defaultdict[int, list[VoteRow]] = defaultdict(list)
        """By task number."""
        for vote in session.scalars(select(VoteRow).filter_by(project=key).order_by(VoteRow.key)):
            self.votes[vote.task].append(vote)
        session.commit()

        self.task_with_id = {task.id: task for task in self.tasks if not task.deleted}
        self.copy_with_id = {check.id: check for check in self.checks.values() if check.id is not None}
        self._annotator_with_id = {annotator.id: annotator for annotator in self.annotators}

        self.voted: list[int] = []
        """The task of each vote that has been added, changed or dropped since the mirror was loaded."""
        self.noted = {task.number for task in self.task_with_id.values() if task.noted}
        self.task_revision = 0
        """Rises whenever the set of tasks, or a task's data or past, changes."""
        self.prediction_used_at = float("-inf")
        """When someone last answered on a form that started from a prediction."""
        self.lead_times: deque[float] = deque(maxlen=50)
        """How long the latest answers took."""
        self.unchecked = {task.number for task in self.task_with_id.values()}
        """Tasks whose state in Label Studio may differ from the plan."""
        self.answered: set[int] = set()
        """Those of `unchecked` whose votes changed. They are written first."""
        self._decisions: list[dict[str, Any]] = []
        self._unpacked: list[TaskRow] = []

    def clear(self) -> None:
        """Delete all that is stored about the project, but for its own row."""
        for table in Base.metadata.sorted_tables:
            if "project" in table.columns:
                self._session.execute(delete(table).filter_by(project=self.project.key))
        for row in [row for row in self._session if row is not self.project]:
            self._session.expunge(row)
        self.project.read_at = None
        self._load()

    def listed(self) -> list[TaskRow | CheckRow]:
        """All that Label Studio lists as the project's tasks: the team's own, and the copies."""
        return [*self.task_with_id.values(), *self.copy_with_id.values()]

    def with_id(self, id: int) -> TaskRow | CheckRow | None:
        return self.task_with_id.get(id) or self.copy_with_id.get(id)

    def votes_on(self, tasks: Iterable[int] | None) -> Iterator[VoteRow]:
        """A task at a time. None stands for every task."""
        present = (task for task in (self.votes if tasks is None else tasks) if not self.tasks[task].deleted)
        return (vote for task in present for vote in self.votes[task])

    def add_question(self, name: str, since: float | None) -> None:
        """`since` is None unless it joins other questions in a running project. It may have been asked before."""
        row = self.questions.get(name) or QuestionRow(project=self.project.key, name=name)
        if since is not None:
            row.since, row.closed_before = since, [task.number for task in self.tasks if task.source != "guess"]
        self.questions[name] = row
        self._session.add(row)

    def add_task(self, id: int, created_at: str) -> TaskRow:
        task = TaskRow(project=self.project.key, number=len(self.tasks), id=id, created_at=created_at)
        self.tasks.append(task)
        self.task_with_id[id] = task
        self.task_revision += 1
        self._session.add(task)
        return task

    def set_data(self, task: TaskRow, data: dict[str, Any]) -> None:
        if task.data != data and not (task.data and task.data == packed(data, self.project.label_config)):
            task.data = data
            self._unpacked.append(task)
            self.task_revision += 1

    def whole_data(self, task: TaskRow) -> dict[str, Any]:
        """As Label Studio has it."""
        if not any(map(holds_packed, task.data.values())):
            return task.data
        stored = select(TaskRow.data).filter_by(project=task.project, number=task.number)
        return dict(self._session.scalars(stored).one())

    def set_label_config(self, label_config: str) -> None:
        if label_config != self.project.label_config:
            self.project.label_config = label_config
            for task in self.tasks:
                if any(f"${key}" in label_config and holds_packed(value) for key, value in task.data.items()):
                    set_committed_value(task, "data", packed(self.whole_data(task), label_config))

    def annotator(self, id: int, email: str) -> AnnotatorRow:
        if id not in self._annotator_with_id:
            annotator = AnnotatorRow(project=self.project.key, number=len(self.annotators), id=id, email=email)
            self.annotators.append(annotator)
            self._annotator_with_id[id] = annotator
            self._session.add(annotator)
        return self._annotator_with_id[id]

    def add_check(self, check: CheckRow) -> None:
        self.checks[check.key] = check
        self._session.add(check)

    def add_vote(self, vote: VoteRow) -> None:
        self.votes[vote.task].append(vote)
        self._session.add(vote)
        self.lead_times.append(vote.lead_time or 0.0)
        self._vote_changed(vote)

    def drop_vote(self, vote: VoteRow) -> None:
        self.votes[vote.task].remove(vote)
        self._drop(vote)
        self._vote_changed(vote)

    def log_decision(self, task: TaskRow, question: str, time: float, confidence: float, votes: int) -> None:
        """Note the question's present source and label in the task's history."""
        source, label = task.answers.get(question, ("guess", None))
        decided = {"project": task.project, "task": task.number, "question": question, "source": source, "label": label}
        self._decisions.append({**decided, "time": time, "confidence": confidence, "votes": votes})

    def forget(self, id: int) -> None:
        """Label Studio no longer has the task or copy with this id. The answers to a copy stay."""
        if task := self.task_with_id.pop(id, None):
            task.deleted, task.data = True, {}
            for vote in list(self.votes[task.number]):
                self.drop_vote(vote)
            self.noted.discard(task.number)
            self.unchecked.discard(task.number)
            self.answered.discard(task.number)
            self.task_revision += 1
        if check := self.copy_with_id.pop(id, None):
            check.id, check.over = None, True

    def stored_stage(self) -> str:
        """`quorum detach` changes the stage from another process."""
        self._session.refresh(self.project, ["stage"])
        self.save()
        return self.project.stage

    def save(self) -> None:
        if self._decisions:
            # Not as objects, since one audit can close a hundred thousand tasks.
            self._session.connection().execute(insert(DecisionRow), self._decisions)
            self._decisions = []
        self._session.commit()
        while self._unpacked:
            self._pack(self._unpacked.pop())

    def save_if_large(self) -> None:
        """For between the tasks of a long read."""
        if len(self._unpacked) >= TASKS_AT_ONCE:
            self.save()

    def close(self) -> None:
        self._session.close()

    def _pack(self, task: TaskRow) -> TaskRow:
        set_committed_value(task, "data", packed(task.data, self.project.label_config))
        return task

    def _drop(self, row: Base) -> None:
        if row in self._session.new:
            self._session.expunge(row)
        else:
            self._session.delete(row)

    def _vote_changed(self, vote: VoteRow) -> None:
        self.voted.append(vote.task)
        self.unchecked.add(vote.task)
        self.answered.add(vote.task)
