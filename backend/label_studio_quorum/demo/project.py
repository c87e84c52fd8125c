"""An audio classification project in Label Studio, made and read as its admin would."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import quoteattr

from label_studio_quorum.demo.clips import Clips
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN
from label_studio_quorum.label_studio.client import LabelStudio, parsed

FILES_A_REQUEST = 50  # Label Studio refuses more than 100.


@dataclass(frozen=True)
class Project:
    """A task here is Label Studio's JSON for it. A clip is an index into `clips`."""

    admin: LabelStudio
    id: int
    clips: Clips

    def tasks(self) -> list[dict[str, Any]]:
        """Every task with its annotations, checks included."""
        return list(self.admin.get(f"/api/projects/{self.id}/export", exportType="JSON", download_all_tasks="true"))

    def open_tasks(self) -> int:
        """By Label Studio's own counters, so checks are included."""
        counts = self.admin.get(f"/api/projects/{self.id}/")
        return int(counts["task_number"] - counts["finished_task_number"])

    def clip_of(self, task: dict[str, Any]) -> int:
        """A check shares its clip with the task that it copies."""
        return int(re.findall(r"clip-(\d+)", task["data"]["audio"])[-1])

    def final_labels(self) -> dict[int, list[str]]:
        """For each task's id, the labels of the annotations that Quorum's own account made on it."""
        own = {user["id"] for user in self.admin.get("/api/users") if user["email"].endswith(OWN_DOMAIN)}
        return {
            task["id"]: [label_in(answer["result"]) for answer in task["annotations"] if answer["completed_by"] in own]
            for task in self.tasks()
            if not is_check(task)
        }


def create_project(
    admin: LabelStudio,
    title: str,
    clips: Clips,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> Project:
    """Upload `clips` to a new project. `settings` are Label Studio's own, such as `maximum_annotations`."""
    project = admin.post("/api/projects/", {"title": title, "label_config": label_config(clips.labels), **settings})
    total = len(clips.files)
    for start in range(0, total, FILES_A_REQUEST):
        batch = clips.files[start : start + FILES_A_REQUEST]
        # Many data sets spell the label in the file's name, so a clip goes up under its number alone.
        files = {f"clip-{clip:05d}{file.suffix.lower()}": file.read_bytes() for clip, file in enumerate(batch, start)}
        uploads = {name: (name, content) for name, content in files.items()}
        parsed(admin.http.post(f"/api/projects/{project['id']}/import", files=uploads))
        progress(start + len(batch), total)
    return Project(admin, project["id"], clips)


def label_config(labels: Sequence[str]) -> str:
    choices = "".join(f"    <Choice value={quoteattr(label)}/>\n" for label in labels)
    return (
        '<View>\n  <Audio name="audio" value="$audio"/>\n'
        f'  <Choices name="label" toName="audio" choice="single" showInline="true">\n{choices}  </Choices>\n</View>'
    )


def result_of(label: str) -> list[dict[str, Any]]:
    """What the labelling form submits for `label`."""
    chosen = {"choices": [label]}
    return [{"from_name": "label", "to_name": "audio", "type": "choices", "origin": "manual", "value": chosen}]


def label_in(result: list[dict[str, Any]]) -> str:
    return str(result[0]["value"]["choices"][0])


def is_check(task: dict[str, Any]) -> bool:
    return "quorum_check" in (task["meta"] or {})
