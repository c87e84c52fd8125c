"""What Label Studio can ask of Quorum. Every method answers from memory: the work happens in the jobs."""

import hmac
from typing import Any

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding import settings_for
from label_studio_quorum.jobs.decision import Decision
from label_studio_quorum.jobs.enrolment import Enrolment
from label_studio_quorum.jobs.sync import Sync
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.versions import version_name
from label_studio_quorum.store.mirror import Mirror

# Anyone can send a hint, so hints start at most one sync in this time.
HINT_SECONDS = 0.5


class Service:
    def __init__(self, context: Context) -> None:
        self._installation = context.store.installation
        self._enrolment = Enrolment(context)

    @property
    def fault(self) -> str | None:
        """Why Label Studio could not be read when Quorum last looked for projects."""
        return self._enrolment.fault

    def start(self) -> None:
        self._enrolment.resume()
        self._enrolment.start()

    def setup(self, project: int, label_config: str, extra_params: object) -> str:
        """Check a connection, and return the version of the model. Raises with the reason if it must be refused.

        Nothing in the request is kept. Label Studio replays old values here, so the sync reads the stored ones.
        """
        settings_for(label_config, extra_params)
        if self.fault:
            raise QuorumError(self.fault)
        self.hint(project)
        return self._version(self._sync(project))

    def hint(self, project: int) -> None:
        """Someone unproven says that the project has changed."""
        self._enrolment.suggest(project)
        for worker in self._enrolment.workers_for(project):
            worker.wake(project_changed=True, after=HINT_SECONDS)

    def fit(self, event: str, secret: str) -> bool:
        """Start a sync of the project whose webhook has this secret. Tells whether there is one."""
        for worker in self._enrolment.workers.values():
            if hmac.compare_digest(worker.project.secret.encode(), secret.encode()):
                worker.wake(project_changed=not event.startswith("ANNOTATION"))
                return True
        return False

    def predict(self, project: int, tasks: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """The model's label and score for each task, or nothing where it has none."""
        sync = self._sync(project)
        results: list[list[dict[str, Any]]] = [[] for _ in tasks]
        # Label Studio stores what it is given, and a dry run writes nothing.
        if sync is None or (decision := sync.decision) is None or decision.settings.dry_run:
            return results
        numbers = (_number(task, sync.mirror, decision) for task in tasks)
        known = {at: number for at, number in enumerate(numbers) if number is not None}
        for at, guess in zip(known, decision.guesses(list(known.values())), strict=True):
            if guess:
                result = [decision.question.item(guess[0])]
                results[at] = [{"result": result, "score": guess[1], "model_version": self._version(sync)}]
        return results

    def _sync(self, project: int) -> Sync | None:
        return next((worker.sync for worker in self._enrolment.workers_for(project) if worker.serving), None)

    def _version(self, sync: Sync | None) -> str:
        # Label Studio asks again only for tasks that lack this version, so it changes as the model learns.
        return version_name("model", self._installation, sync.learned_at if sync else 0)


def _number(task: dict[str, Any], mirror: Mirror, decision: Decision) -> int | None:
    """The task's number, only for a caller who already has its data: an id alone would give the labels away."""
    id = task.get("id")
    if not isinstance(id, int):
        return None
    copy = mirror.copy_with_id.get(id)
    row = mirror.tasks[copy.task] if copy else mirror.task_with_id.get(id)
    if row is None or row.number >= len(decision.plan.source) or not isinstance(task.get("data"), dict):
        return None
    inputs = inputs_of(mirror.project.label_config)
    return row.number if all(shown.media(task["data"]) == shown.media(row.data) for shown in inputs) else None
