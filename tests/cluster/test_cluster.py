"""Two servers and two workers on a real Label Studio, while each part is killed in turn."""

import json

import httpx
import pytest

from label_studio_quorum.demo.project import label_in
from tests.cluster.harness import Cluster
from tests.doctor.examining import doctor
from tests.e2e.observing import assert_one_final_label_each, assert_untouched, settings_of, tasks_of, truth_of, vote
from tests.harness import wait_for


@pytest.fixture
def cluster(label_studio, tmp_path, postgres, redis):
    # Polls are too slow to be of help, so events and recovery are what is tested.
    environment = {"QUORUM_POLL_SECONDS": "3000", "QUORUM_DASHBOARD_PASSWORD": ""}
    with Cluster(label_studio, tmp_path, postgres, redis, **environment) as running:
        yield running
        print(running.logs())


def test_work_goes_on_whatever_is_killed(cluster, audio_project, account):
    project, other = audio_project(26, maximum_annotations=3), audio_project(2, seed=1)
    truth, answers, before = truth_of(project), [], settings_of(project)
    unanswered, [first, second] = sorted(truth), cluster.servers

    def answer():
        task = unanswered.pop(0)
        answers.append(vote(account("careful-1"), task, truth[task]))
        return task

    def wait_for_label(task):
        wait_for(lambda: project.final_labels()[task], f"the label of task {task}")

    def predict(server, **changes):
        body = {"project": project.id, "tasks": [{**last, **changes}]}
        return httpx.post(f"{server.url}/predict", json=body).raise_for_status().json()["results"][0]

    def event(server):
        return httpx.post(f"{server.url}/webhook", json={"action": "ANNOTATION_CREATED"}, headers=secret).status_code

    cluster.connect(project.id, ["check_rate=0"])
    cluster.connect(other.id, ["features=none"])
    assert cluster.worker_of(project.id) is not cluster.worker_of(other.id)
    for _ in range(20):
        answer()
    assert cluster.wait_until_caught_up(project.id)["features"]["done"] == 26
    last, secret = tasks_of(project)[max(truth)], project.admin.get("/api/webhooks/", project=project.id)[0]["headers"]
    [guess] = wait_for(lambda: predict(second), "predictions on the server that Label Studio never calls")
    assert label_in(guess["result"]) in project.clips.labels
    assert predict(second, data={"audio": "?"}) == predict(second, id=2**70) == []
    assert doctor(cluster.environment, project.id) == {}

    password = cluster.run("password").strip()
    cookies = httpx.post(f"{first.url}/dashboard/login", data={"password": password}).cookies
    page = f"{second.url}/dashboard/projects/{project.id}/"
    assert httpx.get(page, cookies=cookies).status_code == 200

    cluster.worker_of(project.id).kill()
    wait_for_label(answer())
    [survivor] = (worker for worker in cluster.workers if worker.projects())
    assert survivor.projects() == {project.id, other.id}

    # One project fails from here on, on the only worker.
    other.admin.delete(f"/api/projects/{other.id}/")
    cluster.redis.kill()
    task = answer()
    assert (event(first), event(second), bool(predict(second))) == (200, 200, True)
    assert "cannot use Redis" in doctor(cluster.environment, project.id)["Redis"]
    cluster.redis.start()
    wait_for_label(task)
    wait_for(lambda: "no longer has" in str(cluster.status(other.id)["faults"]), "the other project's fault")

    cluster.postgres.kill()
    task = answer()
    assert (event(first), event(second), bool(predict(second))) == (200, 200, True)
    assert httpx.get(page, cookies=cookies).status_code == 503
    cluster.postgres.start()
    wait_for_label(task)
    wait_for_label(answer())

    cluster.wait_until_caught_up(project.id)
    assert json.loads(cluster.run("status", project.id, "--json"))["votes"] == len(answers)
    assert_one_final_label_each(project)
    assert_untouched(project, answers)
    cluster.run("detach", project.id)
    assert settings_of(project)["maximum_annotations"] == before["maximum_annotations"]
    wait_for(lambda: not predict(second) and project.id not in survivor.projects(), "the project to be let go")

    survivor.kill()
    wait_for(lambda: not cluster.store.workers(), "the worker's locks to be released")
    assert "start `quorum worker`" in doctor(cluster.environment, project.id)["Workers"]
    logs = cluster.logs()
    assert not [word for word in (cluster.postgres.password, cluster.redis.password, password) if word in logs]
    assert not list(cluster.log.parent.glob("**/data"))
