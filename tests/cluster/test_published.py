"""A server that reads what a worker published answers as one that syncs the project itself."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.jobs import latest
from label_studio_quorum.jobs.reporting.predictions import Publisher, fingerprint, predictions_from
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.published import newest_published
from label_studio_quorum.store.tables import CheckRow
from tests.core.projects import names
from tests.harness import wait_for
from tests.server.stored import FIRST_ID, fill


def test_tasks_copies_strangers_and_a_dry_run(tmp_path, monkeypatch):
    monkeypatch.setattr(latest, "SHORTEST_REST_SECONDS", 0)
    store, config, data = Store(tmp_path), label_config(names(2)), [{"audio": f"{n} \ud800"} for n in range(50)]
    values = np.random.default_rng(0).normal(size=(50, 4)) + 4 * (np.arange(50) % 2)[:, None]
    features = Features(values.astype(np.float32), np.ones(50, dtype=bool))
    key, decision = fill(store, 1, config, data, [(n, 0, n % 2) for n in range(40)], ["a"], features=features)
    with closing(Mirror(store, key)) as mirror:
        mirror.copy_with_id[7] = CheckRow(project=key, key="k", number=0, task=3, annotator=0, purpose="repeat", time=0)
        sync, publisher = SimpleNamespace(decision=decision, mirror=mirror, learned_at=1.0), Publisher(store, key)
        asked = [(FIRST_ID + 3, data[3]), (7, data[3]), (FIRST_ID + 48, data[48]), (7, data[4]), (2**62, data[3])]

        publisher.follow(sync)
        known = wait_for(lambda: newest_published(store, {key}, {}), "the predictions")
        found = [known[key].find(id, fingerprint(config, one)) for id, one in asked]
        assert found == predictions_from(sync, asked)
        assert [one is not None for one in found] == [True, True, True, False, False]
        assert found[0][0] == found[1][0] != found[2][0]
        assert newest_published(store, {key}, known)[key] is known[key]

        sync.decision = replace(decision, settings=Settings(dry_run=True))
        publisher.follow(sync)
        wait_for(lambda: not len(newest_published(store, {key}, known)[key].ids), "the predictions to be withdrawn")
