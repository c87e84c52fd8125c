import re
from pathlib import Path

import numpy as np
import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.settings import Settings, settings_from
from label_studio_quorum.typed_settings import parse_assignments, parse_extra_params


@pytest.mark.parametrize("typed", [None, "", "  \n", "{}", {}, "null"])
def test_empty_is_the_defaults(typed):
    assert parse_extra_params(typed) == Settings()


@pytest.mark.parametrize(
    "typed",
    [
        '{"agreement": 0.8, "experts": ["a@example.com"]}',
        '\r\n{\r\n\t"agreement": "0.8",\r\n\t"experts": "A@Example.com "\r\n}\r\n',
        '\ufeff{"agreement":\u00a00.8, "experts": ["a@example.com"]}',
        "{\u201cagreement\u201d:\u00a00.8, \u201cexperts\u201d: [\u201ca@example.com\u201d]}",
        "{\u2018agreement\u2019: 0.8, \u2018experts\u2019: [\u2018a@example.com\u2019]}",
        "{'agreement': .8, 'experts': ['a@example.com',],}",
        '{\n  // Lowered in May\n  agreement: 0.8,\n  experts: "<a@example.com>;"\n}',
        '{"Agreement": "80%", " EXPERTS ": ["a@example.com"]}',
        {"Agreement": "80 %", "experts": ["a@example.com"]},
    ],
)
def test_settings_as_people_type_them(typed):
    assert parse_extra_params(typed) == Settings(agreement=0.8, experts=("a@example.com",))


def test_words_take_any_letter_case_and_labels_stay_as_they_are():
    labels = ("NA", "None", "01", "50%", "Don\u2019t know")
    typed = ", ".join(f"\u201c{label}\u201d" for label in labels)
    settings = parse_extra_params(f"{{\u201cMethod\u201d: ' DAL', 'max votes': 7, 'Decoy-Labels': [{typed}]}}")
    assert settings == Settings(method="dal", max_votes=7, decoy_labels=labels)
    assert settings.decoy_labels == labels
    assert parse_extra_params('{"agreement": "99.9%"}').agreement == 0.999


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ('{"agreement": 90}', "agreement is 90; write it as a share between 0.5 and 0.999, such as 0.9"),
        ('{"agreement": NaN}', "agreement is NaN"),
        ('{"Max_Vote": 3}', "did you mean 'max_votes'?"),
        ('{"colour": 3}', "the settings are method, agreement"),
        ('{"order": "best"}', "least_certain, medium_certain or random"),
        ('{"min_votes": 6}', "min_votes is 6 but max_votes is 5"),
        ('{"method": "dal", "agreement_level": 6}', "max_votes of 5 cannot reach"),
        ('{"method": "al", "order": "quorum"}', "which al lacks"),
        ('{"round_size": true}', "round_size is true"),
        ('{"budget": true}', "budget is true"),
        ('{"experts": ["Sam"]}', "a list of emails"),
        ('{"budget": 1, "budget": 2}', "'budget' is set twice"),
        ('{"budget": 1, "Budget": 2}', "'Budget' is set twice"),
        ('{"tolerance": "10%"}', 'tolerance is "10%"; write it as a distance'),
        ('{"agreement": "0,9"}', 'agreement is "0,9"; write it as a share'),
        ('{"agreement": 90%}', """not JSON, at '{"agreement": 90%}'"""),
        ("{'dry_run': True}", "true and false in lower case"),
        ("agreement=0.9", "not JSON"),
        ("[0.9]", "one JSON object"),
        ("[" * 15_000, "not JSON"),
        (" " * 20_000 + "{}", "longer than 20,000 characters"),
    ],
    ids=lambda text: text[:25],
)
def test_a_refusal_names_the_cause(typed, reason):
    with pytest.raises(QuorumError, match=re.escape(reason)):
        parse_extra_params(typed)


def test_a_value_from_a_notebook_is_refused_like_a_typed_one():
    with pytest.raises(QuorumError, match=r"tolerance is .*-1.*; write it as a distance"):
        settings_from({"tolerance": np.int64(-1)})


def test_assignments_take_json_or_plain_text():
    settings = parse_assignments(
        ["budget=10", "order=random", "experts=a@example.com,b@example.com", "decoy_labels=01"]
    )
    assert settings == Settings(
        budget=10, order="random", experts=("a@example.com", "b@example.com"), decoy_labels=("01",)
    )
    typed = parse_assignments(["Check-Rate=10%", "experts=['a@example.com']", "decoy_labels=+1"])
    assert typed == Settings(check_rate=0.1, experts=("a@example.com",), decoy_labels=("+1",))
    with pytest.raises(QuorumError, match="has no value"):
        parse_assignments(["budget"])


def test_decoys_must_be_choices_and_leave_a_question():
    Settings(decoy_labels=("whale",)).check_against(("dog", "cat", "whale"))
    with pytest.raises(QuorumError, match="did you mean 'Whale'"):
        Settings(decoy_labels=("whale",)).check_against(("dog", "cat", "Whale"))
    with pytest.raises(QuorumError, match="fewer than two real choices"):
        Settings(decoy_labels=("whale",)).check_against(("dog", "whale"))


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert [key for key in Settings.model_fields if f"`{key}`" not in manual] == []


def test_a_method_is_a_preset_and_keys_that_are_set_win():
    assert (Settings(method="tdal").recipe.agreement_level, Settings(method="tdal").recipe.voting) == (
        1,
        "trust_weighted",
    )
    settings = Settings(method="ssal", upsampling="none", self_training=False, voting="plain", order="least_certain")
    assert (settings.recipe.upsampling, settings.recipe.self_training) == ("none", False)
    assert Settings(**settings.model_dump(mode="json", exclude_defaults=True)) == settings


@pytest.mark.parametrize(
    ("keys", "threshold", "size"),
    [
        ({"method": "ssal"}, 0.95, None),
        ({"method": "ssal", "self_train_size": 7}, None, 7),
        ({"method": "ssal", "scenario": "stream"}, None, 20),
        ({"method": "tdal", "self_training": True}, None, 100),
        ({"method": "al", "self_train_above": 0.8}, 0.8, None),
    ],
)
def test_how_much_the_model_labels(keys, threshold, size):
    recipe = Settings(**keys).recipe
    assert (recipe.self_training, recipe.self_train_above, recipe.sized(2000, 5).model) == (True, threshold, size)
