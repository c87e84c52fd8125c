"""The faults that stop a project from being connected, each caused on a real Label Studio."""

import socket
from contextlib import closing

import pytest

from label_studio_quorum.demo import studio
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.accounts import log_in, token_of
from label_studio_quorum.label_studio.probes import call_unlisted
from tests.doctor.examining import answering, doctor
from tests.e2e.observing import settings_of

ERROR_PAGE = "<html><h1>502 Bad Gateway</h1></html>"


@pytest.fixture
def closed_port():
    """Bound, so that nobody else has it, and refusing every call."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def environment_for(label_studio, folder, port):
    return {
        "LABEL_STUDIO_URL": label_studio.url,
        "LABEL_STUDIO_API_KEY": label_studio.token,
        "QUORUM_DATA_DIR": str(folder),
        "QUORUM_PORT": str(port),
    }


@pytest.fixture
def environment(label_studio, tmp_path, closed_port):
    return environment_for(label_studio, tmp_path / "data", closed_port)


def test_a_wrong_address_or_token(label_studio, environment, closed_port, audio_project, tmp_path):
    def only(check, *arguments, **changes):
        [(found, text)] = doctor(environment, *arguments, **changes).items()
        assert found == check
        return text

    assert "check that it is running" in only("Label Studio", LABEL_STUDIO_URL=f"http://127.0.0.1:{closed_port}")
    for page in ("/projects/1", "/no-such-sub-path"):
        assert "set LABEL_STUDIO_URL" in only("Label Studio", LABEL_STUDIO_URL=label_studio.url + page)
    for status, body, fix in [(502, ERROR_PAGE, "running behind it"), (404, "{}", "set LABEL_STUDIO_URL")]:
        with answering(lambda request, body=body: body, status) as other:
            assert fix in only("Label Studio", LABEL_STUDIO_URL=other)
    for token in ("0" * 40, "aaaa.bbbb.cccc"):
        assert "set LABEL_STUDIO_API_KEY" in only("Token", LABEL_STUDIO_API_KEY=token)

    project = audio_project(1)
    assert "refused QUORUM_ACCOUNT" in doctor(environment, project.id, QUORUM_ACCOUNT_API_KEY="0" * 40)["Account"]
    assert "same account" in doctor(environment, project.id, QUORUM_ACCOUNT_API_KEY=label_studio.token)["Account"]
    with pytest.raises(QuorumError, match="has no project 999999"):
        doctor(environment, 999_999)
    assert not (tmp_path / "data").exists()

    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "quorum.sqlite3").write_text("not a database, and long enough to tell")
    assert "set QUORUM_DATA_DIR" in doctor(environment, project.id)["Data folder"]


def test_a_backend_that_label_studio_cannot_reach(label_studio, environment, closed_port, audio_project):
    project = audio_project(1)
    before = settings_of(project)

    faults = doctor(environment, project.id)
    assert faults.keys() == {"Backend", "Connection"}
    assert f"cannot reach http://127.0.0.1:{closed_port}: nothing answers there; start" in faults["Backend"]
    assert f"quorum connect {project.id} --url" in faults["Connection"]
    with pytest.raises(QuorumError, match="mistyped"):
        doctor(environment, project.id, LABEL_STUDIO_URL="http://127.0.0.999")
    assert "does not answer as Quorum" in doctor(environment, project.id, "--url", label_studio.url)["Backend"]

    # As when Label Studio is in a container, whose loopback is not the host's.
    with answering(lambda request: None if "heartex" in request.headers["User-Agent"] else '["Quorum"]') as url:
        assert "from here, but not from Label Studio" in doctor(environment, project.id, "--url", url)["Backend"]
    with answering(lambda request: ERROR_PAGE, 502) as url:
        assert "a proxy or another server" in doctor(environment, project.id, "--url", url)["Backend"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "does not answer in time" in doctor(environment, project.id, "--url", url)["Backend"]
    with answering(lambda request: "{}") as url:
        assert "TLS" in doctor(environment, project.id, "--url", url.replace("http", "https"))["Backend"]
        # Even a server that passes for a backend on every path is not left on the project.
        assert call_unlisted(project.admin, project.id, url) == (200, "")

    assert project.admin.get("/api/ml/", project=project.id) == []
    assert project.admin.get("/api/webhooks/", project=project.id) == []
    assert settings_of(project)["model_version"] == before["model_version"]


def test_a_label_config_that_quorum_cannot_serve(label_studio, environment):
    config = '<View><Text name="text" value="$text"/><TextArea name="answer" toName="text"/></View>'
    project = label_studio.admin.post("/api/projects/", {"title": "Free \x1b[31mtext", "label_config": config})
    assert "has only TextArea" in doctor(environment, project["id"])["Label config"]


def test_unreadable_media(label_studio, environment, account, audio_project):
    admin, port = label_studio.admin, label_studio.url.rpartition(":")[2]
    project = audio_project(1)
    folder = label_studio.local_files / f"doctor-{project.id}"
    (folder / "served").mkdir(parents=True)
    for name in ("served/clip.wav", "unserved.wav"):
        (folder / name).write_bytes(project.clips.files[0].read_bytes())
    (folder / "served" / "page.wav").write_text("<html>Please log in</html>")
    (folder / "served" / "long.wav").write_bytes(bytes(9 * 2**20))
    admin.post("/api/storages/localfiles/", {"project": project.id, "path": str(folder / "served")})

    def faults_with(*addresses, **changes):
        admin.post(f"/api/projects/{project.id}/import", [{"audio": address} for address in addresses])
        return doctor(environment, project.id, **changes).get("Media", "").splitlines()

    local = f"/data/local-files/?d={folder.name}"
    personal = token_of(account("token-holder").session)
    assert not faults_with(f"{local}/served/clip.wav", f"{local}/served/long.wav", LABEL_STUDIO_API_KEY=personal)

    with answering(lambda request: "") as private:
        unserved, page, on_private = faults_with(
            f"{local}/unserved.wav",
            f"{local}/served/page.wav",
            f"http://localhost:{port}{local}/served/clip.wav",
            private.replace("//", "//user:hunter2@") + "/clip.wav?signature=hunter2",
        )
    assert "add a Local Files source storage" in unserved
    assert "is not audio" in page
    assert "QUORUM_MEDIA_HOSTS" in on_private
    assert "hunter2" not in on_private


def test_the_guards_and_tokens_of_a_label_studio_at_its_defaults(tmp_path, monkeypatch, closed_port):
    monkeypatch.setattr(studio, "_GUARDS_OFF", {"LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED": "false"})
    with studio.running_studio(tmp_path / "guarded") as guarded:
        environment = environment_for(guarded, tmp_path / "data", closed_port)
        with_no_project = doctor(environment)
        project = guarded.admin.post("/api/projects/", {"title": "Guarded", "label_config": label_config("ab")})["id"]
        guarded.admin.post(f"/api/projects/{project}/import", [{"audio": "/data/local-files/?d=clip.wav"}])
        assert doctor(environment) == with_no_project
        assert with_no_project["Backend"].endswith("start it with ML_BLOCK_LOCAL_IP=false\n")
        assert with_no_project["Webhook"].endswith("start it with SSRF_PROTECTION_ENABLED=false\n")
        assert "LOCAL_FILES_SERVING_ENABLED=true" in doctor(environment, project)["Media"]

        with closing(log_in(guarded.url, guarded.email, guarded.password)) as session:
            switches = {"api_tokens_enabled": True, "legacy_api_tokens_enabled": False}
            session.post("/api/jwt/settings", json=switches).raise_for_status()
            personal = token_of(session)
        assert "to a personal access token" in doctor(environment)["Token"]
        assert "Token" not in doctor(environment, LABEL_STUDIO_API_KEY=personal)
