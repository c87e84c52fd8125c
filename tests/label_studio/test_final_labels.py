from label_studio_quorum.label_studio.final_labels import FinalLabels, Verdict, result_of, untouched_answers
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.tasks import Annotation
from label_studio_quorum.label_studio.versions import version_name
from tests.e2e.observing import tasks_of
from tests.label_studio.test_label_config import config, item


def test_one_import_serves_several_versions(audio_project):
    made = audio_project(3)
    project, (first, *rest) = Project(made.admin, made.id), tasks_of(made)
    labels = FinalLabels(project, made.admin, parse_form(project.details().label_config))
    bell = {"label": Verdict("Bell", "agreed", 1.0, 1)}
    one, other = (version_name("final", "0" * 8, time) for time in (1, 2))
    labels.add_many({one: {first: bell}, other: dict.fromkeys(rest, bell)})
    assert [len(task["annotations"]) for task in tasks_of(made).values()] == [1, 1, 1]
    assert project.models().versions == {one: 1, other: 2}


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
