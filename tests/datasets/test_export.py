import json

import pytest

from label_studio_quorum.datasets import export
from label_studio_quorum.datasets.export import read_export
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.copies import Mark, copy_of
from label_studio_quorum.label_studio.final_labels import Verdict, result_of
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Question

SOUND = Question("sound", "audio", ("dog", "cat"))
QUORUM = 9


def answer(person, label, **fields):
    return {"completed_by": person, "updated_by": person, "result": [SOUND.item(label)], **fields}


def final(label, now=None, **fields):
    """Quorum's final label, which a person may have changed to `now`."""
    [item] = result_of({"sound": Verdict(label, "agreed", 0.95, 2)}, Form((SOUND,)))
    return answer(QUORUM, label, result=[{**item, **SOUND.item(now or label)}], **fields)


def task(id, *annotations, **data):
    return {"id": id, "data": data, "meta": {}, "annotations": list(annotations)}


@pytest.fixture
def read(tmp_path):
    def read(tasks, encoding="utf-8", **options):
        (path := tmp_path / "export.json").write_text(tasks if isinstance(tasks, str) else json.dumps(tasks), encoding)
        return read_export(path, **options)

    return read


def votes_in(folder):
    votes = folder.votes
    rows = zip(votes.task, votes.annotator, votes.label, strict=True)
    return [(folder.tasks[task], votes.annotators[person], votes.labels[label]) for task, person, label in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tasks_groups_and_votes(read, encoding):
    expanded = {"id": 2, "email": "bo@example.com"}
    folder = read([task(5, answer(1, "dog"), answer(expanded, "cat"), group=0), task(7, file="a.wav")], encoding)
    assert (folder.tasks, folder.groups, folder.text_field) == (("5", "7"), ("0", ""), None)
    assert not any(folder.files)
    assert votes_in(folder) == [("5", "1", "dog"), ("5", "bo@example.com", "cat")]


def test_skips_final_labels_and_checks_are_not_votes(read):
    check = copy_of({}, Mark(key="k", task=1, task_created_at="then", purpose="repeat"), [2], {})
    check["annotations"].append(answer(1, "cat"))
    unanswered = [answer(2, "cat", was_cancelled=True), answer(3, "cat", result=[])]
    folder = read(
        [
            task(1, answer(1, "dog"), *unanswered, final("dog")),
            task(2, final("cat", updated_by=None)),
            {"id": 3, **check},
        ]
    )
    assert (folder.tasks, votes_in(folder)) == (("1", "2"), [("1", "1", "dog")])


def test_a_changed_final_label_is_its_editors_vote(read):
    not_yet_credited = final("dog", now="cat", updated_by=4)
    credited = final("dog", now="cat", completed_by=5)
    folder = read([task(1, final("dog")), task(4, answer(QUORUM, "cat")), task(2, not_yet_credited), task(3, credited)])
    assert votes_in(folder) == [("2", "4", "cat"), ("3", "5", "cat")]


def test_a_persons_later_answer_stands(read):
    later, earlier = (
        answer(1, "cat", updated_at="2026-01-02T00:00:00Z"),
        answer(1, "dog", updated_at="2026-01-01T00:00:00Z"),
    )
    assert votes_in(read([task(1, later, earlier)])) == [("1", "1", "cat")]


def test_one_of_several_questions(read):
    both = answer(1, "dog", result=[SOUND.item("dog"), {**SOUND.item("loud"), "from_name": "level"}])
    with pytest.raises(QuorumError, match="'level', 'sound'; pick one with --question"):
        read([task(1, both)])
    assert votes_in(read([task(1, both)], question="level")) == [("1", "1", "loud")]


def test_a_question_with_several_answers_is_refused(read):
    several = answer(2, "dog", result=[{**SOUND.item("dog"), "value": {"choices": ["dog", "cat"]}}])
    with pytest.raises(QuorumError, match="task 1 has several answers to 'sound'"):
        read([task(1, answer(1, "dog"), several)])


def test_addresses_only_pick_among_the_files_under_media(read, tmp_path):
    for name in ("media/a/x y.wav", "media/b/x y.wav", "media/b/z.wav", "outside.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    addresses = {
        "/data/local-files/?d=clips/a/x%20y.wav": "a/x y.wav",
        "https://example.com/z.wav?signature=1/2": "b/z.wav",
        "/data/upload/3/x y.wav": None,
        "../outside.wav": None,
        str(tmp_path / "outside.wav"): None,
    }
    tasks = [task(id, answer(1, "dog"), note="a dog", audio=address) for id, address in enumerate(addresses)]
    media = tmp_path / "media"
    assert read(tasks, media=media).files == tuple(name and media / name for name in addresses.values())
    with pytest.raises(QuorumError, match="no task names a file under"):
        read(tasks[2:], media=media)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("task,annotator,label", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ([{"id": 1, "audio": "a.wav", "sound": "dog", "annotator": 1}], r"at \[0\]\['data'\].*not JSON-MIN"),
        ({"tasks": []}, "at the top"),
        ([], "has no tasks"),
        ([task(1), task(1)], "same id"),
        ([task(1)], "no answer to a"),
        ([task(1, final("dog"))], "no votes by people"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_cause(read, content, reason):
    with pytest.raises(QuorumError, match=reason):
        read(content)


def test_a_file_past_the_limit_is_not_read(read, monkeypatch):
    monkeypatch.setattr(export, "MAX_EXPORT_BYTES", 10)
    with pytest.raises(QuorumError, match="larger than 10 bytes"):
        read([task(1)])
