"""From a label config and a task's data to plain words."""

import pytest

from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.features.text import MAX_STORED_BYTES, TextForm, text_in
from label_studio_quorum.label_studio.inputs import inputs_of

DIALOGUE = [{"author": "Ann", "text": "Où est-il ?", "line": "other"}, {"author": "Bo", "text": 7, "line": "key"}]
PAGE = "<style>p {}</style><p>Crème&nbsp;&amp; 茶</p><p>two<br>three<!-- note --></p><script>run()</script>end"


def question(tag, attributes='value="$body"'):
    choices = '<Choices name="label" toName="shown"><Choice value="a"/><Choice value="b"/></Choices>'
    return inputs_of(f'<View><{tag} name="shown" {attributes}/>{choices}</View>')[0]


@pytest.mark.parametrize(
    ("tag", "attributes", "value", "words"),
    [
        ("Text", 'value="$body"', "if a <b> c</b>", "if a <b> c</b>"),
        ("Text", 'value="$body"', "http://example.com/a.txt", "http://example.com/a.txt"),
        ("Text", 'value="$title: $body.inner"', {"inner": "costs $title"}, "Re: costs $title"),
        ("Text", 'value="$body"', 0, "0"),
        ("Text", 'value="$body"', ["é", "b"], '["é", "b"]'),
        ("Text", 'value="$body"', None, ""),
        ("Text", 'value="$body"', "half \ud83d", "half "),
        ("HyperText", 'value="$body"', PAGE, "Crème & 茶 two three end"),
        ("HyperText", 'value="$body"', '<?xml version="1.0" encoding="latin-1"?><p>é', "é"),
        ("HyperText", 'value="$body"', "<!-- nothing -->", ""),
        ("HyperText", 'value="$body"', "", ""),
        ("Paragraphs", 'value="$body"', DIALOGUE, "Où est-il ?\n7"),
        ("Paragraphs", 'value="$body" textKey="line"', DIALOGUE, "other\nkey"),
    ],
)
def test_the_words_that_an_annotator_reads(tag, attributes, value, words):
    asked = question(tag, attributes)
    assert (asked.kind, asked.inline) == ("text", True)
    assert asked.text.words(asked.media({"title": "Re", "body": value})).decode() == words


def test_only_the_label_config_makes_a_text_an_address():
    asked = question("Paragraphs", 'value="$body" valueType="url"')
    assert (asked.inline, asked.media({"body": "/data/a.json"}), asked.media({"body": 5})) == (
        False,
        "/data/a.json",
        "",
    )


@pytest.mark.parametrize("stored", ["words", "5", '["a"]', '[{"line": "a"}]', b"\xff", "[" * 100_000], ids=range(6))
def test_a_broken_dialogue_is_explained(stored):
    with pytest.raises(UnreadableMedia, match="each have 'text'"):
        TextForm("paragraphs").words(stored)


@pytest.mark.parametrize("piece", ["<br>", "<a ", "<!--", "&"])
def test_a_broken_page_keeps_its_beginning(piece):
    assert TextForm("hypertext").words("<p>start</p>" + piece * 200_000).startswith(b"start")


def test_a_page_nested_past_the_limit_is_refused():
    assert TextForm("hypertext").words("<b>" * 500 + "end") == b"end"
    with pytest.raises(UnreadableMedia, match="more than 512 tags open"):
        TextForm("hypertext").words("<b>" * 500_000 + "</i>" * 500_000)


def test_a_huge_text_is_refused():
    with pytest.raises(UnreadableMedia, match="larger than 10,000,000 bytes"):
        TextForm("hypertext").words(b"a" * (MAX_STORED_BYTES + 1))


@pytest.mark.parametrize(
    ("value", "words"),
    [("a<br />b", "a b"), ("a <b and c> d", "a <b and c> d"), (DIALOGUE, "Où est-il ?\n7"), (1.5, "1.5")],
)
def test_without_a_label_config_the_look_decides(value, words):
    text = text_in(value)
    assert text.form.words(text.stored).decode() == words


def test_a_word_with_a_marked_part_stays_one_word():
    assert TextForm("hypertext").words("<p><b>un</b>happy</p><p>end<br>s</p>") == b"unhappy end s"
