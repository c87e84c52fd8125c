"""Text in a live project."""

import base64
import csv

from label_studio_quorum.demo.project import Project
from label_studio_quorum.label_studio.client import parsed
from tests.e2e.observing import assert_one_final_label_each, open_ids, own_tasks
from tests.harness import wait_for

TOPICS = {
    "delivery": [
        "My parcel is {} days late.",
        "The courier lost {} of my packages.",
        "Mein Paket ist {} Tage zu spät.",
    ],
    "food": ["The soup needs {} spoons of salt.", "We ate {} tasty pizzas.", "Hemos comido {} pizzas muy ricas."],
}


def config(tag, attributes):
    choices = "".join(f'<Choice value="{topic}"/>' for topic in TOPICS)
    return f'<View><{tag} name="shown" {attributes}/><Choices name="label" toName="shown">{choices}</Choices></View>'


def upload(project, page):
    """The address of a file that Label Studio serves only with a token."""
    route, files = f"/api/projects/{project.id}/import?commit_to_project=false", {"file": ("page.html", page)}
    [id] = parsed(project.admin.http.post(route, files=files))["file_upload_ids"]
    return "/data/" + project.admin.get(f"/api/import/file-upload/{id}")["file"]


def test_the_model_learns_from_a_projects_text(quorum, label_studio, account, tmp_path):
    admin = label_studio.admin
    made = admin.post("/api/projects/", {"title": "Text", "label_config": config("Text", 'value="$body"')})
    project = Project(admin, made["id"], clips=None)
    rows = [
        {"body": sentence.format(number), "topic": topic, "english": place < 2}
        for topic, sentences in TOPICS.items()
        for place, sentence in enumerate(sentences)
        for number in range(2, 8)
    ]
    rows.append({"body": " ", "topic": "food", "english": False})
    for row in rows:
        row["link"] = f"data:text/html;base64,{base64.b64encode(('<p>' + row['body']).encode()).decode()}"
    rows[0]["link"] = f"http://127.0.0.1:{quorum.port}/page.html"
    rows[1]["link"] = upload(project, b"<p>The parcel never came.</p>")
    admin.post(f"/api/projects/{project.id}/import", [{"data": row} for row in rows])
    data = {id: task["data"] for id, task in own_tasks(project).items()}
    quorum.connect(project.id, ["check_rate=0", "auto_label=false"])
    quorum.wait_until_caught_up(project.id)

    english = {id for id in data if data[id]["english"]}
    for id in english:
        item = {"from_name": "label", "to_name": "shown", "type": "choices", "value": {"choices": [data[id]["topic"]]}}
        for name in ("careful-1", "careful-2"):
            account(name).session.post(f"/api/tasks/{id}/annotations/", json={"result": [item]}).raise_for_status()
    status = quorum.wait_until_caught_up(project.id)
    assert (status["features"]["done"], status["features"]["failed"]) == (36, 1)
    assert open_ids(project) == data.keys() - english
    assert_one_final_label_each(project)
    quorum.run("export", project.id, "--out", tmp_path / "labels.csv", "--model", tmp_path / "model.safetensors")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        foreign = [row for row in csv.DictReader(file) if int(row["task"]) not in english and row["body"].strip()]
    assert len(foreign) == 12
    assert all(float(row[f"p_{row['topic']}"]) > 0.6 for row in foreign)
    texts = [f"--text={row['body']}" for row in foreign]
    quorum.run("classify", tmp_path / "model.safetensors", *texts, "--out", tmp_path / "new.csv")
    with (tmp_path / "new.csv").open(encoding="utf-8") as file:
        for saved, live in zip(csv.DictReader(file), foreign, strict=True):
            assert saved["label"] == live["label"]
            assert abs(float(saved["confidence"]) - float(live["confidence"])) < 1e-3

    linked = config("HyperText", 'value="$link" valueType="url"')
    admin.patch(f"/api/projects/{project.id}/", {"label_config": linked})
    wait_for(lambda: quorum.wait_until_caught_up(project.id)["features"]["failed"] >= 2, "the links to be fetched")
    features = quorum.status(project.id)["features"]
    assert features["done"] == 35
    private, empty = (failure["reason"] for failure in features["unreadable"])
    assert "is on a private address" in private
    assert "empty" in empty
