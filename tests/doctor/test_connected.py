"""The faults of a connected project, each caused on a real Label Studio."""

import time
from pathlib import Path

from sqlalchemy import update

from label_studio_quorum.doctor import examine
from label_studio_quorum.label_studio.project import SECRET_HEADER
from label_studio_quorum.store import standing
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.tables import ProjectRow
from tests.doctor.examining import answering, doctor
from tests.e2e.observing import settings_of, tasks_of
from tests.harness import Quorum, wait_for


def everything_in(project):
    admin, id = project.admin, project.id
    models = admin.get(f"/api/projects/{id}/model-versions/", extended="true", include_live_models="true")
    return settings_of(project), tasks_of(project), models, admin.get("/api/webhooks/", project=id)


def test_what_others_break_is_named_and_left_as_it_is(quorum, audio_project, monkeypatch):
    project = audio_project(6)
    admin, path = project.admin, f"/api/projects/{project.id}/"
    environment = quorum.environment | {"QUORUM_PORT": str(quorum.port)}
    assert doctor(environment, project.id).keys() == {"Connection"}
    quorum.connect(project.id)
    quorum.wait_until_caught_up(project.id)
    wait_for(lambda: len(everything_in(project)[2]["static"]) == 1, "Quorum to delete its old order")
    before = everything_in(project)
    assert quorum.run("doctor", project.id).endswith("Found no fault.\n")
    assert doctor(environment, project.id, "--url", quorum.url) == {}
    assert doctor(environment, project.id, QUORUM_DATA_DIR=str(quorum.log.with_name("elsewhere"))) == {}
    assert everything_in(project) == before

    # A running server would mend each of these within seconds.
    quorum.kill()

    def faults():
        found = doctor(environment, project.id)
        assert "start `quorum serve`" in found.pop("Backend")
        return found

    assert faults() == {}
    with monkeypatch.context() as later:
        later.setattr(standing, "STALE_SECONDS", -60)
        assert "min ago" in faults()["Sync"]

    unconnected = admin.post("/api/projects/", {"title": "Not connected"})["id"]
    # The rest of this Label Studio's projects belong to other tests.
    monkeypatch.setattr(examine, "project_ids", lambda client: [unconnected, project.id])
    assert doctor(environment).keys() == {"Backend"}

    [webhook] = (one for one in admin.get("/api/webhooks/", project=project.id) if one["is_active"])
    for change, flaw in [
        ({"headers": {SECRET_HEADER: "guessed"}}, "lacks the project's secret"),
        ({"send_for_all_actions": False}, "only some events"),
        ({"is_active": False}, "switched off"),
    ]:
        admin.patch(f"/api/webhooks/{webhook['id']}/", change)
        assert flaw in faults()["Webhook"]
    admin.delete(f"/api/webhooks/{webhook['id']}/")
    assert "is missing" in faults()["Webhook"]

    order, task = before[0]["model_version"], min(before[1])
    admin.post("/api/predictions/", {"task": task, "model_version": "theirs", "result": []})
    for change, flaw in [
        ({"model_version": "theirs"}, "'theirs' order the queue"),
        ({"model_version": "Quorum"}, "live model"),
        # Saving the Annotation settings page does this.
        ({"show_collab_predictions": False}, "no model version"),
    ]:
        admin.patch(path, change)
        assert flaw in faults()["Order"]
    admin.patch(path, {"model_version": order})
    everything = {"selectedItems": {"all": True, "excluded": []}}
    admin.post("/api/dm/actions", everything, id="delete_tasks_predictions", project=project.id)
    assert "were deleted" in faults()["Order"]

    admin.patch(path, {"sampling": "Sequential sampling", "maximum_annotations": 3})
    broken = everything_in(project)
    changed = faults()["Project settings"]
    assert 'sampling is "Sequential sampling"' in changed
    assert "maximum_annotations is 3 in place of 1" in changed
    assert everything_in(project) == broken

    quorum.start()
    quorum.wait_until_caught_up(project.id)
    assert doctor(environment, project.id) == {}

    quorum.kill()
    # Another server has taken the address, or a proxy stands there with nothing behind it.
    for status, flaw in [(404, "does not answer as Quorum"), (403, "does not answer as Quorum"), (502, "a proxy")]:
        with answering(lambda request: "<html></html>", status, quorum.port):
            assert flaw in doctor(environment, project.id)["Backend"]

    with Store(Path(environment["QUORUM_DATA_DIR"])).engine.begin() as connection:
        connection.execute(update(ProjectRow).values(stage="detaching"))
    assert f"half detached; run `quorum detach {project.id}` again" in faults()["Sync"]

    admin.delete(f"/api/ml/{before[2]['live'][0]['id']}")
    assert f"quorum detach {project.id}" in faults()["Connection"]


def test_the_backends_address_password_and_settings(label_studio, audio_project, tmp_path):
    project, admin = audio_project(2), label_studio.admin
    (target := label_studio.local_files / f"target-{project.id}").mkdir()
    admin.post("/api/storages/export/localfiles", {"project": project.id, "path": str(target), "title": "Archive"})
    with Quorum(label_studio, tmp_path, QUORUM_BASIC_AUTH="studio:hunter2") as quorum:
        environment = quorum.environment | {"QUORUM_PORT": str(quorum.port)}
        assert doctor(environment, project.id).keys() == {"Connection"}
        # 127.0.0.1 as one number is a name with no dot that any machine resolves.
        dotless = f"http://studio:hunter2@2130706433:{quorum.port}"
        form = {"project": project.id, "url": dotless, "extra_params": '{"features": "none"}'}
        backend = admin.post("/api/ml/", form)["id"]
        since = time.time()
        wait_for(lambda: admin.get("/api/predictions/", project=project.id), "the project to be taken over")
        wait_for(lambda: quorum.caught_up(project.id, since), "Quorum to catch up")

        faults = doctor(environment, project.id)
        assert faults.keys() == {"Webhook", "Sync"}
        assert "host name '2130706433'; give the backend's URL an IP address" in faults["Webhook"]
        assert "'Archive' would keep their copies" in faults["Sync"]
        assert "webhook" not in faults["Sync"]
        assert "hunter2" not in str(faults)

        quorum.kill()
        quorum.environment["QUORUM_BASIC_AUTH"] = "studio:changed"
        quorum.start()
        assert "refuses Label Studio's password" in doctor(environment, project.id)["Backend"]

    # Settings that Quorum refuses get stored only while something else answers for it, such as an older release.
    version = admin.get(f"/api/ml/{backend}")["model_version"]
    with answering(lambda request: f'{{"model_version": "{version}"}}') as older:
        admin.patch(f"/api/ml/{backend}", {**form, "url": older, "extra_params": '{"agreemnt": 0.9}'})
        assert "did you mean 'agreement'" in doctor(environment, project.id)["Settings"]
    admin.delete(f"/api/ml/{backend}")
