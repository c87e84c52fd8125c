"""A project in Label Studio: its settings, backends, webhooks, storages and predictions."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError
from label_studio_quorum.label_studio.copies import mark_in
from label_studio_quorum.label_studio.probes import webhook_refusal
from label_studio_quorum.label_studio.tasks import Annotation, RemoteTask, TaskReader
from label_studio_quorum.label_studio.versions import installation_of, role_of

SECRET_HEADER = "X-Quorum-Secret"

# With these, the lowest score is served first, and each task's own overlap says whether it wants another vote.
QUEUE_SETTINGS: dict[str, Any] = {
    "sampling": "Uncertainty sampling",
    "maximum_annotations": 1,
    "overlap_cohort_percentage": 100,
    "skip_queue": "REQUEUE_FOR_OTHERS",
    # The form then starts from no prediction at all, so no answer can depend on one that is later deleted.
    "show_collab_predictions": False,
    "show_overlap_first": False,
    "annotator_evaluation_enabled": False,
    "show_ground_truth_first": False,
    "evaluate_predictions_automatically": False,
    "min_annotations_to_start_training": 0,
}


@dataclass(frozen=True)
class Backend:
    id: int
    url: str
    title: str
    extra_params: object
    installation: str | None
    """Which Quorum last answered Label Studio at this URL. Only a reply to Label Studio's own /setup can set it."""


@dataclass(frozen=True)
class Models:
    backends: tuple[Backend, ...]
    versions: dict[str, int]
    """How many predictions each has."""

    @property
    def quorums(self) -> list[Backend]:
        """Of any installation, oldest first."""
        return [backend for backend in self.backends if backend.installation]

    def backends_of(self, installation: str) -> list[Backend]:
        """Oldest first. There are several if one server was added under several addresses."""
        return [backend for backend in self.backends if backend.installation == installation]


@dataclass(frozen=True)
class Details:
    title: str
    created_at: str
    label_config: str
    settings: dict[str, Any]
    """`model_version`, and the keys of `QUEUE_SETTINGS` that this server has."""
    tasks: int
    finished: int


class PredictionsDropped(LabelStudioError):
    """Label Studio's import is stricter than its editor, and drops pairwise and nested answers, among others."""


class Project:
    def __init__(self, client: LabelStudio, id: int) -> None:
        self.client = client
        self.id = id
        self.tasks = TaskReader(client, id)
        self._path = f"/api/projects/{id}/"

    def details(self) -> Details:
        row = self.client.get(self._path)
        settings = {key: row[key] for key in ("model_version", *QUEUE_SETTINGS) if key in row}
        if "annotator_evaluation_enabled" in row:
            # That switch has taken over from this one, which servers since then keep but ignore.
            settings.pop("show_ground_truth_first", None)
        return Details(
            row["title"],
            row["created_at"],
            row["label_config"],
            settings,
            row["task_number"],
            row["finished_task_number"],
        )

    def models(self) -> Models:
        # Unlike /api/ml/, this route neither calls the backend nor saves its row over an admin's change.
        reply = self.client.get(f"{self._path}model-versions/", extended="true", include_live_models="true")
        backends = tuple(
            Backend(row["id"], row["url"], row["title"], row["extra_params"], installation_of(row["model_version"]))
            for row in sorted(reply["live"] or (), key=lambda row: row["id"])
        )
        return Models(backends, {row["model_version"]: row["count"] for row in reply["static"]})

    def ask_backends_again(self, backends: Iterable[Backend]) -> bool:
        """Reading a backend makes Label Studio call its /setup, and store its version. Tells whether all answered."""
        return {self.client.get(f"/api/ml/{backend.id}")["state"] for backend in backends} <= {"CO"}

    def target_storages(self) -> list[dict[str, Any]]:
        storages = list(self.client.get("/api/storages/export", project=self.id))
        for storage in storages:
            # Older servers save this switch for local files too, but never act on it.
            if storage.get("type") == "localfiles" and release_of(self.client) < (1, 23):
                storage["can_delete_objects"] = False
        return storages

    def deletes_by_author(self) -> bool:
        """Whether the bulk deletion of annotations can be limited to one account. 1.13 deletes everyone's."""
        return release_of(self.client) >= (1, 20)

    def change(self, settings: dict[str, Any]) -> None:
        self.client.patch(self._path, settings)

    def set_overlap(self, task: int, overlap: int, is_labeled: bool) -> None:
        # Label Studio stores each as it is sent, and works out neither from the other.
        self.client.patch(f"/api/tasks/{task}/", {"overlap": overlap, "is_labeled": is_labeled})

    def import_task(self, task: dict[str, Any]) -> None:
        """Add a task together with its annotations and predictions, in one transaction."""
        self.client.post(f"{self._path}import", [task])

    def empty_copy(self, copy: RemoteTask, annotations: Iterable[Annotation]) -> None:
        """Park a check's copy, and delete these of its annotations."""
        self.set_overlap(_id_of_copy(copy), 0, is_labeled=True)
        for annotation in annotations:
            self.client.delete(f"/api/annotations/{annotation.id}/")

    def delete_copy(self, copy: RemoteTask) -> None:
        # Deleting a task leaves its answers in the project's label counts. The bulk action does not, but it unlinks
        # the task before deleting it, and a failure in between leaves its skips where no request can reach them.
        if answers := [annotation for annotation in copy.annotations if not annotation.skipped]:
            self.empty_copy(copy, answers)
        self.client.delete(f"/api/tasks/{_id_of_copy(copy)}/")

    def import_predictions(self, predictions: Sequence[dict[str, Any]]) -> None:
        created = self.client.post(f"{self._path}import/predictions", predictions)["created"]
        if created != len(predictions):
            raise PredictionsDropped(f"Label Studio kept only {created} of {len(predictions)} predictions", 400)

    def set_prediction(self, task: int, version: str, score: float, result: list[dict[str, Any]]) -> None:
        body = {"task": task, "model_version": version, "score": score, "result": result}
        existing = [row for row in self.client.get("/api/predictions/", task=task) if row["model_version"] == version]
        for row in existing:
            self.client.patch(f"/api/predictions/{row['id']}/", body)
        if not existing:
            self.client.post("/api/predictions/", body)

    def delete_version(self, version: str) -> None:
        if role_of(version) is None:
            raise ValueError(f"{version!r} is not one of Quorum's versions")
        self.client.delete(f"{self._path}model-versions/", {"model_version": version})

    def secure_webhook(self, backend: Backend, secret: str) -> str | None:
        """See that events reach the backend with the secret, through one webhook. Returns the fault if they cannot."""
        wanted: dict[str, Any] = {
            "url": _webhook_url(backend),
            "is_active": True,
            "send_for_all_actions": True,
            # The secret names the project, and Quorum reads the rest itself. This spares each submit the serialising.
            "send_payload": False,
        }
        first, *extra = self._webhooks([backend], secret) or [{"headers": {}}]
        wanted["headers"] = {**first["headers"], SECRET_HEADER: secret}
        try:
            if "id" not in first:
                self.client.post("/api/webhooks/", {**wanted, "project": self.id})
            elif any(first[key] != value for key, value in wanted.items()):
                self.client.patch(f"/api/webhooks/{first['id']}/", wanted)
        except LabelStudioError as error:
            if error.may_pass:
                raise
            return f"Votes are seen only at each poll, because {webhook_refusal(self.client, backend.url) or error}"
        for webhook in extra:
            self.client.delete(f"/api/webhooks/{webhook['id']}/")
        return None

    def webhook_flaw(self, backend: Backend, secret: str | None) -> str | None:
        """What keeps events from being heard, which `secure_webhook` mends. An unknown `secret` passes for any."""
        webhooks = [one for one in self._webhooks([backend], "") if one["url"] == _webhook_url(backend)]
        if not webhooks:
            return "is missing"
        sent = webhooks[0]["headers"].get(SECRET_HEADER)
        flaws = {
            "is switched off": not webhooks[0]["is_active"],
            "is sent for only some events": not webhooks[0]["send_for_all_actions"],
            "lacks the project's secret": not sent or secret not in (None, sent),
        }
        return next((flaw for flaw, found in flaws.items() if found), None)

    def end_tasks(self, count: int) -> dict[int, dict[str, Any]]:
        """The data of the first and the last `count` tasks, by id. Imports differ, and so may the two ends."""
        pages = (
            self.client.get(
                "/api/tasks/",
                project=self.id,
                page_size=count,
                include="id,data",
                resolve_uri="false",
                query=json.dumps({"ordering": [ordering]}),
            )
            for ordering in ("tasks:id", "-tasks:id")
        )
        return {row["id"]: row["data"] for page in pages for row in page["tasks"]}

    def remove_backends(self, backends: Sequence[Backend], secret: str) -> None:
        """Label Studio keeps a webhook when its backend is removed, so that goes too."""
        for webhook in self._webhooks(backends, secret):
            self.client.delete(f"/api/webhooks/{webhook['id']}/")
        for backend in backends:
            self.client.delete(f"/api/ml/{backend.id}")

    def _webhooks(self, backends: Sequence[Backend], secret: str) -> list[dict[str, Any]]:
        return [
            webhook
            for webhook in self.client.get("/api/webhooks/", project=self.id)
            if webhook["headers"].get(SECRET_HEADER) == secret or webhook["url"] in map(_webhook_url, backends)
        ]


def project_ids(client: LabelStudio) -> list[int]:
    ids: list[int] = []
    for page in range(1, 10_000):
        reply = client.get("/api/projects/", include="id", page=page, page_size=100)
        ids += [row["id"] for row in reply["results"]]
        if not reply["next"]:
            break
    return ids


def release_of(client: LabelStudio) -> tuple[int, int]:
    """Such as (1, 23). Enterprise numbers its releases apart, so this is that of the open-source package inside."""
    major, minor = client.get("/api/version/")["label-studio-os-package"]["short_version"].split(".")
    return int(major), int(minor)


def last_requests(client: LabelStudio) -> dict[int, float]:
    """When each member last did more than look, in any project. Asking for the next task counts."""
    return {user["id"]: datetime.fromisoformat(user["last_activity"]).timestamp() for user in client.get("/api/users/")}


def _id_of_copy(copy: RemoteTask) -> int:
    if mark_in(copy.meta) is None:
        raise ValueError(f"task {copy.stamp.id} is not a copy that Quorum made")
    return copy.stamp.id


def _webhook_url(backend: Backend) -> str:
    return f"{backend.url.rstrip('/')}/webhook"
