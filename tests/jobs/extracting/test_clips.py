from label_studio_quorum.config import Config
from label_studio_quorum.features import ExtractorUnavailable
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.extracting.clips import Work
from label_studio_quorum.jobs.extracting.outcomes import attempt_clip


def test_a_worker_that_lacks_an_extractor_says_so_and_blames_neither_the_file_nor_the_settings(tmp_path):
    work = Work(extractor="mine", kind="text", version="mine-1", key="0", task_id=1, pieces=["a text"], text=None)
    outcome = attempt_clip(open_context(Config("http://127.0.0.1:1", "token", tmp_path)), work)
    assert isinstance(outcome, ExtractorUnavailable)
    assert "install the same extractors everywhere" in str(outcome)
