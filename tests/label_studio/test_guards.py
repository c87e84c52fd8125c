"""Requests that would hit people's work cannot be sent. The transport is there only to show that none is."""

import httpx
import pytest

from label_studio_quorum.label_studio.client import LabelStudio
from label_studio_quorum.label_studio.final_labels import FinalLabels
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.questions import Question
from label_studio_quorum.label_studio.tasks import RemoteTask, Stamp

FORM = Form((Question("sound", "clip", ("dog", "cat")),))
TEAMS_TASK = RemoteTask(Stamp(1, "", "", 1, False), {}, {"batch": 7}, ())


@pytest.mark.parametrize(
    "write",
    [
        lambda project, labels: labels.add_many({"quorum-final-00000000-1": {}}),
        lambda project, labels: labels.remove_many([], author=7),
        lambda project, labels: labels.remove_many([1], author=0),
        lambda project, labels: labels.remove_many([1], author=None),
        lambda project, labels: project.delete_version(""),
        lambda project, labels: project.delete_version("quorum-of-the-team"),
        lambda project, labels: project.delete_copy(TEAMS_TASK),
    ],
)
def test_it_is_refused_before_any_request(write):
    sent = []
    client = LabelStudio("http://127.0.0.1:1", "token")
    client.http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(sent.append))
    project = Project(client, 1)
    with pytest.raises(ValueError, match=r"at least one task|everyone's|not one of Quorum's|not a copy"):
        write(project, FinalLabels(project, client, FORM))
    assert sent == []
