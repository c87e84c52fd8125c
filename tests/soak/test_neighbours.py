"""Projects that share a Quorum, Quorums that share a project, and a Label Studio that asks for a pause."""

import re
import sqlite3
import threading
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from label_studio_quorum.demo.studio import DATABASE
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError
from label_studio_quorum.label_studio.connecting import connect_backend
from label_studio_quorum.label_studio.project import Project
from tests.e2e.observing import assert_one_final_label_each, tasks_of, truth_of, vote
from tests.harness import wait_for
from tests.soak.embedded import Embedded
from tests.soak.proxies import StudioProxy, refusal


@pytest.fixture
def gate(label_studio):
    with StudioProxy(label_studio.url) as proxy:
        yield proxy


def test_projects_whose_requests_hang_or_fail_stall_no_other(label_studio, audio_project, account, gate, tmp_path):
    hanging, failing, sound, late = projects = [audio_project(2) for _ in range(4)]
    mended, hung = threading.Event(), threading.Event()

    def intercept(request, forward):
        project = re.search(r"projects?[/=](\d+)", request.path)
        if project and int(project[1]) == hanging.id:
            hung.set()
            mended.wait()
        return refusal(500) if project and int(project[1]) == failing.id and not mended.is_set() else forward()

    def answer(project):
        task, label = min(truth_of(project).items())
        vote(account("careful-1"), task, label)
        return lambda: project.final_labels()[task]

    settings = {"features": "none", "agreement": 0.5}
    with Embedded(label_studio, tmp_path, LABEL_STUDIO_URL=gate.url) as quorum:
        for project in (hanging, failing, sound):
            quorum.connect(project.id, **settings)
        gate.intercept = intercept
        unanswered = min(tasks_of(failing).values(), key=lambda task: task["id"])
        held_up = answer(hanging), answer(failing)
        # As a Label Studio leaves it that dies in the middle of a submit.
        with closing(sqlite3.connect(label_studio.folder / DATABASE, timeout=60)) as database, database:
            before = unanswered["updated_at"].replace("T", " ").removesuffix("Z")
            database.execute("UPDATE task SET updated_at = ?, is_labeled = 0 WHERE id = ?", (before, unanswered["id"]))
        wait_for(hung.is_set, "a request to hang")
        wait_for(answer(sound), "a label beside the two")
        # A server that starts looks at every project, and must get past the two to find a new one.
        quorum.kill()
        quorum.start()
        quorum.connect(late.id, **settings)
        wait_for(answer(late), "a label in a new project")
        assert "500" in wait_for(lambda: quorum.status(failing.id)["faults"], "the fault")[0]
        assert not any(labelled() for labelled in held_up)
        mended.set()
        for labelled in held_up:
            wait_for(labelled, "a label once the fault is over")
    for project in projects:
        assert_one_final_label_each(project)


def test_a_second_installation_stands_back_until_the_first_has_left(
    quorum, label_studio, audio_project, gate, tmp_path
):
    project = audio_project(2, maximum_annotations=3)
    remote = Project(project.admin, project.id)
    before = remote.details().settings
    quorum.connect(project.id, features="none")
    with Embedded(label_studio, tmp_path / "second", LABEL_STUDIO_URL=gate.url) as second:
        with pytest.raises(QuorumError, match=f"first run `quorum detach {project.id}`"):
            second.connect(project.id)
        assert [backend.url for backend in remote.models().backends] == [quorum.url]
        form = {"project": project.id, "url": second.url, "title": "Second", "extra_params": '{"features": "none"}'}
        project.admin.post("/api/ml/", form)
        wait_for(lambda: "this one stands back" in second.log.read_text(), "the second to say so")
        [fault] = wait_for(lambda: second.status(project.id)["faults"], "its status to say so")
        assert "Another Quorum serves this project" in fault
        assert "listed twice" in quorum.wait_until_caught_up(project.id)["faults"][0]
        assert not gate.writes

        project.admin.delete(f"/api/ml/{remote.models().backends[0].id}")
        # Opening Settings > Model has Label Studio call each backend.
        project.admin.get("/api/ml/", project=project.id)
        assert second.wait_until_caught_up(project.id)["faults"] == []
        wait_for(lambda: "this one stands back" in quorum.log.read_text(), "the first to say so")
        settings = remote.details().settings
        quorum.run("detach", project.id)
        assert remote.details().settings == settings
        second.run("detach", project.id)
    assert remote.details().settings == before


def test_a_quorum_that_is_gone_can_be_replaced(quorum, label_studio, audio_project, tmp_path):
    project = audio_project(2)
    quorum.connect(project.id, features="none")
    quorum.kill()
    with Embedded(label_studio, tmp_path / "second") as second:
        assert second.connect(project.id)["faults"] == []


def test_a_connection_that_label_studio_ran_twice_is_listed_once(quorum, label_studio, audio_project, gate):
    project = audio_project(1)
    gate.intercept = lambda request, forward: [forward() for _ in range(1 + (request.method == "POST"))][-1]
    connect_backend(
        Project(LabelStudio(gate.url, label_studio.token), project.id), quorum.url, {"features": "none"}, None
    )
    assert len(project.admin.get("/api/ml/", project=project.id)) == 1
    quorum.worker_of(project.id)
    assert quorum.wait_until_caught_up(project.id)["faults"] == []


@pytest.mark.parametrize("as_date", [False, True])
def test_no_client_sends_a_request_before_retry_after_is_over(label_studio, gate, as_date):
    arrivals = []

    def intercept(request, forward):
        arrivals.append(time.time())
        asked = formatdate(arrivals[0] + 2, usegmt=True) if as_date else "1"
        return refusal(429, **{"Retry-After": asked}) if len(arrivals) == 1 else forward()

    gate.intercept = intercept
    with pytest.raises(LabelStudioError, match="429"):
        LabelStudio(gate.url, label_studio.token).post("/api/projects/")
    assert LabelStudio(gate.url, label_studio.token).whoami()["email"] == label_studio.email
    assert arrivals[1] >= arrivals[0] + 1
