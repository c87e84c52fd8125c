"""What can be checked of docker/ without an engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from label_studio_quorum.cli import app
from tests.doctor.examining import answering

DOCKER = Path(__file__).parents[2] / "docker"


@pytest.mark.parametrize("name", ["compose.yaml", "stack.yaml"])
def test_ports_are_on_loopback_secrets_have_no_default_and_quorum_reads_each_variable(name):
    services = yaml.safe_load((DOCKER / name).read_text())["services"]
    known = {option.envvar for option in typer.main.get_command(app).commands["serve"].params}
    assert services["quorum"]["environment"].keys() <= known
    assert "." in services["quorum"]["networks"]["default"]["aliases"][0]
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for variable, value in service.get("environment", {}).items():
            if value and re.search("PASSWORD|TOKEN|KEY", variable):
                assert re.fullmatch(r"\$\{\w+:\?.*\}", value), variable


@pytest.mark.parametrize("status", [200, 500])
def test_the_health_check(status):
    _, *arguments = json.loads(re.search(r'CMD (\["python".*)', (DOCKER / "Dockerfile").read_text())[1])
    with answering(lambda request: "" if request.path == "/health" else None, status) as url:
        environment = os.environ | {"QUORUM_PORT": url.rpartition(":")[2]}
        ended = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert ended.returncode == (status != 200)
