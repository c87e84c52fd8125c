"""A running server, large requests from a real Label Studio, and what it lets out."""

import socket

import httpx

from label_studio_quorum.server.app import MAX_BATCH_BYTES
from tests.e2e.observing import tasks_of, truth_of, vote
from tests.harness import Quorum, wait_for


def test_large_requests_are_served_and_no_secret_gets_out(label_studio, audio_project, account, tmp_path):
    project, admin = audio_project(20), label_studio.admin
    truth = truth_of(project)
    # The poll is too slow to be of help, so it is the webhook that is tested.
    with Quorum(label_studio, tmp_path, QUORUM_POLL_SECONDS="3000", QUORUM_BASIC_AUTH="studio:hunter2") as quorum:
        with socket.socket() as caller:
            caller.settimeout(2)
            # Also loopback, and answered by a server that listens on every address.
            assert caller.connect_ex(("127.0.0.2", quorum.port))

        for id, label in truth.items():
            vote(account("careful-1"), id, label)
        quorum.connect(project.id, ["features=is09"])
        wait_for(lambda: quorum.status(project.id)["caught_up"], "the model")
        [webhook] = (one for one in admin.get("/api/webhooks/", project=project.id) if one["is_active"])
        admin.patch(f"/api/webhooks/{webhook['id']}/", {"send_payload": True})
        signed = f"http://user:hunter2@127.0.0.1:{quorum.port}/clip.wav?signature=hunter2"
        admin.post(f"/api/projects/{project.id}/import", [{"audio": signed, "notes": "a" * MAX_BATCH_BYTES}])
        status = wait_for(lambda: (now := quorum.status(project.id))["features"]["failed"] and now, "the import")

        # Too large for one batch, so Label Studio is made to ask for each task in turn.
        everything = {"selectedItems": {"all": True, "excluded": []}}
        admin.post("/api/dm/actions", everything, id="retrieve_tasks_predictions", project=project.id)
        tasks = tasks_of(project)
        assert all(any(shown["result"] for shown in tasks[id]["predictions"]) for id in truth)

        pages = [
            httpx.get(f"{quorum.url}/dashboard/projects/{project.id}/{page}", auth=("", label_studio.password))
            for page in ("", "settings", "tasks", f"tasks/{max(tasks)}/media")
        ]
    admin.delete(f"/api/tasks/{max(tasks)}/")
    assert [page.status_code for page in pages] == [200, 200, 200, 502]
    said = f"{quorum.log.read_text()}{status}{''.join(page.text for page in pages)}"
    assert "QUORUM_MEDIA_HOSTS" in said
    for secret in ("hunter2", label_studio.token, label_studio.password, *webhook["headers"].values()):
        assert secret not in said
