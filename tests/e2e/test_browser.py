"""An admin connects Quorum and labels a clip, in Chromium."""

import pytest
from playwright.sync_api import expect

from label_studio_quorum.demo.project import label_in
from tests.browser import browser_page
from tests.harness import RELEASE, wait_for


@pytest.fixture
def page(label_studio, tmp_path):
    """How it looked last is kept as `last.png` in the test's folder."""
    with browser_page(base_url=label_studio.url) as page:
        yield page
        page.screenshot(path=tmp_path / "last.png")


def first_in_order(project):
    version = project.admin.get(f"/api/projects/{project.id}/")["model_version"]
    order = [
        row for row in project.admin.get("/api/predictions/", project=project.id) if row["model_version"] == version
    ]
    return min(order, key=lambda row: row["score"])["task"]


def expect_blank_form(page, project):
    for label in project.clips.labels:
        expect(page.get_by_role("checkbox", name=label)).not_to_be_checked()


def test_an_admin_connects_corrects_a_setting_and_labels_a_clip(page, label_studio, quorum, audio_project):
    project = audio_project(12)

    page.goto("/user/login/")
    page.locator("#email").fill(label_studio.email)
    page.locator("#password").fill(label_studio.password)
    page.get_by_role("button", name="Log in").click()

    page.goto(f"/projects/{project.id}/settings/ml")
    page.get_by_text("Connect Model").click()
    page.locator("[name=title]").fill("Quorum")
    page.locator("[name=url]").fill(quorum.url)
    page.locator("[name=extra_params]").fill('{"agreement": 90}')
    page.get_by_text("Validate and Save").click()
    # The reason appears at the foot of the form and, in 1.23, again in a dialog over it.
    reason = page.get_by_text("agreement is 90; write it as a share between 0.5 and 0.999, such as 0.9")
    expect(reason).to_have_count(2 if RELEASE >= (1, 23) else 1)
    if RELEASE >= (1, 23):
        page.get_by_role("button", name="Close modal").last.click()

    page.locator("[name=extra_params]").fill('{"agreement": 0.8, "max_votes": 1}')
    page.get_by_text("Validate and Save").click()
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    assert quorum.wait_until_caught_up(project.id)["settings"]["agreement"] == 0.8

    page.goto(f"/projects/{project.id}/data")
    with page.expect_response(lambda response: "id=next_task" in response.url) as served:
        page.get_by_text("Label All Tasks").click()
    task = served.value.json()
    assert task["id"] == first_in_order(project)
    expect_blank_form(page, project)

    label = project.clips.labels[project.clips.truth[project.clip_of(task)]]
    page.get_by_role("checkbox", name=label).check()
    with page.expect_response(lambda response: "/annotations" in response.url) as submitted:
        page.get_by_role("button", name="Submit current annotation" if RELEASE >= (1, 23) else "submit").click()
    assert submitted.value.ok, submitted.value.text()
    assert label_in(submitted.value.json()["result"]) == label

    assert wait_for(lambda: project.final_labels()[task["id"]], "the final label") == [label]
    status = quorum.wait_until_caught_up(project.id)
    assert [(row["email"], row["votes"]) for row in status["annotators"] if row["votes"]] == [(label_studio.email, 1)]
    assert status["faults"] == []
