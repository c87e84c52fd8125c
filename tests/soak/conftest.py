import pytest

from tests.cluster.conftest import postgres, postgres_server, redis, redis_server
from tests.soak.embedded import Embedded

__all__ = ["postgres", "postgres_server", "redis", "redis_server"]


@pytest.fixture
def quorum(label_studio, tmp_path):
    with Embedded(label_studio, tmp_path / "quorum", QUORUM_IDLE_SECONDS="3") as running:
        yield running
