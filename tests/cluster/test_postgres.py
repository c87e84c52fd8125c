"""The store on a real PostgreSQL."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select
from typer.testing import CliRunner

from label_studio_quorum.cli import app
from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.latest import Latest
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.store import locks
from label_studio_quorum.store.database import MOVED_NAME, Store, existing_store
from label_studio_quorum.store.locks import LockLost
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import Base, DecisionRow, TaskRow
from tests.core.projects import names, unanimous
from tests.harness import wait_for
from tests.server.stored import FIRST_ID, PASSWORD, dashboard_app, fill

NOWHERE = "http://127.0.0.1:1"
SESSIONS = "SELECT FROM pg_stat_activity WHERE application_name <> 'quorum-move'"
ODD_TEXT = {"audio": "a\0b \ud800 猫", "\0": ["\udfff"]}


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def quorum(*arguments, **environment):
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False).output


def test_processes_that_start_at_once_build_one_store(tmp_path, url):
    with pytest.raises(QuorumError, match="has no state"):
        existing_store(tmp_path, url)
    with ThreadPoolExecutor(3) as pool:
        stores = list(pool.map(lambda _: Store(tmp_path, url), range(3)))
        found = pool.map(lambda store: (store.installation, store.secret("a"), store.enrol(7, "then", 0).key), stores)
        assert len(set(found)) == 1
    with stores[0].engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    assert not list(tmp_path.iterdir())


def test_it_keeps_what_sqlite_does_and_a_read_sees_one_moment(tmp_path, url):
    store, count = Store(tmp_path, url), select(func.count()).select_from(TaskRow)
    key = store.enrol(2**31 - 1, "then", 0).key
    with store.reading() as connection, closing(Mirror(store, key)) as mirror:
        assert connection.scalar(count) == 0
        mirror.add_task(2**40, "then").data = ODD_TEXT
        mirror.project.report = {"share": math.nan}
        mirror.save()
        assert connection.scalar(count) == 0
    with closing(Mirror(store, key)) as mirror:
        assert (mirror.task_with_id[2**40].data, mirror.project.report) == (ODD_TEXT, {"share": None})


def test_clearing_a_project_leaves_its_neighbour_whole(tmp_path, url):
    store = Store(tmp_path, url)
    cleared, neighbour = (store.enrol(id, "then", 0).key for id in (1, 2))
    for key in (cleared, neighbour):
        with closing(Mirror(store, key)) as mirror:
            mirror.log_decision(mirror.add_task(7, "then"), "label", 0, 1, 1)
            mirror.save()
            if key == cleared:
                mirror.clear()
                assert mirror.add_task(8, "later").number == 0
                mirror.save()
    with store.reading() as connection:
        assert set(connection.execute(select(TaskRow.project, TaskRow.id))) == {(cleared, 8), (neighbour, 7)}
        assert connection.scalars(select(DecisionRow.project)).all() == [neighbour]


def test_after_a_restart_the_old_holder_writes_nothing(tmp_path, postgres, url):
    old, new = (open_context(Config(NOWHERE, "token", tmp_path, database_url=url)) for _ in range(2))
    key = old.store.enrol(1, "then", 0).key
    claim = old.store.claim(key)
    guarded = old.under(claim)
    mirror = Mirror(guarded.store, key)
    assert (new.store.claim(key), old.store.claim(key)) == (None, None)
    with pytest.raises(LabelStudioError, match="cannot reach"):
        guarded.client.patch("/api/tasks/1/", {})

    postgres.restart()

    theirs = wait_for(lambda: claim_if_connected(new.store, key), "the lock")
    mirror.add_task(1, "then")
    for write in (mirror.save, lambda: guarded.client.patch("/api/tasks/1/", {})):
        with pytest.raises(LockLost):
            write()
    # The refused rows must not ride on the connection's next commit.
    old.store.secret("later")
    with closing(Mirror(new.store, key)) as read:
        assert read.tasks == []
    theirs.release()
    assert old.store.claim(key).held
    assert not claim.held


def test_background_work_logs_an_outage_in_one_line(tmp_path, postgres, url, caplog):
    store, analysis = Store(tmp_path, url), Latest("analysis")
    postgres.stop()
    analysis.submit(store.projects)
    wait_for(lambda: analysis.failed, "the failure")
    [line] = caplog.text.splitlines()
    assert "The analysis job failed: connection" in line


def claim_if_connected(store, key):
    try:
        return store.claim(key)
    except LockLost:
        return None


def test_a_holder_that_falls_silent_loses_its_lock(tmp_path, url, monkeypatch):
    other = Store(tmp_path, url)
    frozen = locks.AdvisoryLocks(other.engine)
    with monkeypatch.context() as patch:
        patch.setattr(locks, "SILENCE_SECONDS", 1)
        patch.setattr(locks._Session, "_keep_alive", lambda self: None)
        lock = frozen.take("project")
    assert wait_for(lambda: other.locks.take("project"), "the server to end the session")
    assert not lock.held


def test_a_moved_store_gives_the_same_export_and_pages(tmp_path, postgres, url):
    before = open_context(Config(NOWHERE, "token", tmp_path))
    rows = [*unanimous(range(20)), (20, 0, 0), (20, 1, 1)]
    key, _ = fill(before.store, 1, label_config(names(4)), [ODD_TEXT] * 25, rows, list("abc"))

    def shown(context, **environment):
        environment["QUORUM_DATA_DIR"] = str(tmp_path)
        quorum("export", 1, "--out", tmp_path / "labels.jsonl", **environment)
        http, bearer = dashboard_app(context).test_client(), {"Authorization": f"Bearer {PASSWORD}"}
        paths = ["annotators", "annotators/0", "tasks", f"tasks/{FIRST_ID}", f"tasks/{2**62}", "settings"]
        pages = [http.get(f"/dashboard/projects/1/{path}?format=json", headers=bearer) for path in paths]
        assert [page.status_code for page in pages] == [200, 200, 200, 200, 404, 200]
        return (tmp_path / "labels.jsonl").read_text(), [page.json for page in pages], http.application.secret_key

    expected = shown(before)
    with before.store.lock("server"), pytest.raises(QuorumError, match="stop it first"):
        quorum("move", "--data-dir", tmp_path, QUORUM_DATABASE_URL=url)
    with psycopg.connect(url), pytest.raises(QuorumError, match="another process is using"):
        quorum("move", "--data-dir", tmp_path, QUORUM_DATABASE_URL=url)
    wait_for(lambda: postgres.execute(f"{SESSIONS} AND datname = '{url.rpartition('/')[2]}'") == "SELECT 0", "its end")
    quorum("move", "--data-dir", tmp_path, QUORUM_DATABASE_URL=url)

    after = open_context(Config(NOWHERE, "token", tmp_path, database_url=url))
    assert shown(after, QUORUM_DATABASE_URL=url) == expected
    assert (after.store.installation, after.store.enrol(2, "then", 0).key) == (before.store.installation, key + 1)
    with pytest.raises(QuorumError, match="has no state"):
        existing_store(tmp_path)
    with pytest.raises(QuorumError, match="was moved to PostgreSQL"):
        Store(tmp_path)
    (tmp_path / MOVED_NAME).unlink()
    Store(tmp_path)
    with pytest.raises(QuorumError, match="already has projects"):
        quorum("move", "--data-dir", tmp_path, QUORUM_DATABASE_URL=url)


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("postgresql://quorum:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgres://quorum@127.0.0.1:1/postgres?password=hunter2", "cannot open postgres://127.0.0.1:1/postgres"),
        ("postgresql://quorum:a@hunter2@127.0.0.1:1/postgres", "percent-encoded"),
        ("postgresql://quorum:hunter2/a@127.0.0.1:1/postgres", "percent-encoded"),
        ("postgresql://quorum@127.0.0.1:{port}/postgres&password=hunter2", "misplaced password"),
        ("postgresql://quorum@127.0.0.1:{port}/postgres?sslmode=require?password=hunter2", "misplaced password"),
        ("postgresql://quorum:hunter2@127.0.0..1/postgres", "write QUORUM_DATABASE_URL as postgresql://"),
        ("mysql://quorum:hunter2@127.0.0.1:1/postgres", "write QUORUM_DATABASE_URL as postgresql://"),
    ],
)
def test_no_refusal_shows_the_password(postgres, address, reason):
    with pytest.raises(QuorumError, match=reason) as refusal:
        quorum("status", 1, QUORUM_DATABASE_URL=address.format(port=postgres.port))
    assert "hunter2" not in str(refusal.value)
