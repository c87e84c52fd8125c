import httpx
import pytest

from label_studio_quorum.demo.processes import free_port
from label_studio_quorum.label_studio import tasks
from label_studio_quorum.label_studio.accounts import token_of
from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError
from label_studio_quorum.label_studio.project import Project

WHOAMI = "/api/current-user/whoami"


def test_a_personal_token_is_traded_again_when_its_access_token_is_refused(label_studio, account):
    holder = account("token-holder")
    client = LabelStudio(label_studio.url, f" {token_of(holder.session)}\n")
    assert client.get(WHOAMI)["id"] == holder.id
    client.auth._access = "expired"
    assert client.get(WHOAMI)["id"] == holder.id


def test_a_new_token_revokes_the_one_that_was_lost(label_studio, account):
    holder = account("token-holder")
    lost, new = token_of(holder.session), token_of(holder.session)
    assert LabelStudio(label_studio.url, new).get(WHOAMI)["id"] == holder.id
    with pytest.raises(LabelStudioError, match="refused the token") as refusal:
        LabelStudio(label_studio.url, lost).get(WHOAMI)
    assert lost not in str(refusal.value)


def test_errors_name_the_fix(label_studio):
    with pytest.raises(LabelStudioError, match="set LABEL_STUDIO_API_KEY"):
        LabelStudio(label_studio.url, "wrong").get(WHOAMI)
    with pytest.raises(LabelStudioError, match="check that it is running") as error:
        LabelStudio(f"http://127.0.0.1:{free_port()}", "token").post(WHOAMI)
    assert error.value.may_pass


def test_a_read_is_retried_and_a_write_is_not():
    statuses = [503, 200, 503, 200]
    client = LabelStudio("http://127.0.0.1:1", "token")
    faults = httpx.MockTransport(lambda request: httpx.Response(statuses.pop(0), json={"read": True}))
    client.http = httpx.Client(base_url=client.url, transport=faults)
    assert client.get("/api/") == {"read": True}
    with pytest.raises(LabelStudioError, match="503"):
        client.post("/api/")
    assert statuses == [200]


def test_paging_misses_no_task_when_an_earlier_one_is_deleted(audio_project, monkeypatch):
    monkeypatch.setattr(tasks, "PAGE_SIZE", 2)
    monkeypatch.setattr(tasks, "IDS_A_REQUEST", 3)
    project = audio_project(7)
    ids, reader = sorted(task["id"] for task in project.tasks()), Project(project.admin, project.id).tasks
    reading = reader.changed(None)
    first = next(reading).stamp.id
    project.admin.delete(f"/api/tasks/{first}/")
    assert [first, *(task.stamp.id for task in reading)] == ids
    assert [task.stamp.id for task in reader.by_id(ids)] == ids[1:]
