"""A project's settings: one model defines, checks and documents them."""

import difflib
import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from label_studio_quorum.errors import QuorumError

MAX_SETTINGS_CHARACTERS = 100_000

# Word processors and chat programs curl the quotes of JSON that is pasted through them.
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u201e", '"""')


def _setting(default: Any, meaning: str, allowed: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, json_schema_extra={"allowed": allowed}, **bounds)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    method: Literal["quorum"] = _setting("quorum", "The method that runs the project.", "quorum")
    agreement: float = _setting(
        0.9,
        "Close a task when its label is this likely to be what many more votes, or an expert, would settle on.",
        "a share between 0.5 and 0.999, such as 0.9",
        ge=0.5,
        le=0.999,
    )
    order: Literal["quorum", "least_certain", "medium_certain", "random"] = _setting(
        "quorum",
        "The order of the queue. `quorum` asks where a vote is expected to help most.",
        "quorum, least_certain, medium_certain or random",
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
        "The feature extractor. By default it follows from the kind of data.",
        "an extractor's name, or none to run without a model",
    )
    review_existing: bool = _setting(
        False, "Reopen doubtful tasks that were finished before connecting.", "true or false"
    )
    dry_run: bool = _setting(False, "Decide and report, but write nothing to Label Studio.", "true or false")

    @field_validator("experts", "decoy_labels", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        if value is None:
            return ()
        return (value,) if isinstance(value, str | int | float) else value

    @field_validator("experts")
    @classmethod
    def _emails(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        emails = tuple(email.lower() for entry in entries for email in entry.replace(",", " ").split())
        if not all("@" in email for email in emails):
            raise ValueError("not an email")
        return emails

    @field_validator("min_votes", "max_votes", "budget", "check_rate", mode="before")
    @classmethod
    def _not_a_flag(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("not a number")
        return value

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min_votes > self.max_votes:
            raise QuorumError(
                f"min_votes is {self.min_votes} but max_votes is {self.max_votes}; raise max_votes or lower min_votes"
            )
        return self

    def check_against(self, labels: tuple[str, ...]) -> None:
        """Refuse decoys that do not fit the labels on offer."""
        for decoy in self.decoy_labels:
            if decoy not in labels:
                raise QuorumError(f"decoy_labels has {decoy!r}, which is not a choice{_suggest(decoy, labels)}")
        if self.decoy_labels and len(set(labels) - set(self.decoy_labels)) < 2:
            raise QuorumError("decoy_labels leaves fewer than two real choices; list only those that are never right")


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
        allowed = Settings.model_json_schema()["properties"][key]["allowed"]
        typed = json.dumps(values[key], ensure_ascii=False)[:60]
        raise QuorumError(f"{key} is {typed}; write it as {allowed}") from None


def parse_extra_params(typed: object) -> Settings:
    """Read Label Studio's extra params: the text that an admin typed, or an object that was stored through the API."""
    if isinstance(typed, str) and typed.strip():
        if len(typed) > MAX_SETTINGS_CHARACTERS:
            raise QuorumError(f"the settings are longer than {MAX_SETTINGS_CHARACTERS:,} characters; shorten them")
        text = typed.lstrip("\ufeff").replace("\u00a0", " ")
        try:
            typed = json.loads(text if '"' in text else text.translate(_STRAIGHT_QUOTES), object_pairs_hook=_once)
        except (ValueError, RecursionError) as error:
            raise QuorumError(f'the settings are not JSON ({error}); write them like {{"agreement": 0.9}}') from None
    elif isinstance(typed, str):
        typed = None
    if typed is None:
        return Settings()
    if not isinstance(typed, dict):
        raise QuorumError('the settings must be one JSON object; write them like {"agreement": 0.9}')
    return settings_from(typed)


def parse_assignments(assignments: Iterable[str]) -> Settings:
    return settings_from(assigned_values(assignments))


def assigned_values(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `--set key=value` options. A value is JSON, or else plain text."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise QuorumError(f"--set {assignment} has no value; write it like --set agreement=0.9")
        try:
            values[key.strip()] = json.loads(text)
        except ValueError:
            values[key.strip()] = text.strip()
    return values


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if repr(values.setdefault(key, value)) != repr(value):
            raise QuorumError(f"{key[:60]!r} is set twice, to different values; keep one")
    return values


def _suggest(typed: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(typed[:200].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
