"""Between the mirror's rows and the core's arrays, in both directions."""

import zlib
from dataclasses import replace

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Snapshot, Source, Tasks, Votes
from label_studio_quorum.core.votes import answers_by_task
from label_studio_quorum.label_studio.label_config import Question
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import VoteRow


def queued(plan: Plan) -> BoolArray:
    """Which tasks want another vote. Shape (tasks,)."""
    mask = np.zeros(len(plan.source), dtype=bool)
    mask[plan.queue] = True
    return mask


def work_has_begun(last_active: FloatArray, started: float) -> bool:
    """Whether anyone has worked on the project since it was connected."""
    return bool((last_active >= started).any())


class Snapshots:
    """For one question and one set of settings. Arrays are rebuilt only when their rows have changed."""

    def __init__(self, mirror: Mirror, question: Question, settings: Settings) -> None:
        self._mirror = mirror
        self._question = question
        self._settings = settings
        self._label_numbers = {label: number for number, label in enumerate(question.labels)}
        self._revisions = (mirror.task_revision, mirror.vote_revision)
        self._tasks = self._read_tasks()
        self._votes = self._read_votes()
        self._last_plan: Plan | None = None

    def take(self, features: Features | None, can_check: bool = False) -> Snapshot:
        mirror = self._mirror
        if self._revisions[0] != mirror.task_revision:
            self._tasks, self._last_plan = self._read_tasks(), None
        if self._revisions[1] != mirror.vote_revision:
            self._votes = self._read_votes()
        self._revisions = (mirror.task_revision, mirror.vote_revision)
        votes, last_active, declined = self._votes
        return Snapshot(
            labels=self._question.labels,
            tasks=self._tasks,
            votes=votes,
            last_active=last_active,
            declined=declined,
            features=features,
            # Connecting adds nothing to a project until someone has worked on it.
            can_check=can_check and work_has_begun(last_active, mirror.project.started),
            answered_checks=frozenset(
                check.number for check in mirror.checks.values() if check.over and check.number is not None
            ),
            started=mirror.project.started,
            numeric=self._question.numeric,
            seed=zlib.crc32(mirror.project.created_at.encode()),
        )

    def with_earlier_labels(self, plan: Plan) -> Plan:
        """A task that was finished under an earlier connection keeps the final label that it was given then."""
        source, label = plan.source.copy(), plan.label.copy()
        for task in self._labelled_earlier:
            if task.finals and not task.reopened and source[task.number] != Source.GUESS:
                source[task.number] = Source.__members__.get(task.finals[0]["source"].upper(), Source.UNRESOLVED)
                label[task.number] = self._label_numbers.get(task.finals[0]["label"], NO_LABEL)
        return replace(plan, source=source, label=label)

    def record(self, plan: Plan, now: float) -> Tasks:
        """Keep a plan in the task rows, and mark the tasks that it changes. Returns the tasks as it leaves them."""
        last = self._last_plan
        changed = np.ones(len(plan.source), dtype=bool)
        if last is not None:
            changed = (plan.source != last.source) | (plan.audited != last.audited) | (queued(plan) != queued(last))
            changed |= (plan.source != Source.GUESS) & (plan.label != last.label)
        votes = self._votes[0]
        answers = answers_by_task(votes, len(changed))
        for number in np.flatnonzero(changed & ~self._tasks.deleted).tolist():
            task, source = self._mirror.tasks[number], Source(plan.source[number])
            labelled = source != Source.GUESS and plan.label[number] != NO_LABEL
            label = self._question.labels[plan.label[number]] if labelled else None
            decided = (source.name.lower(), label, bool(plan.audited[number]))
            is_news = decided[:2] != (task.source, task.label)
            if decided != (task.source, task.label, task.audited):
                task.source, task.label, task.audited = decided
            if not self._settings.dry_run:
                if task.finished_before and source == Source.GUESS and not task.reopened:
                    task.reopened = is_news = True
                if is_news and (task.reopened or not task.finished_before):
                    self._mirror.log_decision(task, now, float(plan.confidence[number]), int(answers[number]))
            self._mirror.unchecked.add(number)
        self._tasks = replace(self._tasks, source=plan.source, label=plan.label)
        self._last_plan = plan
        return self._tasks

    def _read_tasks(self) -> Tasks:
        rows = self._mirror.tasks
        self._labelled_earlier = [row for row in rows if row.finished_before and row.finals]
        return Tasks(
            deleted=np.array([row.deleted for row in rows], dtype=bool),
            finished_before=np.array([row.finished_before for row in rows], dtype=bool),
            exhausted=np.zeros(len(rows), dtype=bool),
            source=np.array([Source[row.source.upper()] for row in rows], dtype=np.int64),
            label=np.array([self._label_numbers.get(row.label or "", NO_LABEL) for row in rows], dtype=np.int64),
        )

    def _label_of(self, value: str | float | None) -> int:
        return self._label_numbers.get(self._question.label_for(value) or "", NO_LABEL)

    def _read_votes(self) -> tuple[Votes, FloatArray, IntArray]:
        annotators = self._mirror.annotators
        last_active = np.full(len(annotators), -np.inf)
        usable: dict[object, VoteRow] = {}
        declined = set()
        for vote in sorted(self._mirror.all_votes(), key=_when):
            last_active[vote.annotator] = vote.time
            pair, is_check = (vote.task, vote.annotator), vote.purpose in ("repeat", "control")
            if vote.question == self._question.name and self._label_of(vote.value) != NO_LABEL:
                # Label Studio lets a person answer a task twice, and their later answer stands.
                usable[(vote.check, vote.annotation) if is_check else pair] = vote
            elif not is_check:
                declined.add(pair)
        rows = sorted(usable.values(), key=_when)
        experts = {annotator.number for annotator in annotators if annotator.email in self._settings.experts}
        trust_flag = self._settings.trust_ground_truth
        votes = Votes(
            task=np.array([row.task for row in rows], dtype=np.int64),
            annotator=np.array([row.annotator for row in rows], dtype=np.int64),
            label=np.array([self._label_of(row.value) for row in rows], dtype=np.int64),
            time=np.array([row.time for row in rows], dtype=np.float64),
            purpose=np.array([Purpose[row.purpose.upper()] for row in rows], dtype=np.int64),
            expert=np.array(
                [row.annotator in experts or (trust_flag and row.ground_truth) for row in rows], dtype=bool
            ),
            prefilled=np.array([row.prefilled for row in rows], dtype=bool),
        )
        return votes, last_active, np.array(sorted(declined - usable.keys()), dtype=np.int64).reshape(-1, 2)


def _when(vote: VoteRow) -> tuple[float, int]:
    return vote.time, vote.annotation
