import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.label_config import Question, parse_question

TWO = '<Choice value="dog"/><Choice value="cat"/>'


def config(choices=TWO, attributes="", beside="", shown='<Audio name="clip" value="$audio"/>'):
    return (
        f'<View>{shown}<View><Choices name="sound" toName="clip" {attributes}>{choices}</Choices></View>{beside}</View>'
    )


def test_a_plain_config():
    assert parse_question(config()) == Question("sound", "clip", ("dog", "cat"), "audio", "$audio")


def test_labels_are_what_label_studio_stores():
    choices = '<Choice value="Dog &amp; co" alias="01"/><Choice value="NA"/><Choice value="$5"/>'
    assert parse_question(config(choices)).labels == ("01", "NA", "$5")


def test_data_with_no_extractor_is_served_without_a_model():
    assert parse_question(config(shown='<Video name="clip" value="$film"/>')).kind is None


@pytest.mark.parametrize(
    ("label_config", "reason"),
    [
        ("<View></View>", "asks no question yet"),
        ("<View>", "not valid XML"),
        ('<!DOCTYPE View [<!ENTITY a "b">]><View>&a;</View>', "not valid XML"),
        (config(attributes='choice="multiple"'), "allows several answers"),
        (config(attributes='perregion="true"'), "for each region"),
        (config("", 'value="$options"'), "from the task's data"),
        (config('<Choice value="$first"/><Choice value="$second"/>'), "comes from the task's data"),
        (config(attributes='visibleWhen="region-selected"'), "on a condition"),
        (config(f'<Choice value="pet">{TWO}</Choice>'), "nested"),
        (config(beside='<Labels name="spans" toName="clip"/>'), "also has Labels 'spans'"),
        (config('<Choice value="dog"/>'), "has 1 choices"),
        (config(TWO + TWO), "'dog' twice"),
        (config("".join(f'<Choice value="{n}"/>' for n in range(1001))), "from 2 to 1,000"),
        (config(shown=""), "no tag has that name"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_refusal_gives_the_reason(label_config, reason):
    with pytest.raises(QuorumError, match=reason):
        parse_question(label_config)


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
    assert parse_question(config(shown=f'<Audio name="clip" value="{template}"/>')).media(data) == address


def test_only_one_choice_for_this_question_is_a_label():
    question = parse_question(config())
    assert question.label_in([{"from_name": "note", "value": {"text": ["?"]}}, question.item("cat")]) == "cat"
    two = {**question.item("cat"), "value": {"choices": ["cat", "dog"]}}
    assert [question.label_in(result) for result in (None, [], {}, ["cat"], [two])] == [None] * 5
