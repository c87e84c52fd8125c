import threading

import httpx

from label_studio_quorum.label_studio import final_labels
from label_studio_quorum.label_studio.final_labels import FinalLabels, Verdict, result_of, untouched_answers
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.tasks import Annotation
from label_studio_quorum.label_studio.versions import version_name
from tests.e2e.observing import tasks_of
from tests.label_studio.test_label_config import config, item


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


def test_a_final_label_stays_quorums_when_the_form_changes_and_not_when_a_person_changes_it():
    stars = '<Rating name="stars" toName="clip"/>'
    form = parse_form(config(beside=stars))
    result = result_of({"sound": Verdict("dog", "machine", 1.0, 0), "stars": Verdict("3", "agreed", 1.0, 2)}, form)

    def read(result, form):
        """As saved by Quorum's account, which may be a person's if the operator supplied it."""
        return untouched_answers(Annotation(1, 9, 9, result, False, False, 1, 0, False), form)

    assert read(result, form) == {"sound": ["machine", "dog"], "stars": ["agreed", "3"]}
    changed = parse_form(config(attributes='choice="multiple"'))
    assert read(result, changed) == {"sound": ["machine", '["dog"]'], "stars": ["agreed", None]}
    edits = [
        result[:1],
        [*result, item("note", text=["Odd."])],
        [result[0] | item("sound", choices=["cat"]), result[1]],
    ]
    assert [read(edit, form) for edit in edits] == [{}] * 3
