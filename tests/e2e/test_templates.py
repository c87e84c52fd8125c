"""The templates that Label Studio ships, as its own page for a new project lists them."""

import re
from pathlib import Path

import pytest

from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.store.database import Store
from tests.harness import wait_for

ASKS = re.compile(r"<(Choices|Taxonomy|Pairwise|Rating|Number)\b(?![^>]*per(Region|Item))", re.IGNORECASE)


def test_each_connects_or_is_refused_with_a_reason(quorum, label_studio):
    admin = label_studio.admin
    templates = {template["title"]: template["config"] for template in admin.get("/api/templates")["templates"]}
    served = {title for title, config in templates.items() if ASKS.search(config)}
    assert {"Text Classification", "Image Classification", "Signal Quality Detection"} <= served
    project = admin.post("/api/projects/", {"title": "Templates"})["id"]
    backend = {"project": project, "url": quorum.url, "title": "Quorum"}

    for title in sorted(templates.keys() - served):
        admin.patch(f"/api/projects/{project}/", {"label_config": templates[title]})
        with pytest.raises(LabelStudioError, match="the label config has only"):
            admin.post("/api/ml/", backend)

    store = Store(Path(quorum.environment["QUORUM_DATA_DIR"]))
    for number, title in enumerate(sorted(served)):
        config = admin.patch(f"/api/projects/{project}/", {"label_config": templates[title]})["label_config"]
        listed = admin.get("/api/ml/", project=project)[0] if number else admin.post("/api/ml/", backend)
        assert listed["readable_state"] == "Connected", title
        [row] = wait_for(
            lambda config=config: [row for row in store.projects() if row.label_config == config and row.report], title
        )
        assert row.report["faults"] == [], title
