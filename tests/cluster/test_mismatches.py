"""Processes on one database whose environments differ, or are mistyped."""

from dataclasses import replace

import pytest

from label_studio_quorum.config import Config
from label_studio_quorum.demo.processes import free_port
from label_studio_quorum.doctor.installation import check_installation
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import open_context, require_place
from label_studio_quorum.jobs.running import presence
from label_studio_quorum.jobs.running.broker import Broker
from label_studio_quorum.jobs.running.presence import Presence
from tests.cluster.harness import Cluster, Process
from tests.cluster.test_postgres import NOWHERE, quorum
from tests.harness import wait_for


@pytest.fixture
def config(tmp_path, postgres, redis):
    return Config(NOWHERE, "token", tmp_path, database_url=postgres.new_database(), redis_url=redis.url)


def test_a_worker_that_cannot_reach_label_studio_takes_no_project(label_studio, tmp_path, postgres, redis):
    with Cluster(label_studio, tmp_path, postgres, redis, servers=1, workers=1) as cluster:
        [sound], mistyped = cluster.workers, Process(tmp_path / "mistyped", dict(cluster.environment))
        mistyped.environment["LABEL_STUDIO_URL"] = NOWHERE
        cluster.workers.append(mistyped)
        mistyped.start()
        ids = {10**8, 10**8 + 1}
        for id in ids:
            cluster.store.enrol(id, "then", 0)
        wait_for(lambda: ids <= sound.projects() | mistyped.projects(), "the projects to be taken")
        assert not mistyped.projects()
        config = Config(NOWHERE, "token", tmp_path, database_url=cluster.database_url, redis_url=redis.url)
        wait_for(lambda: "1 of 2 cannot use Label Studio" in check_installation(config)[1][-1].text, "doctor to say so")

        lone = Process(tmp_path / "lone", cluster.environment | {"QUORUM_REDIS_URL": ""}, free_port())
        cluster.servers.append(lone)
        with pytest.raises(QuorumError, match="set the workers' QUORUM_REDIS_URL here too"):
            lone.start()


def test_a_worker_that_is_cut_off_keeps_its_projects_until_another_can_take_them(config, monkeypatch):
    first, second = (Presence(open_context(config)) for _ in range(2))

    def shares():
        second.share(4, 2)
        return first.share(4, 2), second.share(4, 2)

    first.able.set()
    second.able.set()
    assert shares() == (2, 2)
    second.able.clear()
    assert shares() == (4, 2)
    monkeypatch.setattr(presence, "PATIENCE_SECONDS", 0)
    first.able.clear()
    assert shares() == (2, 2)
    first.able.set()
    assert shares() == (4, 0)


def test_nothing_with_redis_starts_beside_a_server_without(config):
    lock = require_place(open_context(replace(config, redis_url=None)))
    with pytest.raises(QuorumError, match="a server without QUORUM_REDIS_URL uses"):
        require_place(open_context(config))
    lock.release()
    assert require_place(open_context(config)) is None


def test_another_name_for_label_studio_is_the_same_account(label_studio, tmp_path):
    config = Config(label_studio.url, label_studio.token, tmp_path)
    renamed = replace(config, label_studio_url=label_studio.url.replace("127.0.0.1", "localhost"))
    first, second = (open_context(one).accounts.own() for one in (config, renamed))
    assert first.whoami()["id"] == second.whoami()["id"]
    assert open_context(replace(renamed, api_key="another")).accounts.own_email() is None


@pytest.mark.parametrize("query", ["ssl_cert_reqs=none", "timeout=soon", "decode_responses=true"])
def test_an_option_that_redis_cannot_take_is_refused(query):
    with pytest.raises(QuorumError, match="an option that is not valid"):
        Broker(f"redis://127.0.0.1:1/0?{query}", "")
    assert Broker("rediss://127.0.0.1:1/0?ssl_cert_reqs=none", "").place == "rediss://127.0.0.1:1/0"


@pytest.mark.parametrize("name", ["LABEL_STUDIO_URL", "QUORUM_REDIS_URL"])
def test_a_doubled_dot_is_refused(name):
    environment = {
        "LABEL_STUDIO_URL": NOWHERE,
        "LABEL_STUDIO_API_KEY": "token",
        "QUORUM_REDIS_URL": "redis://127.0.0.1:1",
    }
    environment[name] = environment[name].replace("0.1", "0..1")
    with pytest.raises(QuorumError, match=f"{name} (must be|as)"):
        quorum("doctor", **environment)
