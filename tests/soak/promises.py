"""What must hold at the end of a soak, whatever happened in it."""

from collections import Counter

from sqlalchemy import select

from label_studio_quorum.demo.project import is_check, label_in
from label_studio_quorum.label_studio.versions import role_of
from label_studio_quorum.store.tables import AnnotatorRow, TaskRow, VoteRow
from tests.e2e.observing import KEPT_FIELDS, quorum_accounts, source_of, tasks_of

THEIR_VERSION = "theirs"


def assert_promises(project, people, store, imported, prelabelled):
    """`imported` is the data of each of the team's tasks, by id and creation time. Returns the labels' sources."""
    tasks, own, key = tasks_of(project), quorum_accounts(project), store.project(project.id).key
    with store.session() as session:
        rows = {row.number: row for row in session.scalars(select(TaskRow).filter_by(project=key, deleted=False))}
        user = {row.number: row.id for row in session.scalars(select(AnnotatorRow).filter_by(project=key))}
        votes = list(session.scalars(select(VoteRow).filter_by(project=key)))

    _assert_none("checks are stranded", [id for id, task in tasks.items() if is_check(task)])
    assert {(id, task["created_at"]): task["data"] for id, task in tasks.items()} == imported, "tasks differ"
    _assert_none("tasks are stranded open", [id for id, task in tasks.items() if not task["is_labeled"]])

    _assert_none("answers were refused", people.refused)
    theirs = {
        one["id"]: one for task in tasks.values() for one in task["annotations"] if one["completed_by"] not in own
    }
    on_tasks = [one for one in people.submitted if one.task in imported]
    given = Counter((one.author, one.task[0], one.label) for one in on_tasks)
    held = Counter((one["completed_by"], one["task"], _label(one)) for one in theirs.values())
    _assert_same("answers in Label Studio", given, held)
    acknowledged = [one.annotation for one in on_tasks if one.annotation]
    changed = [one for one in acknowledged if any(theirs[one["id"]][field] != one[field] for field in KEPT_FIELDS)]
    _assert_none("answers were changed", changed)
    counted = Counter((user[vote.annotator], rows[vote.task].id, vote.value) for vote in votes if not vote.check)
    _assert_same("votes in the store", given, counted)
    on_checks = Counter((one.author, one.label) for one in people.submitted if one.task not in imported and one.label)
    kept = Counter((user[vote.annotator], vote.value) for vote in votes if vote.check)
    _assert_same("answers to checks", on_checks, kept)

    finals = [(id, one) for id, task in tasks.items() for one in task["annotations"] if one["completed_by"] in own]
    decided = Counter((row.id, *row.answers.get("label", ())) for row in rows.values())
    _assert_same("final labels", decided, Counter((id, source_of(one), _label(one)) for id, one in finals))
    assert sorted(id for id, _ in finals) == sorted(tasks), "a task has no final label, or several"
    assert len({one["completed_by"] for _, one in finals}) == 1, "Quorum has made a second account"

    versions = Counter(one["model_version"] for task in tasks.values() for one in task["predictions"])
    assert versions.pop(THEIR_VERSION) == prelabelled, "the team's predictions differ"
    assert list(map(role_of, versions)) in ([], ["order"]), f"prediction versions are stranded: {versions}"
    return Counter(source_of(one) for _, one in finals)


def _label(annotation):
    return None if annotation["was_cancelled"] else label_in(annotation["result"])


def _assert_none(what, found):
    assert not found, f"{what}: {found}"


def _assert_same(what, expected, found):
    assert expected == found, f"{what}: missing {expected - found}, and unexpected {found - expected}"
