"""Images, tables, vectors, a registered ONNX model and several inputs together, in live projects."""

import csv
import json

import numpy as np
from typer.testing import CliRunner

from label_studio_quorum.cli import app
from label_studio_quorum.demo.project import Project
from label_studio_quorum.label_studio.client import parsed
from tests.doctor.examining import doctor
from tests.e2e.observing import own_tasks
from tests.harness import Quorum, set_extra_params, wait_for
from tests.plugins.pictures import SHAPES, drawing, saved
from tests.plugins.sounds import encoded, melody
from tests.plugins.test_registered import write_identity

TASKS, VOTED = 20, 14


class Quick(Quorum):
    """Runs its commands in this process, since most of this test's time would go on their imports."""

    def run(self, *arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), env=self.environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout


def config(shown):
    choices = "".join(f'<Choice value="{shape}"/>' for shape in SHAPES)
    return f'<View>{shown}<Choices name="label" toName="shown">{choices}</Choices></View>'


def upload(project, files):
    """The addresses of files that Label Studio serves only with a token."""
    route = f"/api/projects/{project.id}/import?commit_to_project=false"
    ids = parsed(project.admin.http.post(route, files={name: (name, file) for name, file in files.items()}))
    return ["/data/" + project.admin.get(f"/api/import/file-upload/{id}")["file"] for id in ids["file_upload_ids"]]


def rows_for(project):
    """Every field but `text` tells the label. The last task has only a broken image."""
    rng, labels = np.random.default_rng(0), [number % 2 for number in range(TASKS)]
    images = upload(project, {f"{at}.png": saved(drawing(SHAPES[label], at)) for at, label in enumerate(labels)})
    clips = upload(project, {f"{at}.wav": encoded(melody(0.3, pitch=200 + 500 * (at % 2) + at)) for at in range(4)})
    rows = [
        {
            "shape": SHAPES[label],
            "image": images[at],
            "pages": [images[at], images[at - 2]],
            "item": {"dose": 1e-6 * (label + rng.random() / 4), "cost": 1e6 * rng.random(), "note": "n/a"},
            "audio": clips[at % 4],
            "text": "Hello" if at % 4 < 2 else "Good morning",
        }
        for at, label in enumerate(labels)
    ]
    return [*rows, {"shape": "", "image": clips[0], "pages": clips[:1], "item": {}, "audio": images[0], "text": ""}]


def test_the_model_learns_from_each_kind_of_data(label_studio, account, tmp_path):
    write_identity(tmp_path / "colours.onnx", [1, 3, 8, 8])
    (tmp_path / "models.toml").write_text('[colours]\nkind = "image"\npath = "colours.onnx"')
    admin, image = label_studio.admin, '<Image name="shown" value="$image"/>'
    project = Project(admin, admin.post("/api/projects/", {"title": "Data", "label_config": config(image)})["id"], None)
    admin.post(f"/api/projects/{project.id}/import", [{"data": row} for row in rows_for(project)])
    data = {id: task["data"] for id, task in sorted(own_tasks(project).items())}
    for id in list(data)[:VOTED]:
        item = {"from_name": "label", "to_name": "shown", "type": "choices", "value": {"choices": [data[id]["shape"]]}}
        for name in ("careful-1", "careful-2"):
            account(name).session.post(f"/api/tasks/{id}/annotations/", json={"result": [item]}).raise_for_status()
    settings = {"check_rate": 0, "auto_label": False}

    with Quick(label_studio, tmp_path / "quorum", QUORUM_ONNX_MODELS=str(tmp_path / "models.toml")) as quorum:

        def features(shown=None, **more):
            if more:
                set_extra_params(project, **settings, **more)
            if shown:
                admin.patch(f"/api/projects/{project.id}/", {"label_config": config(shown)})
            return quorum.wait_until_caught_up(project.id)["features"]

        def assert_learnt(found, fault):
            assert found["done"] == TASKS
            assert [fault in failure["reason"] for failure in found["unreadable"]] == [True]
            quorum.run(
                "export", project.id, "--out", tmp_path / "labels.jsonl", "--model", tmp_path / "model.safetensors"
            )
            lines = map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())
            guesses = {int(line["task"]): line["label"] for line in lines}
            assert all(guesses[id] == data[id]["shape"] for id in list(data)[VOTED:TASKS])

        quorum.connect(project.id, [f"{key}={json.dumps(value)}" for key, value in settings.items()])
        assert_learnt(features(), "not a JPEG")
        assert "not a JPEG" in doctor(quorum.environment, project.id)["Media"]
        assert_learnt(features('<Image name="shown" valueList="$pages"/>'), "not a JPEG")
        assert features(features="onnx:colours")["done"] == TASKS
        set_extra_params(project, **settings)

        assert_learnt(features('<Table name="shown" value="$item"/>'), "no table")
        with (tmp_path / "tasks.csv").open("w") as file:
            file.write("task,dose\nfirst,0.0000011\nsecond,0.0000001")
        quorum.run("classify", tmp_path / "model.safetensors", tmp_path, "--out", tmp_path / "new.csv")
        with (tmp_path / "new.csv").open() as file:
            assert [row["label"] for row in csv.DictReader(file)] == ["cross", "ring"]

        assert_learnt(features('<Text name="shown" value="$text"/><Audio name="clip" value="$audio"/>'), "audio")

        assert features('<Video name="shown" value="$image"/>')["total"] == 0
        for at, id in enumerate(list(data)[:TASKS]):
            vector = np.random.default_rng(at).normal(3 * (at % 2), 1, 8).tolist()
            admin.patch(f"/api/tasks/{id}/", {"data": data[id] | {"clip": vector}})
        wait_for(lambda: features()["done"] == TASKS, "the vectors to be found")
        assert_learnt(features(), "no list of finite numbers")
