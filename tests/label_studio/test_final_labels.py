import threading

import httpx

from label_studio_quorum.label_studio import final_labels
from label_studio_quorum.label_studio.final_labels import FinalLabels, Verdict
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.versions import version_name
from tests.e2e.observing import tasks_of


def test_labels_are_written_while_a_deletion_is_put_off(audio_project, monkeypatch):
    made = audio_project(2)
    project, released, deletions = Project(made.admin, made.id), threading.Event(), []
    labels = FinalLabels(project, made.admin, parse_form(project.details().label_config))

    def put_off(request: httpx.Request):
        """As SQLite does while annotators keep writing."""
        if request.method == "DELETE":
            deletions.append(request)
            released.wait()

    monkeypatch.setitem(made.admin.http.event_hooks, "request", [put_off])
    monkeypatch.setattr(final_labels, "DISCARD_SECONDS", 0.1)
    for task in tasks_of(made):
        labels.add_many({task: {"label": Verdict("Bell", "agreed", 1.0, 1)}}, version_name("final", "0" * 8, task))
    assert [len(task["annotations"]) for task in tasks_of(made).values()] == [1, 1]
    assert len(deletions) == 1
    released.set()
