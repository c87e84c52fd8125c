"""How long the dashboard's pages take to load in Chromium, on a large project with simulated annotators.

python -m benchmarks.dashboard [--tasks 100000] [--labels 10] [--annotators 20]
"""

import argparse
import base64
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.reporting.analysis import Analyst, analyse
from label_studio_quorum.store.findings import fill_in_history
from tests.browser import browser_page
from tests.core.projects import clusters, names
from tests.loopback import serving
from tests.server.stored import FIRST_ID, PASSWORD, dashboard_app, fill, simulated_votes

LOADS = 5
PAGES = (
    "",
    "annotators",
    "annotators/0",
    "tasks?list=suspected",
    "tasks?list=agreed&page=500",
    f"tasks/{FIRST_ID}",
    "settings?level=0.95",
    "?format=json",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=10, choices=range(2, 25), metavar="2..24")
    parser.add_argument("--annotators", type=int, default=20)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        # No sync runs, so nothing is asked of this address.
        context = open_context(Config("http://127.0.0.1:1", "unused", Path(folder)))
        truth, features = clusters(options.tasks, options.labels, distance=3.0)
        skills = [0.0, *np.linspace(0.6, 0.95, options.annotators - 1)]
        rows = simulated_votes(truth, options.labels, skills, options.tasks, overlap=2)
        clip = base64.b64encode(generate_clips(Path(folder) / "clips", 1).files[0].read_bytes()).decode()
        data = [{"audio": f"data:audio/wav;base64,{clip * (task == 0)}"} for task in range(options.tasks)]
        people = [f"simulated-{number}@example.com" for number in range(options.annotators)]
        config = label_config(names(options.labels))
        key, decision = fill(context.store, 1, config, data, rows, people, features=features)
        print(f"{options.tasks:,} tasks, {len(rows):,} votes, {options.labels} labels, {options.annotators} annotators")

        began = time.thread_time()
        fill_in_history(context.store, key, "label", decision.first)
        print(f"Learning the history in hindsight, once: {time.thread_time() - began:.1f} s of one core")
        began = time.thread_time()
        analyse(context.store, key, decision)
        print(f"Working out the figures, in the background: {time.thread_time() - began:.2f} s of one core")
        analyst, began = Analyst(context, key), time.thread_time()
        for _ in range(LOADS):
            analyst.follow(decision, 0, at_rest=False)
        print(f"Handing them a sync's decision: {1000 * (time.thread_time() - began) / LOADS:.2f} ms")
        with serving(dashboard_app(context)) as url:
            time_pages(url)


def time_pages(url: str) -> None:
    with browser_page(extra_http_headers={"Authorization": f"Bearer {PASSWORD}"}) as page:
        for path in (*(f"/dashboard/projects/1/{name}" for name in PAGES), "/metrics"):
            seconds = []
            for _ in range(LOADS):
                page.goto("about:blank")
                began = time.perf_counter()
                assert page.goto(url + path).ok
                seconds.append(time.perf_counter() - began)
            print(f"{path:52} median {median(seconds):.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
