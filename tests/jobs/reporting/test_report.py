from contextlib import closing
from dataclasses import replace

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.insight import moment
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.reporting.report import figures
from label_studio_quorum.store.mirror import Mirror
from tests.core.projects import names, unanimous, with_votes
from tests.server.stored import decision_of, fill


def test_trust_is_worked_out_again_only_for_new_votes(tmp_path, monkeypatch):
    store = open_context(Config("http://127.0.0.1:1", "token", tmp_path)).store
    key, first = fill(store, 1, label_config(names(4)), [{}] * 11, unanimous(range(10)), "abc")
    with closing(Mirror(store, key)) as mirror:
        mirror.project.report = report = figures(first, mirror, None, None)
        voted = decision_of(
            first.form, replace(first.first, snapshot=with_votes(first.snapshot, [(10, 0, 0)])), first.now
        )
        assert [person["votes"] for person in figures(voted, mirror, None, first)["annotators"]] == [11, 10, 10]
        monkeypatch.setattr(moment, "trust_report", None)
        assert figures(replace(first, now=first.now + 5), mirror, None, first) == report
