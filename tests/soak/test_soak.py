from functools import partial

from tests.cluster.harness import Cluster
from tests.soak.soak import Size, Soak


def test_a_short_soak(label_studio, tmp_path, postgres, redis):
    """Other tests share this Label Studio, so only the long form restarts it."""
    settings = {"agreement": 0.5, "check_rate": 0.3, "features": "none", "auto_label": False}
    size = Size(tasks=20, kills=1, restarts=1, backlogs=1, pace=1.5, settings=settings)
    install = partial(Cluster, label_studio, tmp_path / "quorum", postgres, redis, servers=1)
    restarts = {"PostgreSQL": postgres.restart, "Redis": redis.restart}
    happened = Soak(label_studio, tmp_path, install, restarts, size, seed=0).run()
    assert happened["faults"]["kills in the middle of a write"]
