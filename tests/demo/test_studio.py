import httpx
import pytest

from label_studio_quorum.demo.studio import VERSION, install, running_studio
from label_studio_quorum.errors import QuorumError


def test_an_instance_keeps_its_data_and_shares_nothing(label_studio, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_NAME", str(tmp_path / "production.sqlite3"))
    with running_studio(tmp_path / "second") as second:
        assert second.admin.get("/api/projects/")["count"] == 0
        second.admin.post("/api/projects/", {"title": "Kept"})
        borrowed = httpx.get(f"{second.url}/api/projects/", headers={"Authorization": f"Token {label_studio.token}"})
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{second.url}/health")
    with running_studio(tmp_path / "second") as again:
        assert [project["title"] for project in again.admin.get("/api/projects/")["results"]] == ["Kept"]

    assert again == second
    assert borrowed.status_code == 401
    assert (second.folder / ".env").read_text() != (label_studio.folder / ".env").read_text()
    assert not (tmp_path / "production.sqlite3").exists()


def test_pages_report_to_nobody(account):
    page = account("careful-1").session.get("/projects/").text

    assert "ingest.sentry.io" not in page
    assert "collect_analytics: false" in page


def test_local_files_are_served(label_studio, audio_project):
    project = audio_project(1)
    folder = label_studio.local_files / f"project-{project.id}"
    folder.mkdir()
    (folder / "clip.wav").write_bytes(project.clips.files[0].read_bytes())
    label_studio.admin.post("/api/storages/localfiles/", {"project": project.id, "path": str(folder)})

    served = label_studio.admin.http.get("/data/local-files/", params={"d": f"{folder.name}/clip.wav"})

    assert served.content == project.clips.files[0].read_bytes()


def test_an_install_that_broke_off_starts_afresh_and_a_failed_one_says_why(tmp_path, monkeypatch):
    home = tmp_path / f"label-studio-{VERSION}"
    home.mkdir()
    (home / "half-written").touch()
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    with pytest.raises(QuorumError, match=r"(?s)Installing Label Studio failed.*label-studio=="):
        install()

    assert not (home / "half-written").exists()
    assert not (home / "installed").exists()
