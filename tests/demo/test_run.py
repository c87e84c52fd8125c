"""`quorum demo` as a user runs it."""

import os
import pty
import re
import signal
import subprocess
import sys

import httpx
import pytest

from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.label_studio.accounts import log_in

DEMO = [sys.executable, "-m", "label_studio_quorum", "demo", "--pace", "0"]
LOGIN = re.compile(r"Log in at (\S+) as (\S+) with the password (\S+)")


def test_a_tiny_demo_reports_and_leaves_nothing_behind(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run([*DEMO, "--tasks", "12"], capture_output=True, text=True, env=environment)

    assert ended.returncode == 0, ended.stderr
    votes, accuracy = re.search(r"Quorum +(\d+) +[\d.]+ +([\d.]+)%", ended.stdout).groups()
    assert int(votes) == sum(map(int, re.findall(r"^\w+-\d +(\d+) +\d+% +\d+$", ended.stdout, re.MULTILINE))) >= 12
    assert float(accuracy) > 30  # Chance is a sixth.
    assert re.search(r"Majority of 5 +60 ", ended.stdout)
    assert sum(map(int, re.findall(r"\d+", re.search("Tasks by source:.*", ended.stdout)[0]))) == 12
    assert not list(tmp_path.glob("quorum-demo-*"))
    with pytest.raises(httpx.ConnectError):
        httpx.get(LOGIN.search(ended.stdout)[1])


def test_on_a_terminal_a_folders_sample_stays_up_until_interrupted(tmp_path):
    clips = generate_clips(tmp_path, 8)
    rows = [(file.stem, file.name, clips.labels[label]) for file, label in zip(clips.files, clips.truth, strict=True)]
    (tmp_path / "tasks.csv").write_text("task,file\n" + "".join(f"{task},{file}\n" for task, file, _ in rows))
    (tmp_path / "truth.csv").write_text("task,label\n" + "".join(f"{task},{label}\n" for task, _, label in rows))
    command = [*DEMO, tmp_path, "--tasks", "3", "--crowd", "careful=1", "--set", "features=none"]
    screen, terminal = pty.openpty()

    with subprocess.Popen(command, stdout=terminal) as demo, os.fdopen(screen) as lines:
        os.close(terminal)
        try:
            shown = ""
            while "Ctrl-C" not in shown:
                shown += next(lines)
            session = log_in(*LOGIN.search(shown).groups())
            [project] = session.get("/api/projects/").json()["results"]
        finally:
            demo.send_signal(signal.SIGINT)
            demo.wait()

    assert (project["task_number"], project["finished_task_number"]) == (3, 3)
    assert demo.returncode == 0
    with pytest.raises(httpx.TransportError):
        session.get("/health")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--set", "agreement=90"], "agreement is 90"),
        (["--set", "dry_run=true"], "leave dry_run out"),
        (["--crowd", "lazy=2"], "'lazy' is not a kind"),
        (["--crowd", "careful=21"], "up to 20 annotators"),
        (["no-such-folder"], "tasks.csv"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(options, reason):
    ended = subprocess.run([*DEMO, "--tasks", "6", *options], capture_output=True, text=True)

    assert ended.returncode == 1
    assert reason in ended.stderr
    assert "Starting" not in ended.stderr
