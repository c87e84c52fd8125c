"""Each test finds both servers running, whatever the last one did to them."""

import pytest

from tests.cluster.servers import Postgres, Redis


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    postgres_server.start()
    return postgres_server


@pytest.fixture
def redis(redis_server):
    redis_server.start()
    return redis_server
