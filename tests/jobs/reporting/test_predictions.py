import tracemalloc

from label_studio_quorum.jobs.reporting.predictions import fingerprint

CONFIG = '<View><Video name="film" value="$film"/></View>'


def test_a_caller_must_know_a_tasks_media_or_else_its_data():
    assert fingerprint(CONFIG, {"film": "a.mp4", "note": 1}) == fingerprint(CONFIG, {"film": "a.mp4"})
    assert fingerprint(CONFIG, {"embedding": [0.5, 2], "n": 1}) == fingerprint(CONFIG, {"n": 1, "embedding": [0.5, 2]})
    assert fingerprint(CONFIG, {"embedding": [0.5, 2]}) != fingerprint(CONFIG, {})


def test_one_long_text_among_numbers_takes_no_more_memory_than_it_needs():
    tracemalloc.start()
    fingerprint(CONFIG, {"embedding": [1] * 1000 + ["a" * 10_000]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000
