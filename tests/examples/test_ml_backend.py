"""The adapter under label-studio-ml's own app, on a real Label Studio."""

import sys
from pathlib import Path

import httpx
import pytest

from label_studio_quorum.demo.processes import Child
from label_studio_quorum.demo.project import label_in
from label_studio_quorum.errors import QuorumError
from tests.e2e.observing import assert_one_final_label_each, open_ids, tasks_of, truth_of, vote, written_order
from tests.harness import EXAMPLES, Quorum, wait_for


class Runner(Quorum):
    def start(self):
        arguments = ["_wsgi", "--port", str(self.port)]
        self.server = Child("The runner", Path(sys.executable), arguments, self.log, self.environment)
        self.server.wait_until_healthy(self.url)


@pytest.fixture
def quorum(label_studio, pip_install, tmp_path):
    environment = {
        "PYTHONPATH": f"{pip_install('label-studio-ml==1.0.9')}:{EXAMPLES / 'label-studio-ml'}",
        "QUORUM_BASIC_AUTH": "studio:open sesame",
        # Too slow to be of help, so it is `fit` that is tested.
        "QUORUM_POLL_SECONDS": "3000",
    }
    with Runner(label_studio, tmp_path, **environment) as runner:
        yield runner


def test_a_project_runs_under_the_runner(quorum, audio_project, account):
    project, annotator = audio_project(22), account("careful-1")
    *answered, last = truth = truth_of(project)
    assert "model_dir" in httpx.get(f"{quorum.url}/health").json()
    assert {httpx.post(f"{quorum.url}/{path}", json={}).status_code for path in ("setup", "predict", "webhook")} == {
        401
    }

    quorum.connect(project.id, [f"experts={annotator.email}", "check_rate=0"])
    with pytest.raises(QuorumError, match="'Whale', which is not a choice"):
        quorum.connect(project.id, ["decoy_labels=Whale"])
    # Also here, `connect` can tell that another address leads to the same Quorum.
    assert quorum.run("connect", project.id, "--url", quorum.url.replace("127.0.0.1", "localhost"))
    wait_for(lambda: len(written_order(project)) == 22, "the order")
    wait_for(lambda: quorum.status(project.id)["features"]["done"] == 22, "the features")

    for id in answered:
        vote(annotator, id, truth[id])
    wait_for(lambda: sum(map(len, project.final_labels().values())) == 21, "the final labels")
    assert project.final_labels() == {id: [truth[id]] for id in answered} | {last: []}
    assert open_ids(project) == {last}
    assert_one_final_label_each(project)

    def retrieved():
        selected = {"selectedItems": {"all": False, "included": [last]}}
        project.admin.post("/api/dm/actions", selected, id="retrieve_tasks_predictions", project=project.id)
        return [shown for shown in tasks_of(project)[last]["predictions"] if shown["result"]]

    [guess] = wait_for(retrieved, "the model's guess")
    assert label_in(guess["result"]) in project.clips.labels
    assert guess["model_version"].startswith("quorum-model-")
    assert "Traceback" not in quorum.log.read_text()
