import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.questions import Question

TWO = '<Choice value="dog"/><Choice value="cat"/>'
NOTE = '<TextArea name="comment" toName="clip"/>'


def config(choices=TWO, attributes="", beside="", shown='<Audio name="clip" value="$audio"/>', tag="Choices"):
    return f'<View>{shown}<View><{tag} name="sound" toName="clip" {attributes}>{choices}</{tag}></View>{beside}</View>'


def question(*parts, **named):
    return parse_form(config(*parts, **named)).questions[0]


def item(name, **value):
    return {"from_name": name, "value": value}


def test_a_plain_config():
    assert parse_form(config()).questions == (Question("sound", "clip", ("dog", "cat")),)


def test_labels_are_what_label_studio_stores():
    choices = '<Choice value="Dog &amp; co" alias="01"/><Choice value="NA"/><Choice value="$5"/><Choice value="NA"/>'
    assert question(choices).labels == ("01", "NA", "$5")


@pytest.mark.parametrize(
    ("label_config", "reason"),
    [
        ("<View></View>", "asks no question yet"),
        ("<View>", "not valid XML"),
        ('<!DOCTYPE View [<!ENTITY a "b">]><View>&a;</View>', "has a DOCTYPE"),
        ("<View>" * 2000 + "</View>" * 2000, "more than 100 deep"),
        (config(attributes='perregion="true"'), "has only Choices 'sound' .answers for each region"),
        (config(attributes='visibleWhen="region-selected"'), "has only Choices 'sound'"),
        (config(attributes='visibleWhen="choice-selected" whenTagName="sound"'), "has only Choices 'sound'"),
        (config(tag="Labels"), "has only Labels 'sound'; Quorum needs a Choices"),
        (config(""), "has 0 choices"),
        (config("<Choice/>"), "has no value"),
        (config(beside="".join(f'<Rating name="r{n}" toName="clip"/>' for n in range(100))), "101 questions"),
        (config(shown=""), "no tag has that name"),
        (config("", 'min="low" max="NaN"', tag="Number"), "no range"),
        (config("", 'min="5" max="0"', tag="Number"), "no range"),
        (config("", 'maxRating="1"', tag="Rating"), "no range"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_refusal_gives_the_reason(label_config, reason):
    with pytest.raises(QuorumError, match=reason):
        parse_form(label_config)


def test_only_one_choice_for_this_question_is_a_label():
    asked = question()
    assert asked.label_in([item("note", text=["?"]), asked.item("cat")]) == "cat"
    two = item("sound", choices=["cat", "dog"])
    assert [asked.label_in(result) for result in (None, [], {}, ["cat"], [two])] == [None] * 5


def test_the_labels_of_a_scale_are_its_points():
    assert question("", tag="Rating").labels == ("1", "2", "3", "4", "5")
    assert question("", 'min="-0.2" max="0.25" step="0.1"', tag="Number").labels == ("-0.2", "-0.1", "0", "0.1", "0.2")
    assert question("", 'min="0" max="1000"', tag="Number").labels[-1] == "1000"


def test_a_number_is_written_as_one_and_read_to_the_nearest_point():
    asked = question("", 'min="0" max="10" step="0.5"', tag="Number")
    assert [asked.item(label)["value"] for label in ("7", "7.5")] == [{"number": 7}, {"number": 7.5}]
    given = [item("sound", number=number) for number in (0, 7.4, 10.0, "7.5", 11, None, "many", "nan")]
    assert [asked.label_in([one]) for one in given] == ["0", "7.5", "10", "7.5", None, None, None, None]


@pytest.mark.parametrize("range", ['min="0"', 'min="0" max="5000"', 'min="0" max="5000" step="any"'])
def test_a_number_with_no_short_scale_is_read_as_it_is(range):
    asked = question("", range, tag="Number")
    assert [asked.label_in([item("sound", number=number)]) for number in (1987, 0.25, -1)] == ["1987", "0.25", None]


def test_ticks_are_one_answer_in_any_order_and_lose_those_no_longer_offered():
    asked = question(attributes='choice="multiple"')
    keys = [asked.key_for(ticks, {}) for ticks in (["dog", "cat"], ["cat", "dog", "cat"], ["cat", "owl"], ["owl"], [])]
    assert keys == ['["cat", "dog"]', '["cat", "dog"]', '["cat"]', None, "[]"]
    assert asked.item(keys[0])["value"] == {"choices": ["cat", "dog"]}


@pytest.mark.parametrize(("tag", "attributes"), [("Taxonomy", ""), ("Choices", 'allowNested="true"')])
def test_a_tree_of_choices_is_answered_with_paths(tag, attributes):
    asked = question(f'<Choice value="Pet" alias="p">{TWO}</Choice>', attributes, tag=tag)
    result = [item("sound", **{tag.lower(): [["p", "cat"]]})]
    label = asked.label_of(asked.key_for(asked.value_in(result), {}), {})
    assert asked.item(label)["value"] == result[0]["value"]
    assert asked.key_for([["cat"]], {}) is None


@pytest.mark.parametrize(
    ("choices", "attributes", "data"),
    [
        ("", 'value="$options"', {"options": [{"value": "x"}, {"value": "Why", "alias": "y"}]}),
        ('<Choice value="x"/>', 'value="$options"', {"options": [{"value": "y"}, "stray"]}),
        ('<Choice value="$a"/><Choice value="$b"/>', "", {"a": "x", "b": "y"}),
    ],
)
def test_choices_from_a_tasks_data_are_counted_by_their_place(choices, attributes, data):
    asked = question(choices, attributes)
    assert [asked.key_for([choice], data) for choice in "xyz"] == ["[1]", "[2]", None]
    assert [asked.label_of(key, data) for key in ("[2]", "[3]")] == ["y", None]
    assert asked.item("y")["value"] == {"choices": ["y"]}


@pytest.mark.parametrize(
    ("beside", "manual"),
    [
        (NOTE, ()),
        ('<TextArea name="why" toName="clip" required="true"/>', ("TextArea 'why'",)),
        ('<TextArea name="Transcript" toName="clip"/>', ("TextArea 'Transcript'",)),
        ('<Labels name="spans" toName="clip"/>', ("Labels 'spans'",)),
        ('<Rating name="each" toName="clip" perRegion="true"/>', ("Rating 'each'",)),
    ],
)
def test_what_is_left_to_people(beside, manual):
    form = parse_form(config(beside=beside))
    assert ([one.name for one in form.questions], form.manual, bool(form.remark)) == (["sound"], manual, bool(manual))


def test_a_blank_is_an_answer_only_where_it_can_be_meant():
    def values(result, **parts):
        return list(parse_form(config(**parts)).values_in(result).values())

    flag = '<Choices name="flag" toName="clip"><Choice value="noisy"/></Choices>'
    dog, note = item("sound", choices=["dog"]), item("comment", text=["Silent."])
    assert values([dog], beside=flag) == ["dog", []]
    assert values([dog], beside=flag.replace("toName", 'required="true" toName')) == ["dog", None]
    assert values([], beside=flag) == [None, None]
    assert values([note], beside=NOTE) == [None]
    assert values([], attributes='choice="multiple"') == [[]]
    assert values([], attributes='choice="multiple" required="true"') == [None]
    assert values([], choices='<Choice value="spam"/>') == [[]]
    assert values([], attributes='choice="multiple"', beside='<Rating name="stars" toName="clip"/>') == [[], []]
    assert values([], beside='<Labels name="spans" toName="clip"/>') == [[]]


@pytest.mark.parametrize(
    ("condition", "shown_for"),
    [
        ('visibleWhen="choice-selected" whenTagName="sound" whenChoiceValue="Dog"', ["d"]),
        ('visibleWhen="choice-selected" whenTagName="sound" whenChoiceValue="d,cat"', ["d", "cat"]),
        ('visibleWhen="choice-selected" whenTagName="sound"', ["d", "cat"]),
        ('visibleWhen="choice-unselected" whenTagName="sound" whenChoiceValue="Dog"', ["cat"]),
        ('whenChoiceValue="cat"', ["cat"]),
    ],
)
def test_a_hidden_question_has_no_answer(condition, shown_for):
    shown = f'<Audio name="clip" value="$audio"/><View {condition}><Rating name="loud" toName="clip"/></View>'
    form = parse_form(config('<Choice value="Dog" alias="d"/><Choice value="cat"/>', shown=shown))
    for choice in ("d", "cat"):
        values = form.values_in([item("sound", choices=[choice]), item("loud", rating=3)])
        assert values == {"sound": choice, "loud": 3 if choice in shown_for else None}
        assert ("loud" in form.items({"sound": choice, "loud": "3"})) == (choice in shown_for)
