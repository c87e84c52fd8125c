import re

import pytest

from label_studio_quorum.demo.studio import install
from label_studio_quorum.jobs.extracting.features import readers_of
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.settings import Settings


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
        ("$calls[1].url", {"calls": [{}, {"url": "b.wav"}]}, "b.wav"),
        ("$calls[2]", {"calls": ["a.wav"]}, ""),
    ],
)
def test_the_address_of_a_tasks_media(template, data, address):
    assert inputs_of(config(shown=f'<Audio name="clip" value="{template}"/>'))[0].media(data) == address


def test_all_that_is_shown_is_found_once_with_the_questions_objects_first():
    shown = """<View><Header value="$title"/><Text name="hint" value="Listen"/><Table name="facts" value="$facts"/>
    <Text name="a" value="$first"/><Text name="b" value="$second"/><Text name="again" value="$first"/>
    <Pairwise name="better" toName="b, a"/><Choices name="which" toName="a" value="$options"/></View>"""
    assert [(one.kind, one.name) for one in inputs_of(shown)] == [
        ("text", "second"),
        ("text", "first"),
        ("table", "facts"),
    ]


def test_a_page_that_is_written_in_the_config_is_read():
    [page] = inputs_of(config('<HyperText name="clip"><div><h3>$title</h3><p>$body</p></div></HyperText>'))
    assert page.text.words(page.media({"title": "Late", "body": "It <b>never</b> came"})) == b"Late It never came"


def test_a_long_list_of_images_is_read_throughout():
    [pages] = inputs_of(config('<Image name="clip" valueList="$pages"/>'))
    assert pages.pieces({"pages": [f"{page}.png" for page in range(32)]}) == [f"{page}.png" for page in range(0, 32, 2)]
    assert pages.pieces({"pages": []}) == pages.pieces({"pages": [None]}) == pages.pieces({}) == []


def test_every_template_that_label_studio_ships_is_read():
    kinds = set()
    for path in install().glob("**/label_studio/annotation_templates/**/config.*ml"):
        shown = re.search("<View.*</View>", path.read_text(), re.DOTALL)[0]
        readers = readers_of(shown, Settings())
        assert readers.shown or not re.search(r"<(Audio|Image|Text|Table)\b[^>]*\$", shown), path
        assert not [piece for one in readers.shown for piece in one.pieces({}) if "$" in piece]
        kinds |= {one.kind for one in readers.shown}
    assert kinds == {"audio", "image", "text", "table", None}
