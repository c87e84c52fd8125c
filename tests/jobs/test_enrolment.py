from label_studio_quorum.config import Config
from label_studio_quorum.jobs import enrolment
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.label_studio.connecting import connect_backend
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.server.app import create_app
from label_studio_quorum.service import Service
from tests.harness import wait_for
from tests.loopback import serving


def test_forged_hints_cannot_crowd_out_a_real_connection(label_studio, audio_project, tmp_path, monkeypatch):
    monkeypatch.setattr(enrolment, "MAX_SUGGESTIONS", 3)
    context = open_context(Config(label_studio.url, label_studio.token, tmp_path))
    service, project = Service(context), audio_project(1)
    for forged in range(10**8, 10**8 + 3):
        service.hint(forged)
    with serving(create_app(service)) as url:
        connect_backend(Project(project.admin, project.id), url, {}, None)

    # The look at all projects on starting is over before this one is made, and the other tests' are left alone.
    listings = iter([[]])
    monkeypatch.setattr(enrolment, "project_ids", lambda _: next(listings, [project.id]))
    service._enrolment.start()
    assert [found.id for found in wait_for(context.store.enrolled, "the project to be enrolled")] == [project.id]
