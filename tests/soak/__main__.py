"""The long soak, on a Label Studio, a Redis and a PostgreSQL of its own: `make soak`."""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from label_studio_quorum.demo.studio import running_studio
from tests.cluster.harness import Cluster
from tests.cluster.servers import Postgres, Redis
from tests.soak.embedded import Embedded
from tests.soak.soak import Size, Soak

SETTINGS = {"agreement": 0.8, "check_rate": 0.1, "auto_label_error": 0.3}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=50, help="the fewest")
    parser.add_argument("--embedded", action="store_true", help="one `quorum serve` on SQLite")
    options = parser.parse_args()
    size = Size(tasks=400, kills=options.kills, restarts=2, backlogs=2, pace=4.0, settings=SETTINGS)
    folder, began = Path(tempfile.mkdtemp(prefix="quorum-soak-")), time.monotonic()
    print(f"The logs are in {folder}", flush=True)
    with ExitStack() as servers, ExitStack() as label_studio:

        def restart_label_studio():
            # It has no handler for SIGTERM, so requests end halfway.
            label_studio.close()
            return label_studio.enter_context(running_studio(folder / "label-studio"))

        studio, restarts = restart_label_studio(), {"Label Studio": restart_label_studio}
        install = partial(Embedded, studio, folder / "quorum")
        if not options.embedded:
            postgres, redis = servers.enter_context(Postgres()), servers.enter_context(Redis())
            restarts |= {"PostgreSQL": postgres.restart, "Redis": redis.restart}
            install = partial(Cluster, studio, folder / "quorum", postgres, redis)
        print(json.dumps(Soak(studio, folder, install, restarts, size, options.seed).run(), indent=2))
    print(f"Every promise held, in {time.monotonic() - began:.0f} s")


main()
