import os
from pathlib import Path

from label_studio_quorum.files import replacing


def test_what_follows_in_a_redirected_output_does_not_overwrite_the_table(capfd):
    os.write(1, b"before\n")
    with replacing(Path("/dev/stdout")) as file:
        file.write(b"task,label\n")
    os.write(1, b"after\n")
    assert capfd.readouterr().out == "before\ntask,label\nafter\n"
