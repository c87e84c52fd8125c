"""Each kind of question, in a live project."""

import csv
import json
import re
from functools import partial
from types import SimpleNamespace

import httpx

from tests.e2e.observing import assert_one_final_label_each, assert_untouched, finals_of, open_ids, own_tasks
from tests.harness import wait_for

EVERY_KIND = """<View>
  <Text name="left" value="$left"/><Text name="right" value="$right"/>
  <Choices name="animal" toName="left" required="true"><Choice value="Dog" alias="d"/><Choice value="Cat"/></Choices>
  <View visibleWhen="choice-selected" whenTagName="animal" whenChoiceValue="Dog">
    <Rating name="size" toName="left"/>
  </View>
  <Choices name="moods" toName="left" choice="multiple">
    <Choice value="calm"/><Choice value="hungry"/><Choice value="loud"/>
  </Choices>
  <Taxonomy name="place" toName="left">
    <Choice value="Inside"><Choice value="Hall"/><Choice value="Barn"/></Choice><Choice value="Outside"/>
  </Taxonomy>
  <Choices name="caption" toName="left" value="$captions"/>
  <Choices name="flag" toName="left"><Choice value="unclear"/><Choice value="cut"/></Choices>
  <Pairwise name="better" toName="left,right"/>
  <Number name="year" toName="left"/>
  <TextArea name="note" toName="left"/>
</View>"""
WITH_SPANS = """<View>
  <Text name="left" value="$left"/>
  <Labels name="spans" toName="left"><Label value="name"/></Labels>
  <Choices name="moods" toName="left" choice="multiple"><Choice value="calm"/><Choice value="loud"/></Choices>
</View>"""
TYPES = {"size": "rating", "place": "taxonomy", "better": "pairwise", "year": "number", "note": "textarea"}


def text_project(studio, config, tasks):
    project = SimpleNamespace(admin=studio.admin)
    project.id = studio.admin.post("/api/projects/", {"title": "Questions", "label_config": config})["id"]
    data = [
        {"left": f"One {n}", "right": f"Other {n}", "captions": [{"value": f"{word} {n}"} for word in ("a", "b", "c")]}
        for n in range(tasks)
    ]
    studio.admin.post(f"/api/projects/{project.id}/import", data)
    return project


def truth(n):
    """The values of task `n`, by question, as the editor stores them."""
    values = {
        "animal": {"choices": ["Cat" if n % 2 else "d"]},
        "size": None if n % 2 else {"rating": 1 + n % 5},
        "moods": {"choices": ["calm", "hungry", "loud"][n % 3 :]},
        "place": {"taxonomy": [["Outside"] if n % 4 else ["Inside", "Barn"]]},
        "caption": {"choices": [f"{'abc'[n % 3]} {n}"]},
        "flag": None if n % 5 else {"choices": ["unclear"]},
        "better": {"selected": "left" if n % 3 else "right"},
        "year": {"number": 1900 + 7 * n},
    }
    return {name: value for name, value in values.items() if value}


def annotation(values):
    return [
        {"from_name": name, "to_name": name if name == "better" else "left", "type": TYPES.get(name, "choices")}
        | {"value": value}
        for name, value in values.items()
    ]


def submit(account, task, result):
    return account.session.post(f"/api/tasks/{task}/annotations/", json={"result": result}).raise_for_status().json()


def values_of(final):
    return {item["from_name"]: item["value"] for item in final["result"]}


def test_a_task_closes_once_each_of_its_questions_is_settled(quorum, label_studio, account, tmp_path):
    project = text_project(label_studio, EVERY_KIND, 18)
    *agreed, split = ids = sorted(own_tasks(project))
    team = [account(f"careful-{number}") for number in (1, 2, 3, 4)]
    quorum.connect(project.id, ["features=none", "check_rate=0"])
    quorum.wait_until_caught_up(project.id)
    # The labels then come due together, which tries the bulk route on answers that Label Studio does not import.
    quorum.kill()
    given = []
    for n, task in enumerate(agreed):
        for turn in range(3):
            values = truth(n) | ({"note": {"text": ["Odd."]}} if n == turn else {})
            if n == 0:
                # Nobody gives all three moods, and each has two votes.
                values["moods"] = {
                    "choices": [mood for at, mood in enumerate(values["moods"]["choices"]) if at != turn]
                }
            given.append(submit(team[(n + turn) % 4], task, annotation(values)))
    given.append(submit(team[3], ids[0], annotation(truth(0) | {"moods": {"choices": ["calm", "loud", "hungry"]}})))
    given += [submit(team[0], split, annotation(truth(17) | {"better": {"selected": "right"}}))]
    given += [submit(team[1], split, annotation(truth(17)))]
    quorum.start()
    status = quorum.wait_until_caught_up(project.id)

    assert (open_ids(project), status["open"], status["faults"]) == ({split}, 1, [])
    settled = {part["name"]: part["sources"]["guess"] for part in status["questions"]}
    assert settled == dict.fromkeys(truth(0), 0) | {"better": 1}
    given += [submit(team[person], split, annotation(truth(17))) for person in (2, 3)]
    quorum.wait_until_caught_up(project.id)

    finals = finals_of(project)
    assert [values_of(finals[task][0]) for task in ids] == [truth(n) for n in range(18)]
    assert_one_final_label_each(project)
    assert_untouched(project, given)

    quorum.run("export", project.id, "--out", tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 18 * 8
    assert {row["question"]: row["label"] for row in rows if row["task"] == str(ids[1])} == {
        **{"animal": "Cat", "size": "", "moods": '["hungry", "loud"]', "place": '[["Outside"]]'},
        **{"caption": "b 1", "flag": "", "better": "left", "year": "1907"},
    }
    quorum.run("export", project.id, "--out", tmp_path / "labels.jsonl")
    records = list(map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines()))
    assert {one["question"]: one["label"] for one in records[8:16]}["moods"] == ["hungry", "loud"]
    assert re.search(r"better +18 of 18", quorum.run("status", project.id))

    quorum.run("export", project.id, "--out", tmp_path / "tasks.json")
    again = text_project(label_studio, EVERY_KIND, 1)
    again.admin.post(f"/api/projects/{again.id}/import", json.loads((tmp_path / "tasks.json").read_text()))
    imported = [one for _, task in sorted(own_tasks(again).items()) for one in task["predictions"]]
    assert list(map(values_of, imported)) == [truth(n) for n in range(18)]

    def shown(question):
        address = f"{quorum.url}/dashboard/projects/{project.id}/tasks"
        query = {"question": question, "list": "agreed", "format": "json"}
        page = httpx.get(address, params=query, auth=("", label_studio.password)).json()
        return next((line["label"] for line in page.get("tasks", ()) if line["task"] == ids[4]), None)

    labels = [wait_for(partial(shown, name), "the figures") for name in ("moods", "place", "caption", "flag")]
    assert labels == ["hungry, loud", "Inside > Barn", "b 4", "(no answer)"]


def test_spans_are_left_to_people_and_a_question_can_be_added(quorum, label_studio, account):
    project = text_project(label_studio, WITH_SPANS, 4)
    first, second, third, fourth = sorted(own_tasks(project))
    team = [account(f"careful-{number}") for number in (1, 2, 3)]
    quorum.connect(project.id, ["features=none", "check_rate=0"])
    span = {
        "from_name": "spans",
        "to_name": "left",
        "type": "labels",
        "value": {"start": 0, "end": 3, "labels": ["name"]},
    }
    given = [submit(person, first, [span, *annotation({"moods": {"choices": ["loud"]}})]) for person in team]
    given += [submit(person, second, [span]) for person in team]
    status = quorum.wait_until_caught_up(project.id)

    assert "Quorum decides 'moods'" in status["remark"]
    assert "does not compare or merge Labels 'spans'" in status["remark"]
    before = finals_of(project)
    assert [values_of(before[task][0]) for task in (first, second)] == [
        {"moods": {"choices": one}} for one in (["loud"], [])
    ]

    added = WITH_SPANS.replace("</View>", '<Rating name="size" toName="left"/></View>')
    project.admin.patch(f"/api/projects/{project.id}/", {"label_config": added})
    quorum.wait_until_caught_up(project.id)
    values = {"moods": {"choices": ["calm"]}, "size": {"rating": 4}}
    given += [submit(person, third, annotation(values)) for person in team]
    quorum.wait_until_caught_up(project.id)

    after = finals_of(project)
    assert (values_of(after.pop(third)[0]), before.pop(third)) == (values, [])
    assert after == before
    assert_untouched(project, given)

    # A final label leaves its blanks out, which a new connection must not take for questions left unresolved.
    for person in team:
        submit(person, fourth, annotation({"size": {"rating": 2}}))
    sources = quorum.wait_until_caught_up(project.id)["sources"]
    before = finals_of(project)
    quorum.run("detach", project.id)
    quorum.connect(project.id, ["features=none"])
    assert (quorum.wait_until_caught_up(project.id)["sources"], finals_of(project)) == (sources, before)
