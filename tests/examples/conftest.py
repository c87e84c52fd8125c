import subprocess
import sys

import pytest


@pytest.fixture
def pip_install(tmp_path):
    """`pip_install(*arguments)` installs into a folder outside this environment, and returns it for PYTHONPATH."""

    def install(*arguments):
        target = tmp_path / "site"
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target, *arguments]
        subprocess.run(command, check=True)
        return str(target)

    return install
