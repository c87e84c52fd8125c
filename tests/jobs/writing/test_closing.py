import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_quorum.jobs.writing.closing import in_turn, steps_for
from label_studio_quorum.label_studio.final_labels import Verdict
from label_studio_quorum.store.tables import TaskRow

DOG = {"sound": Verdict("dog", "agreed", 0.95, 2)}


def final(label="dog"):
    return {"id": 1, "author": 9, "answers": {"sound": ["agreed", label]}}


def task(number=0, **state):
    return TaskRow(project=1, number=number, id=1, created_at="", **state)


def carry_out(steps):
    """Label Studio's rule: writing an annotation recounts `is_labeled`, and a PATCH is stored as it is sent."""
    row = steps.task
    row.finals = [one for one in row.finals if not any(one is gone for gone in steps.remove)]
    if steps.change or steps.add:
        row.finals = [final((steps.change or steps.add)["sound"].label)]
    if steps.remove or steps.change or steps.add:
        row.is_labeled = row.authors + bool(row.finals) >= row.overlap
    if steps.overlap is not None:
        row.overlap, row.is_labeled = steps.overlap, not steps.stays_open


def test_closing_after_a_vote_takes_one_request():
    steps = steps_for(task(authors=2, slots=2, overlap=2, is_labeled=True), DOG, wants_vote=False)
    assert (steps.add, steps.remove, steps.overlap) == (DOG, [], None)


def test_two_answers_by_one_person_still_leave_a_slot():
    assert steps_for(task(authors=1, slots=2, overlap=2), None, wants_vote=True).overlap == 3


def test_a_task_that_waits_for_its_next_vote_is_reopened_before_a_backlog_of_labels():
    rank = np.array([-1, -1, 2, 1, 0])
    due = [
        steps_for(task(number, authors=1, slots=1, overlap=1, is_labeled=True), DOG if place < 0 else None, place >= 0)
        for number, place in enumerate(rank)
    ]
    waiting, rest = in_turn(due, {1, 2, 3}, rank)
    assert [[steps.task.number for steps in part] for part in (waiting, rest)] == [[3, 2], [1, 0, 4]]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(
    authors=st.integers(0, 4),
    slots=st.integers(0, 5),
    overlap=st.integers(0, 6),
    is_labeled=st.booleans(),
    labels=st.lists(st.sampled_from(["dog", "cat"]), max_size=3),
    wanted=st.sampled_from(["open", "closed", "parked"]),
)
def test_one_pass_reaches_the_wanted_state_and_a_second_writes_nothing(
    authors, slots, overlap, is_labeled, labels, wanted
):
    row = task(authors=authors, slots=slots, overlap=overlap, is_labeled=is_labeled, finals=[*map(final, labels)])
    aim = DOG if wanted == "closed" else None, wanted == "open"
    carry_out(steps_for(row, *aim))

    assert row.finals == ([final()] if wanted == "closed" else [])
    assert row.is_labeled == (wanted != "open") == (row.authors + len(row.finals) >= row.overlap)
    assert wanted != "open" or row.slots < row.overlap
    assert not steps_for(row, *aim)
