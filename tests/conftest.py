"""Fixtures for tests against a real Label Studio. Nothing starts until a test asks for it."""

import functools
import os
from pathlib import Path

import pytest

from label_studio_quorum.demo.project import create_project
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.demo.studio import running_studio, studio_in
from label_studio_quorum.demo.team import Team, enrol
from label_studio_quorum.replay.crowd import Crowd
from tests.core.projects import TEAM
from tests.harness import Quorum


@pytest.fixture(scope="session")
def label_studio(tmp_path_factory):
    """One `Studio` for the whole run. QUORUM_TEST_LABEL_STUDIO names the folder of one that is already running."""
    if folder := os.environ.get("QUORUM_TEST_LABEL_STUDIO"):
        yield studio_in(Path(folder))
    else:
        with running_studio(tmp_path_factory.mktemp("label-studio")) as studio:
            yield studio


@pytest.fixture(scope="session")
def account(label_studio):
    """`account(name)` is the logged-in `Account` of name@example.com, made once."""
    return functools.cache(functools.partial(enrol, label_studio))


@pytest.fixture
def audio_project(label_studio, tmp_path_factory, request):
    """`audio_project(tasks, seed=0, **label_studio_settings)` is a new `Project` of generated sounds."""

    def create(tasks, seed=0, **settings):
        clips = generate_clips(tmp_path_factory.mktemp("clips"), tasks, seed)
        return create_project(label_studio.admin, request.node.name[:50], clips, **settings)

    return create


@pytest.fixture
def simulated_team(account):
    """`simulated_team(project, kinds=TEAM, seed=0, pace=0)` is a `Team`: careful-1@example.com and so on."""

    def gather(project, kinds=TEAM, seed=0, pace=0.0):
        crowd = Crowd(kinds, project.clips.truth, len(project.clips.labels), seed)
        return Team(project, crowd, [account(name) for name in crowd.names], pace)

    return gather


@pytest.fixture
def quorum(label_studio, tmp_path):
    """A running `Quorum` with empty state."""
    with Quorum(label_studio, tmp_path / "quorum") as running:
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (quorum := getattr(item, "funcargs", {}).get("quorum")):
        report.sections.append(("Quorum's log", quorum.log.read_text(errors="replace")[-20_000:]))
    return report


def pytest_sessionfinish(session):
    """In CI, a skipped test or module fails the run: it would hide something that did not get installed."""
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and terminal and terminal.stats.get("skipped"):
        terminal.write_line("\nTests were skipped, which is a failure when CI=true.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
