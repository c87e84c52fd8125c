"""The ready projects, set up as their READMEs say."""

import json
import re

from label_studio_quorum.demo.project import Project
from tests.e2e.observing import written_order
from tests.harness import EXAMPLES


def test_label_studio_and_quorum_accept_each(quorum, label_studio):
    admin, folders = label_studio.admin, sorted(config.parent for config in EXAMPLES.glob("*/label_config.xml"))
    assert [folder.name for folder in folders] == ["images", "sound-events", "speech-emotion", "text"]
    projects = []
    for folder in folders:
        config, settings = (folder / "label_config.xml").read_text(), (folder / "settings.json").read_text()
        project = Project(
            admin, admin.post("/api/projects/", {"title": folder.name, "label_config": config})["id"], None
        )
        tasks = json.loads(re.search(r"```json(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1])
        # The READMEs' addresses are made up, and nothing may be fetched from them.
        tasks = [{key: re.sub(r"^\w+://", "/data/upload/", value) for key, value in task.items()} for task in tasks]
        admin.post(f"/api/projects/{project.id}/import", tasks)
        admin.post("/api/ml/", {"project": project.id, "title": "Quorum", "url": quorum.url, "extra_params": settings})
        projects.append((project, json.loads(settings)))

    for project, settings in projects:
        status = quorum.wait_until_caught_up(project.id)
        assert (status["settings"], status["open"], len(written_order(project))) == (settings, 2, 2)
        assert status["features"]["done"] + status["features"]["failed"] == 2
