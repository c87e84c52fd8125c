"""Clips in a real S3 server and in local files, reached through a real Label Studio's links."""

import base64

import pytest

from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.features import UnreadableMedia
from tests.e2e.observing import finals_of, truth_of, vote
from tests.harness import Quorum
from tests.media.tasks import NAMES, add_source, fetched, new_project, tasks_in


def refusal(*arguments):
    with pytest.raises(UnreadableMedia) as caught:
        fetched(*arguments)
    return str(caught.value)


@pytest.mark.parametrize("presign", [True, False])
def test_any_name_in_a_bucket(label_studio, bucket, presign):
    admin = label_studio.admin
    project = new_project(admin)
    for name in NAMES:
        bucket.put(f"clips/{name}", name.encode())
    add_source(admin, "s3", bucket.storage(project.id, "clips", presign=presign))
    tasks = {task["data"]["audio"].rpartition("/")[2]: task for task in tasks_in(project)}
    # Without presigned links, only Label Studio talks to the bucket.
    hosts = [bucket.host] * presign

    assert "rename the file" in refusal(admin, tasks.pop("why?.wav"), hosts)
    assert [fetched(admin, tasks[name], hosts).decode() for name in NAMES[:-1]] == list(NAMES[:-1])
    task = tasks[NAMES[0]]
    elsewhere = refusal(admin, {**task, "data": {"audio": "s3://other/a.wav"}}, hosts)
    assert elsewhere.startswith("s3://other/a.wav: ")
    assert "add a source storage" in elsewhere
    if presign:
        unlisted = refusal(admin, task)
        assert f"add {bucket.host} to QUORUM_MEDIA_HOSTS" in unlisted
        assert "X-Amz" not in unlisted


def test_any_name_in_local_files_and_uploads(label_studio):
    admin = label_studio.admin
    project = new_project(admin)
    (folder := label_studio.local_files / f"é + #{project.id}").mkdir()
    for name in NAMES:
        (folder / name).write_bytes(name.encode())
    add_source(admin, "localfiles", {"project": project.id, "path": str(folder)})
    uploads = {str(at): (name, name.encode()) for at, name in enumerate(NAMES)}
    admin.http.post(f"/api/projects/{project.id}/import", files=uploads).raise_for_status()
    assert sorted(fetched(admin, task).decode() for task in tasks_in(project)) == sorted(NAMES * 2)


def test_from_a_source_bucket_to_a_target_bucket(label_studio, bucket, simulated_team, account, tmp_path):
    admin = label_studio.admin
    project = new_project(admin, generate_clips(tmp_path, 10, 0))
    *stored, inline = (file.read_bytes() for file in project.clips.files)
    for clip, content in enumerate(stored):
        bucket.put(f"clips/é + #1 clip-{clip}.wav", content)
    add_source(admin, "s3", bucket.storage(project.id, "clips"))
    data_uri = f"data:audio/wav;name=clip-9;base64,{base64.b64encode(inline).decode()}"
    admin.post(f"/api/projects/{project.id}/import", [{"audio": data_uri}])
    admin.post("/api/storages/export/s3", bucket.storage(project.id, "labels", can_delete_objects=True))
    truth = truth_of(project)

    with Quorum(label_studio, tmp_path / "quorum", QUORUM_MEDIA_HOSTS=bucket.host) as quorum:
        quorum.connect(project.id, ["check_rate=0.5", "experts=expert@example.com", "max_votes=1"])
        for id in sorted(truth)[:3]:
            vote(account("expert"), id, truth[id])
        quorum.finish(simulated_team(project, ["careful"] * 2, pace=0.7))
        quorum.wait_until_checks_are_removed(project)
        status = quorum.wait_until_caught_up(project.id)
    assert status["votes_by_purpose"]["repeat"] + status["votes_by_purpose"]["control"] > 0
    assert (status["features"]["done"], status["faults"]) == (10, [])
    archive = bucket.annotations("labels")
    for [final] in finals_of(project).values():
        assert archive[final["id"]]["result"] == final["result"]
    assert {annotation["task"]["id"] for annotation in archive.values()} == truth.keys()
    assert "X-Amz" not in quorum.log.read_text()
