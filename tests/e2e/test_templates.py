"""The templates that Label Studio ships, as its own page for a new project lists them."""

import re
from functools import partial
from pathlib import Path

import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.store.database import Store
from tests.harness import wait_for
from tests.jobs.deciding.test_panel import play

ASKS = re.compile(r"<(Choices|Taxonomy|Pairwise|Rating|Number)\b(?![^>]*per(Region|Item))", re.IGNORECASE)


def is_served(store, config, form):
    """The config is stored before the report, which until then is of the last one's questions."""
    reports = [row.report for row in store.projects() if row.label_config == config and "questions" in row.report]
    names = [question.name for question in form.questions]
    return any([part["name"] for part in one["questions"]] == names and not one["faults"] for one in reports)


def test_each_connects_or_is_refused_with_a_reason(quorum, label_studio, tmp_path):
    admin = label_studio.admin
    templates = {template["title"]: template["config"] for template in admin.get("/api/templates")["templates"]}
    served = {title for title, config in templates.items() if ASKS.search(config) and "<Repeater" not in config}
    assert {"Text Classification", "Image Classification", "Signal Quality Detection"} <= served
    project = admin.post("/api/projects/", {"title": "Templates"})["id"]
    backend = {"project": project, "url": quorum.url, "title": "Quorum"}

    for title in sorted(templates.keys() - served):
        with pytest.raises(QuorumError, match="the label config has only"):
            parse_form(templates[title])
    admin.patch(f"/api/projects/{project}/", {"label_config": templates["Intent Classification"]})
    with pytest.raises(LabelStudioError, match="answers for each region"):
        admin.post("/api/ml/", backend)

    store = Store(Path(quorum.environment["QUORUM_DATA_DIR"]))
    for number, title in enumerate(sorted(served)):
        config = admin.patch(f"/api/projects/{project}/", {"label_config": templates[title]})["label_config"]
        if not number:
            admin.post("/api/ml/", backend)
        # Label Studio runs a request again if its SQLite was locked, and may so have added the backend twice.
        listed, *repeated = sorted(admin.get("/api/ml/", project=project), key=lambda row: row["id"])
        for row in repeated:
            admin.delete(f"/api/ml/{row['id']}")
        assert listed["readable_state"] == "Connected", title
        form = parse_form(config)
        wait_for(partial(is_served, store, config, form), title)

        # Label Studio makes up the task, and the first answers on offer must come out as its final label.
        data = admin.post(f"/api/projects/{project}/sample-task", {"label_config": config})["sample_task"]
        labels = {one.name: one.label_of(one.labels[0] if one.labels else "[1]", data) for one in form.questions}
        items = form.items(labels)
        [task], _, _ = play(tmp_path / str(number), config, [data], lambda *_, items=items: [*items.values()])
        assert task.source != "guess", title
        assert form.items({name: label for name, (_, label) in task.answers.items()}) == items != {}, title
