import re
from pathlib import Path

import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.settings import Settings, parse_assignments, parse_extra_params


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
        {"agreement": 0.8, "experts": ["a@example.com"]},
    ],
)
def test_settings_as_people_type_them(typed):
    assert parse_extra_params(typed) == Settings(agreement=0.8, experts=("a@example.com",))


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
        ("agreement=0.9", "not JSON"),
        ("[0.9]", "one JSON object"),
        ("[" * 50_000, "not JSON"),
        (" " * 100_000 + "{}", "longer than 100,000 characters"),
    ],
    ids=lambda text: text[:25],
)
def test_a_refusal_names_the_cause(typed, reason):
    with pytest.raises(QuorumError, match=re.escape(reason)):
        parse_extra_params(typed)


def test_assignments_take_json_or_plain_text():
    settings = parse_assignments(
        ["budget=10", "order=random", "experts=a@example.com,b@example.com", "decoy_labels=01"]
    )
    assert settings == Settings(
        budget=10, order="random", experts=("a@example.com", "b@example.com"), decoy_labels=("01",)
    )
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


def test_on_audio_a_papers_method_has_its_papers_features():
    assert [Settings(method=name).extractor_name("audio") for name in ("quorum", "dal", "ssal")] == [
        None,
        "is09",
        "avec",
    ]
    assert Settings(method="dal", features="none").extractor_name("audio") == "none"
    assert Settings(method="dal").extractor_name(None) is None
