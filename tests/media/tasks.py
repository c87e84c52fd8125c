"""Projects whose clips come from a storage."""

import base64
from contextlib import closing

import httpx

from label_studio_quorum.demo.project import Project, label_config
from label_studio_quorum.label_studio.media import MediaFetcher

NAMES = ("two words.wav", "café ü 猫.wav", "a+b & c.wav", "100%.wav", "50%25 a%20b.wav", "take #2.wav", "why?.wav")


class StoredProject(Project):
    def clip_of(self, task):
        """The label stream shows a link, with the object's name encoded in it."""
        value = task["data"]["audio"]
        if "fileuri=" in value:
            value = base64.urlsafe_b64decode(httpx.URL(value).params["fileuri"]).decode()
        return super().clip_of({"data": {"audio": value}})


def new_project(admin, clips=None):
    form = {"title": "Stored clips", "label_config": label_config(clips.labels if clips else "ab")}
    return StoredProject(admin, admin.post("/api/projects/", form)["id"], clips)


def add_source(admin, kind, form):
    """Add a source storage, and import each of its files as a task."""
    storage = admin.post(f"/api/storages/{kind}/", {"use_blob_urls": True, **form})
    admin.post(f"/api/storages/{kind}/{storage['id']}/sync")


def tasks_in(project):
    """With their data as it is stored."""
    return project.admin.get("/api/tasks/", project=project.id, resolve_uri="false")["tasks"]


def fetched(client, task, hosts=()):
    """The bytes of a task's clip."""
    fetcher = MediaFetcher(client.url, client.auth, hosts)
    with closing(fetcher), fetcher.open(task["data"]["audio"], task["id"]) as file:
        return file.read()
