import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.label_config import Question, parse_question

TWO = '<Choice value="dog"/><Choice value="cat"/>'


def config(choices=TWO, attributes="", beside="", shown='<Audio name="clip" value="$audio"/>'):
    return (
        f'<View>{shown}<View><Choices name="sound" toName="clip" {attributes}>{choices}</Choices></View>{beside}</View>'
    )


def test_a_plain_config():
    assert parse_question(config()) == Question("sound", "clip", ("dog", "cat"))


def test_labels_are_what_label_studio_stores():
    choices = '<Choice value="Dog &amp; co" alias="01"/><Choice value="NA"/><Choice value="$5"/>'
    assert parse_question(config(choices)).labels == ("01", "NA", "$5")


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


def test_only_one_choice_for_this_question_is_a_label():
    question = parse_question(config())
    assert question.label_in([{"from_name": "note", "value": {"text": ["?"]}}, question.item("cat")]) == "cat"
    two = {**question.item("cat"), "value": {"choices": ["cat", "dog"]}}
    assert [question.label_in(result) for result in (None, [], {}, ["cat"], [two])] == [None] * 5


def scale(tag):
    return parse_question(f'<View><Audio name="clip" value="$audio"/><{tag} name="score" toName="clip"/></View>')


def test_the_labels_of_a_scale_are_its_points():
    assert scale("Rating").labels == ("1", "2", "3", "4", "5")
    assert scale('Number min="-0.2" max="0.25" step="0.1"').labels == ("-0.2", "-0.1", "0", "0.1", "0.2")
    assert scale('Number min="0" max="1000"').labels[-1] == "1000"


def test_a_number_is_written_as_one_and_read_to_the_nearest_point():
    question = scale('Number min="0" max="10" step="0.5"')
    assert [question.item(label)["value"] for label in ("7", "7.5")] == [{"number": 7}, {"number": 7.5}]
    given = [{"from_name": "score", "value": {"number": number}} for number in (0, 7.4, 10.0, "7.5", 11, None, "many")]
    assert [question.label_in([item]) for item in given] == ["0", "7.5", "10", "7.5", None, None, None]


@pytest.mark.parametrize(
    ("tag", "reason"),
    [
        ("Number", "needs a min and a max"),
        ('Number min="0" max="5000"', "from 1 to 1,000 steps"),
        ('Number min="0" max="5" step="0"', "from 1 to 1,000 steps"),
        ('Number min="low" max="NaN"', "from 1 to 1,000 steps"),
        ('Rating maxRating="1"', "from 1 to 1,000 steps"),
    ],
)
def test_a_scale_that_cannot_be_served(tag, reason):
    with pytest.raises(QuorumError, match=reason):
        scale(tag)
