"""Forms of several kinds, answered by simulated annotators straight into a mirror."""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.jobs.deciding.decider import Decider, settings_for
from label_studio_quorum.jobs.reading.intake import Intake
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.tasks import Annotation, RemoteTask, Stamp
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror

PEOPLE = SimpleNamespace(is_quorum=lambda id: False, email=lambda id: f"simulated-{id}@example.com")
NOW = 1_800_000_000.0


def choices(name, labels, attributes="", tag="Choices"):
    listed = "".join(f'<Choice value="{label}"/>' for label in labels)
    return f'<{tag} name="{name}" toName="clip" {attributes}>{listed}</{tag}>'


def item(name, **value):
    return {"from_name": name, "value": value}


def play(folder, tags, data, answer, people=6, features=None, at_once=12, **settings):
    """`answer(task, person)` is a result. Returns the tasks' rows, the annotations bought and the last remark."""
    store, config = Store(folder), f'<View><Video name="clip" value="$clip"/>{tags}</View>'
    with closing(Mirror(store, store.enrol(1, "then", 0).key)) as mirror:
        mirror.project.label_config, mirror.project.stage, form = config, "running", parse_form(config)
        for question in form.questions:
            mirror.add_question(question.name, None)
        given, bought = [[] for _ in data], 0

        def file(task):
            remote = RemoteTask(Stamp(task + 1, "then", "", 1, False), data[task], {}, tuple(given[task]))
            Intake(mirror, form, PEOPLE).file(remote)

        for task in range(len(data)):
            file(task)
        decider = Decider(
            None, mirror, settings_for(config, json.dumps({**settings, "features": "none"})), lambda: None
        )
        if features is not None:
            known = Features(features.astype(np.float32), np.ones(len(data), dtype=bool))
            decider.features = SimpleNamespace(collect=lambda: known, busy=False)
        while True:
            queue = decider.decide(False, NOW).plan.queue.tolist()
            for part in decider._panel.parts:
                # A model takes effect at the same vote in every run.
                part.learner._running and part.learner._running.result()
            if not (queue or decider.busy):
                return mirror.tasks, bought, decider.remark
            for task in queue[:at_once]:
                left = sorted(set(range(1, people + 1)) - {one.author for one in given[task]})
                person, bought = left[bought % len(left)], bought + 1
                when = NOW - 100 + bought / 100
                given[task].append(Annotation(bought, person, None, answer(task, person), False, False, 1, when, False))
                file(task)


def labels_of(tasks, name):
    return [task.answers.get(name, (None, None))[1] for task in tasks]


@pytest.mark.parametrize(("options", "ticks", "slip"), [(5, 1.5, 0.05), (40, 8, 0.03)])
def test_ticks_are_as_right_as_five_votes_for_fewer(tmp_path, options, ticks, slip):
    rng, names = np.random.default_rng(0), np.array([f"c{number:02d}" for number in range(options)])
    truth = rng.random((150, options)) < ticks / options
    votes = truth ^ (rng.random((7, *truth.shape)) < slip)
    votes[6] = rng.random(truth.shape) < ticks / options

    tags = choices("tags", names, 'choice="multiple"')
    tasks, bought, _ = play(tmp_path, tags, [{}] * 150, lambda t, p: [item("tags", choices=[*names[votes[p, t]]])])

    right = np.mean(
        [json.loads(label) == [*names[row]] for label, row in zip(labels_of(tasks, "tags"), truth, strict=True)]
    )
    majority = ((votes[2:].sum(axis=0) > 2) == truth).all(axis=1).mean()
    assert right >= majority - 0.03
    assert bought < 4.5 * 150


def test_a_taxonomy_with_more_answers_than_labels(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.integers(400, size=250)
    votes = np.where(rng.random((7, 250)) < 0.9, truth, rng.integers(400, size=(7, 250)))
    tags = choices("kind", range(400), 'maxUsages="1"', "Taxonomy")
    tasks, bought, _ = play(
        tmp_path, tags, [{}] * 250, lambda t, p: [item("kind", taxonomy=[[str(votes[p, t])]])], at_once=50
    )
    right = np.mean([label == f'[["{true}"]]' for label, true in zip(labels_of(tasks, "kind"), truth, strict=True)])
    assert right > 0.9
    assert bought < 3 * 250


def test_a_number_with_no_scale_ends_as_one_that_people_gave(tmp_path):
    years = np.random.default_rng(0).integers(1500, 2020, size=300).tolist()
    tags = '<Number name="year" toName="clip"/>'
    tasks, _, _ = play(tmp_path, tags, [{}] * 300, lambda t, p: [item("year", number=years[t])], at_once=60)
    assert labels_of(tasks, "year") == list(map(str, years))


def test_a_condition_and_a_blank_follow_the_consensus(tmp_path):
    when = 'visibleWhen="choice-selected" whenTagName="sound" whenChoiceValue="dog"'
    tags = choices("sound", ["dog", "cat"]) + choices("size", "SL", when) + choices("flag", ["noisy"])
    tags += '<Rating name="stars" toName="clip"/>'

    def answer(task, person):
        # One simulated annotator is wrong on everything, and alone in giving stars.
        wrong = person == 1
        dog, noisy = (task % 2 == 0) != wrong, (task % 5 == 0) != wrong
        result = [item("sound", choices=["dog" if dog else "cat"]), *[item("flag", choices=["noisy"])] * noisy]
        return result + [item("size", choices=["SL"[task % 4 // 2]])] * dog + [item("stars", rating=1)] * wrong

    tasks, _, _ = play(tmp_path, tags, [{}] * 40, answer, min_votes=2)
    assert labels_of(tasks, "sound") == ["dog", "cat"] * 20
    assert labels_of(tasks, "size") == ["S", None, "L", None] * 10
    assert labels_of(tasks, "flag") == ["noisy", "", "", "", ""] * 8
    assert labels_of(tasks, "stars") == [None] * 40
    assert "guess" not in {task.source for task in tasks}


@pytest.mark.parametrize(
    ("beside", "extra", "by_model"),
    [
        (choices("second", "xy"), lambda task: [item("second", choices=["xy"[task % 2]])], True),
        (
            choices("second", "wxyz", 'choice="multiple"'),
            lambda task: [item("second", choices=[*"xyz"[task % 2 :]])],
            True,
        ),
        (choices("second", "xy"), lambda task: [item("second", choices=["xy"[hash((task, 1)) // 7 % 2]])], False),
        ('<TextArea name="why" toName="clip"/>', lambda task: [item("why", text=["Odd."])] * (task % 9 == 0), True),
        ('<TextArea name="why" toName="clip"/>', lambda task: [item("why", text=["What is said."])], False),
        ('<Labels name="spans" toName="clip"/>', lambda task: [], False),
    ],
    ids=["two questions", "ticks", "one that it cannot learn", "a note", "a note on every task", "spans"],
)
def test_the_model_finishes_a_task_only_if_it_can_give_all_that_is_needed(tmp_path, beside, extra, by_model):
    count = 400
    features = np.eye(4)[np.arange(count) % 4] + np.random.default_rng(0).normal(0, 0.05, (count, 4))

    def answer(task, person):
        return [item("first", choices=["abcd"[task % 4]]), *extra(task)]

    tasks, _, remark = play(
        tmp_path,
        choices("first", "abcd") + beside,
        [{}] * count,
        answer,
        features=features,
        at_once=20,
        auto_label_error=0.2,
    )
    machine = [task for task in tasks if "machine" in [source for source, _ in task.answers.values()]]
    assert len(machine) > count / 3 if by_model else not machine
    assert all(task.answers["first"][1] == "abcd"[task.number % 4] and not task.authors for task in machine)
    assert bool(remark) == (not by_model and "Choices" not in beside)


def noisy(count, labels, right):
    """Shape (people + 1, tasks). The truth goes through the labels in turn."""
    rng = np.random.default_rng(0)
    picks = np.where(rng.random((9, count)) < right, np.arange(count), rng.integers(99, size=(9, count)))
    return np.array(list(labels))[picks % len(labels)].tolist()


def test_questions_that_nobody_fills_in_cost_no_vote(tmp_path):
    votes, first = noisy(300, "abcd", 0.92), choices("first", "abcd")
    features = np.eye(4)[np.arange(300) % 4] + np.random.default_rng(0).normal(0, 0.05, (300, 4))
    unused = choices("flag", "x") + '<Rating name="stars" toName="clip"/>' + choices("tags", "xy", 'choice="multiple"')
    (alone, cost, _), (beside, bought, _) = (
        play(
            tmp_path / name,
            tags,
            [{}] * 300,
            lambda task, person: [item("first", choices=[votes[person][task]])],
            features=features,
            auto_label_error=0.2,
        )
        for name, tags in (("alone", first), ("beside", unused + first))
    )
    assert (bought, [task.source for task in beside]) == (cost, [task.source for task in alone])
    assert sum(task.source == "machine" for task in beside) > 100


@pytest.mark.parametrize("budget", [None, 150])
def test_answers_that_hide_a_question_count_towards_its_limits(tmp_path, budget):
    first, second = noisy(60, "ab", 0.8), noisy(60, "xyz", 0.5)
    tags = choices("first", "ab") + choices("second", "xyz", 'whenChoiceValue="a"')

    def answer(task, person):
        return [item("first", choices=[first[person][task]]), item("second", choices=[second[person][task]])]

    tasks, bought, _ = play(tmp_path, tags, [{}] * 60, answer, people=8, at_once=5, max_votes=3, budget=budget)
    assert np.mean([task.authors > 3 for task in tasks]) < 0.05
    assert bought <= 154 if budget else "guess" not in {task.source for task in tasks}


def test_an_expert_has_the_last_word_on_a_blank_and_a_decoy_is_no_number(tmp_path):
    tags = choices("sound", ["dog", "cat", "3"]) + '<Rating name="stars" toName="clip"/>'

    def answer(task, person):
        return [item("sound", choices=["dog"]), *[item("stars", rating=3)] * ((person == 3) == (task % 2 == 0))]

    settings = {"experts": ["simulated-3@example.com"], "decoy_labels": ["3"], "min_votes": 3}
    tasks, _, _ = play(tmp_path, tags, [{}] * 12, answer, people=3, **settings)
    assert labels_of(tasks, "stars") == ["3", None] * 6
