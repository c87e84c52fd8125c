"""report.html. tests/e2e/test_dashboard.py opens one in Chromium."""

import json

import pytest
from typer.testing import CliRunner

from label_studio_quorum.cli import app


@pytest.mark.parametrize("options", [[], ["--answers", "numbers"], ["--set", "method=tdal"], ["--set", "budget=0"]])
def test_a_recordings_report_is_repeatable_and_saves_against_the_recording(tmp_path, options):
    (tmp_path / "tasks.csv").write_text("task\n" + "".join(f"t{task}\n" for task in range(30)))
    votes = "".join(f"t{task},a{person},{task % 5}\n" for task in range(30) for person in range(7))
    (tmp_path / "votes.csv").write_text(f"task,annotator,label\n{votes}")

    for out in ("one", "other"):
        arguments = ["replay", str(tmp_path), "--out", str(tmp_path / out), *options]
        CliRunner().invoke(app, arguments, catch_exceptions=False)

    report = (tmp_path / "one" / "report.html").read_text(encoding="utf-8")
    assert report == (tmp_path / "other" / "report.html").read_text(encoding="utf-8")
    assert f"{json.loads((tmp_path / 'one' / 'summary.json').read_text())['saved']:.0%} of votes" in report
    assert "<span>All recorded votes</span><b>210</b>" in report
