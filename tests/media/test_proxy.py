"""A Label Studio of its own, under a sub-path of a TLS proxy with a private authority."""

import dataclasses
from contextlib import closing

import pytest
import trustme

from label_studio_quorum.demo.processes import LOOPBACK, free_port
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.demo.studio import running_studio
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import MediaUnavailable
from label_studio_quorum.label_studio.accounts import log_in, token_of
from label_studio_quorum.label_studio.client import LabelStudio
from tests.doctor.examining import doctor
from tests.e2e.observing import truth_of
from tests.harness import Quorum
from tests.media.servers import tls_proxy
from tests.media.tasks import add_source, fetched, new_project, tasks_in


# One test, so that the second Label Studio starts once however the tests are spread over processes.
def test_from_outside_the_proxy_and_from_behind_it(bucket, tmp_path, monkeypatch):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(pem := str(tmp_path / "authority.pem"))
    with tls_proxy(authority, "/team/label", f"http://{LOOPBACK}:{port}") as proxy:
        public = f"{proxy}/team/label"
        with running_studio(tmp_path / "studio", port, LABEL_STUDIO_HOST=public, SESSION_COOKIE_SECURE="1") as inside:
            environment = {"LABEL_STUDIO_URL": public, "LABEL_STUDIO_API_KEY": inside.token}
            untrusted = doctor(environment, QUORUM_DATA_DIR=str(tmp_path / "unused"))
            assert "set SSL_CERT_FILE" in untrusted["Label Studio"]

            monkeypatch.setenv("SSL_CERT_FILE", pem)
            with closing(log_in(public, inside.email, inside.password)) as session:
                outside = dataclasses.replace(inside, url=public, token=token_of(session))
            project = project_with_every_kind_of_link(outside, bucket, tmp_path)
            with Quorum(outside, tmp_path / "quorum") as quorum:
                quorum.connect(project.id, ["experts=admin@example.com", "features=is09"])
                for id, label in truth_of(project).items():
                    result = [
                        {"from_name": "label", "to_name": "audio", "type": "choices", "value": {"choices": [label]}}
                    ]
                    outside.admin.post(f"/api/tasks/{id}/annotations/", {"result": result})
                status = quorum.wait_until_caught_up(project.id)
                assert (status["features"]["done"], status["faults"]) == (3, [])
                assert project.final_labels() == {id: [label] for id, label in truth_of(project).items()}
                assert doctor(quorum.environment, project.id) == {}

                # As in a container network: no TLS and no sub-path, while the tasks' links still have both.
                monkeypatch.delenv("SSL_CERT_FILE")
                for task in tasks_in(project):
                    assert fetched(inside.admin, task) == project.clips.files[project.clip_of(task)].read_bytes()
                log_in(inside.url, inside.email, inside.password).get("/api/users/").raise_for_status()


def project_with_every_kind_of_link(studio, bucket, folder):
    admin = studio.admin
    project = new_project(admin, generate_clips(folder, 3, 0))
    uploaded, local, stored = (file.read_bytes() for file in project.clips.files)
    admin.http.post(f"/api/projects/{project.id}/import", files={"a": ("é clip-0.wav", uploaded)}).raise_for_status()
    (served := studio.local_files / "clips").mkdir()
    (served / "é + #? clip-1.wav").write_bytes(local)
    add_source(admin, "localfiles", {"project": project.id, "path": str(served)})
    bucket.put("clips/é clip-2.wav", stored)
    add_source(admin, "s3", bucket.storage(project.id, "clips", presign=False))
    return project


def test_a_certificate_that_is_not_trusted_names_its_fix(bucket, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(pem := str(tmp_path / "authority.pem"))
    with tls_proxy(authority, "/files", bucket.endpoint) as proxy:
        task = {"id": 1, "data": {"audio": f"{proxy}/files/a.wav"}}
        with pytest.raises(MediaUnavailable, match="set SSL_CERT_FILE"):
            fetched(LabelStudio(bucket.endpoint, "token"), task, [LOOPBACK])
        monkeypatch.setenv("SSL_CERT_FILE", pem)
        with pytest.raises(QuorumError, match="a host name that its certificate is made out to"):
            LabelStudio(proxy.replace(LOOPBACK, "localhost"), "token").post("/files/")
    monkeypatch.setenv("SSL_CERT_FILE", f"{pem}.mistyped")
    with pytest.raises(QuorumError, match="cannot read SSL_CERT_FILE"):
        LabelStudio(proxy, "token")
