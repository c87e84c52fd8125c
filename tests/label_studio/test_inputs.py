import pytest

from label_studio_quorum.label_studio.inputs import inputs_of


def config(shown):
    return f'<View>{shown}<Rating name="stars" toName="clip"/></View>'


def test_data_with_no_extractor_is_served_without_a_model():
    assert inputs_of(config(shown='<Video name="clip" value="$film"/>'))[0].kind is None


@pytest.mark.parametrize(
    ("template", "data", "address"),
    [
        ("$audio", {"audio": " /data/upload/1/a.wav\n"}, "/data/upload/1/a.wav"),
        ("$call.audio", {"call": {"audio": "a.wav"}}, "a.wav"),
        ("https://example.com/$name", {"name": "a.wav"}, "https://example.com/a.wav"),
        ("$audio", {"audio": ["a.wav"]}, ""),
        ("$audio", {}, ""),
    ],
)
def test_the_address_of_a_tasks_media(template, data, address):
    assert inputs_of(config(shown=f'<Audio name="clip" value="{template}"/>'))[0].media(data) == address
