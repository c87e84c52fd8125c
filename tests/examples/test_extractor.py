import os
import subprocess
import sys

import numpy as np

from label_studio_quorum.features.extractor import find_extractor
from tests.harness import EXAMPLES


def test_it_installs_through_the_entry_point_and_computes_features(pip_install, tmp_path):
    site = pip_install("--no-build-isolation", "--no-index", EXAMPLES / "extractor")
    (tmp_path / "tasks.csv").write_text("task,text\nloud,STOP\nquiet,ab 1\nempty,\n")

    features = ["features", tmp_path, "--out", tmp_path / "rows.npy", "--set", "features=writing-style"]
    subprocess.run(
        [sys.executable, "-m", "label_studio_quorum", *features], env=os.environ | {"PYTHONPATH": site}, check=True
    )

    loud, quiet, empty = np.load(tmp_path / "rows.npy")
    assert (loud[:4].tolist(), quiet[:4].tolist()) == ([1, 0, 0, 0], [0, 0.5, 0.25, 0.25])
    assert np.isnan(empty).all()
    assert find_extractor("writing-style") is None
