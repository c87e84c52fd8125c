"""A project's settings: one model defines, checks and documents them. typed_settings.py reads what people type."""

import difflib
import heapq
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.recipe import HAN_THRESHOLD, PRESETS, Certainty, CloseOn, Recipe, Scenario, Upsampling, Voting

_NAMES_THINGS = ("experts", "decoy_labels", "features")


def _setting(default: Any, meaning: str, allowed: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, json_schema_extra={"allowed": allowed}, **bounds)


def _size(meaning: str, least: int = 1) -> Any:
    return _setting(None, meaning, f"a whole number from {least} to 1000000, or null", ge=least, le=1_000_000)


def _share(meaning: str, example: float) -> Any:
    return _setting(None, meaning, f"a share above 0 and up to 1, such as {example}, or null", gt=0, le=1)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    method: Literal["quorum", "passive", "self_training", "al", "dal", "tdal", "ssal"] = _setting(
        "quorum",
        "The method that runs the project. A paper's method is a preset for the keys that are left out.",
        "quorum, passive, self_training, al, dal, tdal or ssal",
    )
    agreement: float = _setting(
        0.9,
        "Close a task when its label is this likely to be what many more votes, or an expert, would settle on.",
        "a share between 0.5 and 0.999, such as 0.9",
        ge=0.5,
        le=0.999,
    )
    order: Literal["quorum", "least_certain", "medium_certain", "random"] | None = _setting(
        None,
        "The order of the queue. `quorum`, the default method's own, asks where a vote is expected to help most.",
        "quorum, least_certain, medium_certain or random",
    )
    tolerance: float | None = _setting(
        None,
        "For a rating or a number: how far apart two answers may be and still agree.",
        "a distance on the question's own scale, such as 1, or null",
        ge=0,
    )
    min_votes: int = _setting(
        1, "Votes that a task needs before people's agreement closes it.", "a whole number from 1 to 100", ge=1, le=100
    )
    max_votes: int = _setting(
        5,
        "Votes after which a doubtful task closes as `unresolved`. Votes that carry no weight do not count.",
        "a whole number from 1 to 100",
        ge=1,
        le=100,
    )
    auto_label: bool = _setting(True, "Let the model label the easy rest, once an audit allows it.", "true or false")
    auto_label_error: float = _setting(
        0.05,
        "The share of machine labels that may differ from what people would settle on.",
        "a share between 0.001 and 0.5, such as 0.05",
        ge=0.001,
        le=0.5,
    )
    check_rate: float = _setting(
        0.05,
        "Share of a settled annotator's work that is repeats and controls. A newcomer gets more.",
        "a share between 0 and 0.5, such as 0.05",
        ge=0,
        le=0.5,
    )
    experts: tuple[str, ...] = _setting(
        (),
        "People whose answers are final and supply the control tasks.",
        'a list of emails, such as ["expert@example.com"]',
    )
    trust_ground_truth: bool = _setting(
        False,
        "Treat ground-truth annotations as an expert's. Label Studio gives that flag to every imported annotation.",
        "true or false",
    )
    show_predictions: bool = _setting(
        False,
        "Pre-fill the form, with the team's own pre-labels if there are any. A vote that only accepts one counts for "
        "less, and audits stay blind.",
        "true or false",
    )
    decoy_labels: tuple[str, ...] = _setting(
        (), "Choices in the label config that are never right.", 'a list of choices, such as ["Whale song"]'
    )
    budget: int | None = _setting(
        None,
        "Human votes to spend, checks and audits included. It takes the place of `agreement`; what is open when it is "
        "spent is parked as `guess`.",
        "a whole number of votes, such as 2000, or null",
        ge=0,
    )
    features: str | None = _setting(
        None,
        "What the model reads. By default, all the data that the label config shows, and any vectors in the tasks.",
        "an extractor's name, table, vectors:KEY, several of those with commas, or none to run without a model",
    )
    review_existing: bool = _setting(
        False, "Reopen doubtful tasks that were finished before connecting.", "true or false"
    )
    dry_run: bool = _setting(False, "Decide and report, but write nothing to Label Studio.", "true or false")

    # Only the papers' methods read the rest. None leaves a key to the preset, in recipe.py.
    agreement_level: float | None = _setting(
        None,
        "The papers' j: votes for one label under `dal`, their summed trust under `tdal`, and otherwise votes in all.",
        "a number above 0 and up to 100, such as 2 or 1.5",
        gt=0,
        le=100,
    )
    close_on: CloseOn | None = _setting(
        None, "Whether `agreement_level` counts all of a task's votes, or those for one label.", "votes or agreement"
    )
    voting: Voting | None = _setting(None, "Whether a vote is weighted by trust.", "plain or trust_weighted")
    trust_step: float = _setting(
        10.0,
        "Hantke's f: the points, of 100, by which one answer moves a part of the trust score.",
        "a number from 0 to 33, such as 10",
        ge=0,
        le=100 / 3,
    )
    anti_trust_weight: float = _setting(
        0.1,
        "Hantke's a_t: what every vote weighs on top of its annotator's trust, which runs from 0 to 1.",
        "a number from 0 to 100, such as 0.1",
        ge=0,
        le=100,
    )
    start_size: int | None = _size("Random tasks that people label before the first round.")
    round_size: int | None = _size("Tasks that people label in a round.")
    certainty: Certainty | None = _setting(
        None, "The gap between the two likeliest labels, or the highest probability.", "margin or probability"
    )
    ask_below: float | None = _share("Choose a round's tasks by this certainty, and not by number.", 0.7)
    self_training: bool | None = _setting(
        None, "After each round the model labels the tasks that it is surest of, with no audit.", "true or false"
    )
    self_train_above: float | None = _share("The certainty from which the model labels a task.", 0.95)
    self_train_size: int | None = _size("Tasks that the model labels in a round.")
    upsampling: Upsampling | None = _setting(
        None, "How rare labels are evened out for training.", "none, random or smote"
    )
    svm_complexity: float = _setting(
        0.1, "The SVM's C, on standardised features.", "a number from 0.000001 to 10, such as 0.1", ge=1e-6, le=10
    )
    scenario: Scenario | None = _setting(
        None, "Whether a round chooses among all tasks, or among a buffer of new ones.", "pool or stream"
    )
    buffer_size: int | None = _size("Tasks of a stream that a round takes.")
    buffer_seconds: float = _setting(
        600.0,
        "After this long with no new task, a round takes a buffer that is not full.",
        "a number of seconds, such as 600",
        ge=0,
        le=1e9,
    )
    max_rounds: int | None = _size("Rounds after which what is left is parked.", least=0)
    converged_below: float | None = _share(
        "Stop when two rounds running each change less than this share of the model's predictions.", 0.02
    )

    @field_validator("experts", "decoy_labels", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        if value is None:
            return ()
        return (value,) if isinstance(value, str | int | float) else value

    @field_validator("features", mode="before")
    @classmethod
    def _list_is_one(cls, value: object) -> object:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    @field_validator("experts")
    @classmethod
    def _emails(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        emails = tuple(email.lower() for entry in entries for email in re.findall(r"[^\s,;<>]+", entry))
        if not all("@" in email for email in emails):
            raise ValueError("not an email")
        return emails

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: object, info: ValidationInfo) -> object:
        field = cls.model_fields[str(info.field_name)]
        if isinstance(value, bool) and field.annotation not in (bool, bool | None):
            raise ValueError("not a number")
        if not isinstance(value, str) or info.field_name in _NAMES_THINGS:
            return value
        word = value.strip().lower()
        # Moving the point in the text keeps 99.9% at exactly 0.999, which dividing would not.
        return re.sub(r"\s?%$", "e-2", word) if _allowed(str(info.field_name)).startswith("a share") else word

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min_votes > self.max_votes:
            raise QuorumError(
                f"min_votes is {self.min_votes} but max_votes is {self.max_votes}; raise max_votes or lower min_votes"
            )
        return self

    @model_validator(mode="after")
    def _method_can_run(self) -> Self:
        if self.method == "quorum":
            return self
        if self.order == "quorum":
            raise QuorumError(
                f"order is quorum, which {self.method} lacks; use least_certain, medium_certain or random"
            )
        if (self.agreement_level or 0) > self.max_votes * (1 + self.anti_trust_weight * self.recipe.sums_trust):
            raise QuorumError(
                f"agreement_level is {self.agreement_level:g}, which max_votes of {self.max_votes} cannot reach; "
                "raise max_votes or lower agreement_level"
            )
        return self

    @property
    def recipe(self) -> Recipe:
        """A paper's method, with the keys that are set in place of its preset's."""
        return _recipe(self)

    @property
    def feature_names(self) -> list[str]:
        return [] if self.features is None else list(dict.fromkeys(map(str.strip, self.features.split(","))))

    def check_against(self, labels: tuple[str, ...]) -> None:
        """Refuse decoys that do not fit the labels on offer."""
        offered = set(labels)
        for decoy in self.decoy_labels:
            if decoy not in offered:
                raise QuorumError(f"decoy_labels has {decoy!r}, which is not a choice{_suggest(decoy, labels)}")
        if self.decoy_labels and len(offered - set(self.decoy_labels)) < 2:
            raise QuorumError("decoy_labels leaves fewer than two real choices; list only those that are never right")


@lru_cache(maxsize=64)
def _recipe(settings: Settings) -> Recipe:
    values = {field.name: getattr(settings, field.name, None) for field in fields(Recipe)}
    recipe = replace(PRESETS[settings.method], **{key: value for key, value in values.items() if value is not None})
    says_how_much = bool(settings.self_train_above or settings.self_train_size)
    if PRESETS[settings.method].self_training and recipe.scenario == "pool" and not says_how_much:
        recipe = replace(recipe, self_train_above=HAN_THRESHOLD)
    wanted = recipe.self_training or (says_how_much and settings.self_training is None)
    return replace(recipe, self_training=wanted and settings.auto_label)


def settings_from(values: Mapping[str, Any]) -> Settings:
    """Check `values`. A refusal names the key and what it allows."""
    for key in values:
        if key not in Settings.model_fields:
            hint = _suggest(key, Settings.model_fields) or f"; the settings are {', '.join(Settings.model_fields)}"
            raise QuorumError(f"{key[:60]!r} is not a setting{hint}")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        typed = json.dumps(values[key], ensure_ascii=False, default=str)[:60]
        raise QuorumError(f"{key} is {typed}; write it as {_allowed(key)}") from None


def _allowed(key: str) -> str:
    extra = Settings.model_fields[key].json_schema_extra
    assert isinstance(extra, dict)
    return str(extra["allowed"])


def _suggest(typed: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    word = typed[:60].lower()
    letters = set(word)
    # difflib may take milliseconds for a pair, so it gets only those whose letters are most alike.
    alike = heapq.nsmallest(50, by_lower_case, key=lambda name: (name != word, len(letters.symmetric_difference(name))))
    nearest = difflib.get_close_matches(word, alike, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
