"""The dashboard and replay's report, in Chromium."""

import csv
import json
import shutil
from dataclasses import replace
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from label_studio_quorum.cli import app
from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import create_project
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.server.dashboard.login import FILE_NAME
from tests.browser import browser_page
from tests.core.projects import clusters
from tests.e2e.observing import finals_of, own_tasks, vote
from tests.harness import Quorum
from tests.loopback import serving
from tests.server.stored import FIRST_ID, PASSWORD, dashboard_app, fill, simulated_votes

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1200, "height": 800}
HURRY = "{ const wait = setTimeout; window.setTimeout = (work, delay) => wait(work, Math.min(delay, 1000)); }"
REVERSE_THE_ROWS = """() => {
    const fresh = live.cloneNode(true), rows = fresh.querySelector("tbody");
    rows.append(...[...rows.children].reverse());
    patch(live, fresh);
    return [document.activeElement.textContent, [...live.querySelectorAll("a.id")].map((link) => link.textContent)];
}"""


@pytest.fixture
def page(tmp_path):
    """A script's error or a breach of the page's policy fails the test."""
    errors = []
    with browser_page(viewport=DESKTOP) as page:
        page.add_init_script(HURRY)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield page
        page.screenshot(path=tmp_path / "last.png")
    assert errors == []


def log_in(page, url, password):
    """By keyboard alone."""
    page.goto(url)
    expect(page.get_by_label("Password")).to_be_focused()
    page.keyboard.type(password)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Log out")).to_be_visible()


def shows(page, *texts):
    """The page has these texts, has made no markup of anyone's, and fits a phone."""
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text)
    assert page.locator("img").count() == 0
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.set_viewport_size(DESKTOP)


def go_to(page, tab):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=tab).click()


def test_a_project_from_empty_to_finished(page, label_studio, simulated_team, account, tmp_path):
    clips = generate_clips(tmp_path / "clips", 10)
    clips = replace(clips, labels=tuple(f"{label} {MARKUP}" for label in clips.labels))
    empty = create_project(label_studio.admin, "Empty", replace(clips, files=()))
    project = create_project(label_studio.admin, 'Sounds &lt; "noise"', clips)
    team = simulated_team(project, ("careful", "careful"))

    with Quorum(label_studio, tmp_path / "quorum", QUORUM_DASHBOARD_PASSWORD="") as quorum:
        file = tmp_path / "quorum" / "data" / FILE_NAME
        password = file.read_text().strip()
        assert f"{quorum.url}/dashboard/. Log in with the password in {file}" in quorum.log.read_text()
        log_in(page, quorum.url, password)
        shows(page, "No project is connected yet")

        quorum.connect(empty.id, ["features=none"])
        page.get_by_role("link", name="Empty").click()
        shows(page, "Working.", "The project has no tasks yet.")
        for tab, text in (("Annotators", "Nobody has voted"), ("Tasks", "There are none"), ("Settings", "max_votes")):
            go_to(page, tab)
            shows(page, text)

        quorum.connect(project.id, ["features=none", "experts=expert@example.com", "min_votes=2"])
        quorum.wait_until_caught_up(project.id)
        first = min(own_tasks(project))
        page.goto(f"{quorum.url}/dashboard/projects/{project.id}/tasks/{first}")
        shows(page, "waiting for a first vote")

        # A refresh brings the decision, and leaves the clip, the focus, the scroll and what was opened alone.
        page.set_viewport_size({"width": 360, "height": 300})
        page.get_by_text("The task\u2019s data").press("Enter")
        page.evaluate("async () => { window.heard = clip; clip.playbackRate = 0.0625; await clip.play(); }")
        assert page.evaluate("clip.duration") == pytest.approx(2)
        top = page.evaluate("scrollY")
        vote(account("expert"), first, clips.labels[0])
        expect(page.locator("#sentence")).to_contain_text(f"closed this task as “{clips.labels[0]}”, because an expert")
        expect(page.locator("#sentence time")).to_be_visible()
        expect(page.get_by_text("The task\u2019s data")).to_be_focused()
        expect(page.locator("#data table")).to_be_visible()
        assert page.evaluate("heard === clip && (clip.ended || !clip.paused) && clip.currentTime > 0")
        assert top > 0 < page.evaluate("scrollY")

        quorum.finish(team)
        status = quorum.status(project.id)
        go_to(page, "Project")
        shows(page, "Working.", f"{10 - status['open']} of 10", f"{status['votes']} votes in all")
        go_to(page, "Annotators")
        # The simulated team answers at once, and the clips last two seconds.
        shows(page, "Faster than the clip", "for a clip of 2.0 s", "Krippendorff")
        for person in status["annotators"]:
            work = page.locator("#work tr", has_text=person["email"]).locator("td").first
            expect(work).to_have_text(str(person["votes"]))
        page.get_by_role("link", name="careful-1@example.com").first.click()
        shows(page, "Trust over time", clips.labels[0])

        go_to(page, "Tasks")
        page.get_by_role("link", name="Agreed").click()
        page.locator("a.id").first.click()
        shows(page, "Closed as", "careful-")
        task = int(page.url.rpartition("/")[2])
        [final] = finals_of(project)[task]
        shows(page, f"closed this task as “{final['result'][0]['value']['choices'][0]}”")
        link = page.get_by_role("link", name="Open in Label Studio")
        expect(link).to_have_attribute("href", f"{label_studio.url}/projects/{project.id}/data?task={task}")

        go_to(page, "Settings")
        page.get_by_role("link", name="0.99", exact=True).click()
        shows(page, "To switch to 0.99")
        assert json.loads(page.locator("pre").inner_text()) == status["settings"] | {"agreement": 0.99}
        assert password not in quorum.log.read_text()
    expect(page.get_by_text("Quorum does not answer.")).to_be_visible()


def test_a_hundred_thousand_texts_with_markup_everywhere(page, tmp_path):
    tasks, labels = 100_000, [f"{MARKUP} {number}" for number in range(3)]
    people = [f"{MARKUP}{'long' * 12}{number}@example.com" for number in range(5)]
    choices = "".join(f"<Choice value={quoteattr(label)}/>" for label in labels)
    config = f'<View><Text name="text" value="$text"/><Choices name="label" toName="text">{choices}</Choices></View>'
    truth = np.random.default_rng(0).integers(3, size=tasks)
    rows = simulated_votes(truth, 3, [0, 0.9, 0.9, 0.9, 0.7], voted=6000, overlap=3)
    data = [{"text": f"</blockquote>{MARKUP} number {task}"} for task in range(tasks)]
    context = open_context(Config("http://127.0.0.1:1", "token", tmp_path))
    fill(context.store, 1, config, data, rows, people, title=MARKUP, earlier=3000, max_votes=2)

    with serving(dashboard_app(context)) as url:
        log_in(page, url, PASSWORD)
        page.get_by_role("link", name=MARKUP).click()
        shows(page, MARKUP, "of 100,000", "Finished before connecting", "1 of 5 flagged")
        go_to(page, "Annotators")
        shows(page, "Random clicking", *people)
        page.get_by_role("link", name=people[0]).first.click()
        shows(page, "Their votes carry no weight", *labels)

        go_to(page, "Tasks")
        shows(page, "Weighed by trust, the evidence points to")
        page.locator("a.id").first.click()
        shows(page, "Suspected mislabel.", "finished before Quorum was connected", f"</blockquote>{MARKUP} number")
        page.go_back()
        page.get_by_role("link", name="Unresolved").click()
        expect(page.locator("a.id")).to_have_count(50)
        on_the_first_page = set(page.locator("a.id").all_inner_texts())
        page.get_by_role("link", name="Next").click()
        shows(page, "Page 2 of")
        assert on_the_first_page.isdisjoint(page.locator("a.id").all_inner_texts())
        # A refresh that reorders the list keeps the focus on the same task.
        order = page.locator("a.id").all_inner_texts()
        page.locator("a.id").nth(3).focus()
        assert page.evaluate(REVERSE_THE_ROWS) == [order[3], order[::-1]]
        page.get_by_label("Task id").fill(str(FIRST_ID + tasks - 1))
        page.keyboard.press("Enter")
        shows(page, f"number {tasks - 1}", "Nobody has voted on this task.")

        go_to(page, "Settings")
        shows(page, "Votes still needed", '{"max_votes": 2}')
        page.context.clear_cookies()
        expect(page.get_by_label("Password")).to_be_visible()


def test_a_replays_report_needs_nothing_but_itself(page, tmp_path):
    truth, features = clusters(500, 3, distance=9.0)
    np.save(tmp_path / "features.npy", features.values)
    with (tmp_path / "truth.csv").open("w", newline="") as file:
        rows = [(f"{MARKUP} {task}", f"{MARKUP} {label}") for task, label in enumerate(truth)]
        csv.writer(file).writerows([("task", "label"), *rows])
    shutil.copy(tmp_path / "truth.csv", tmp_path / "tasks.csv")
    options = ["--out", str(tmp_path / "out"), "--crowd", "careful=3,constant=1", "--set", "auto_label_error=0.25"]
    CliRunner().invoke(app, ["replay", str(tmp_path), *options], catch_exceptions=False)
    summary, requests = json.loads((tmp_path / "out" / "summary.json").read_text()), []
    page.on("request", lambda request: requests.append(request.url))

    page.goto((tmp_path / "out" / "report.html").as_uri())

    machine = summary["tasks_by_source"]["machine"]
    shows(page, f"{summary['votes']:,} votes in all", f"of the {machine} machine labels differ", "simulated")
    shows(page, "One repeated answer", f"{MARKUP} 0")
    expect(page.locator("#learning polyline.main")).to_have_css("fill", "none")
    expect(page.locator("polyline.trust")).to_have_count(4)
    assert len(requests) == 1
