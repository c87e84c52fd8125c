"""What Label Studio can ask of Quorum. Every method answers from memory: the work happens in the jobs."""

import hmac
from collections.abc import Sequence
from typing import Any, Protocol

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decider import check_settings
from label_studio_quorum.jobs.enrolment import Enrolment
from label_studio_quorum.jobs.reporting.predictions import Asked
from label_studio_quorum.jobs.running.crew import Crew
from label_studio_quorum.jobs.running.remote import RemoteCrew
from label_studio_quorum.label_studio.versions import version_name
from label_studio_quorum.store.database import Enrolled
from label_studio_quorum.store.published import Prediction

# Anyone can send a hint, so hints start at most one sync in this time.
HINT_SECONDS = 0.5
# An event comes from inside a submit. Until the annotator has their next task, a sync would only slow Label Studio.
NEXT_TASK_SECONDS = 0.2


class Jobs(Protocol):
    """Whoever syncs the projects. A `key` is the store's, and an `id` is Label Studio's."""

    def start(self) -> None: ...

    def refresh(self) -> None:
        """A project has just been enrolled."""

    def projects(self) -> list[Enrolled]: ...

    def wake(self, key: int, project_changed: bool, after: float) -> None: ...

    def learned_at(self, id: int) -> float: ...

    def predictions(self, id: int, asked: Sequence[Asked]) -> list[Prediction | None]: ...


class Service:
    def __init__(self, context: Context) -> None:
        self.installation = context.store.installation
        self._jobs: Jobs = RemoteCrew(context.store, context.broker) if context.broker else Crew(context)
        self._enrolment = Enrolment(context, self._jobs.refresh)

    @property
    def fault(self) -> str | None:
        """Why Label Studio could not be read when Quorum last looked for projects."""
        return self._enrolment.fault

    def start(self) -> None:
        self._jobs.start()
        self._enrolment.start()

    def setup(self, project: int, label_config: str, extra_params: object) -> str:
        """Check a connection, and return the version of the model. Raises with the reason if it must be refused.

        Nothing in the request is kept. Label Studio replays old values here, so the sync reads the stored ones.
        """
        check_settings(label_config, extra_params)
        if self.fault:
            raise QuorumError(self.fault)
        self.hint(project)
        return self._version(project)

    def hint(self, project: int) -> None:
        """Someone unproven says that the project has changed."""
        self._enrolment.suggest(project)
        for enrolled in self._jobs.projects():
            if enrolled.id == project:
                self._jobs.wake(enrolled.key, True, HINT_SECONDS)

    def fit(self, event: str, secret: str) -> bool:
        """Start a sync of the project whose webhook has this secret. Tells whether there is one."""
        for enrolled in self._jobs.projects():
            if hmac.compare_digest(enrolled.secret.encode(), secret.encode()):
                self._jobs.wake(enrolled.key, not event.startswith("ANNOTATION"), NEXT_TASK_SECONDS)
                return True
        return False

    def predict(self, project: int, tasks: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """The model's label and score for each task, or nothing where it has none."""
        asked = {at: (task["id"], task["data"]) for at, task in enumerate(tasks) if _is_whole(task)}
        results: list[list[dict[str, Any]]] = [[] for _ in tasks]
        version = self._version(project)
        for at, prediction in zip(asked, self._jobs.predictions(project, list(asked.values())), strict=True):
            if prediction:
                results[at] = [{"result": prediction[0], "score": prediction[1], "model_version": version}]
        return results

    def _version(self, project: int) -> str:
        # Label Studio asks again only for tasks that lack this version, so it changes as the model learns.
        return version_name("model", self.installation, self._jobs.learned_at(project))


def _is_whole(task: dict[str, Any]) -> bool:
    return isinstance(task.get("id"), int) and 0 <= task["id"] < 2**63 and isinstance(task.get("data"), dict)
