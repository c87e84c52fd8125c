import numpy as np

from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.features.local import extract_files_once


class Length:
    kind, version = "audio", "length-1"

    def __init__(self):
        self.read = []

    def prepare(self):
        pass

    def extract(self, file):
        self.read.append(content := file.read())
        if not content:
            raise UnreadableMedia("it is empty")
        return np.array([len(content)], np.float32)


def test_cached_features_last_until_a_file_or_the_extractor_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path / "cache"))
    empty, clip = tmp_path / "empty", tmp_path / "clip"
    empty.touch()
    clip.write_bytes(b"abc")

    def run(version="length-1"):
        extractor = Length()
        extractor.version = version
        extracted = extract_files_once(extractor, [empty, None, clip, tmp_path / "gone"], lambda done, total: None)
        assert list(extracted.problems) == np.flatnonzero(np.isnan(extracted.rows)).tolist() == [0, 1, 3]
        return extracted.rows[2, 0], any(extractor.read)

    assert run() == (3, True)
    assert run() == (3, False)
    assert run("length-2") == (3, True)
    clip.write_bytes(b"abcd")
    assert run() == (4, True)
    for path in (tmp_path / "cache" / "features").iterdir():
        path.write_bytes(b"damaged")
    assert run() == (4, True)
