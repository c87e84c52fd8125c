"""Reading a label config: the questions that Quorum decides, and the work that it leaves to people."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache
from xml.etree.ElementTree import Element

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Condition, Quantity, Question
from label_studio_quorum.label_studio.tags import Allowance, attribute, named, root_of
from label_studio_quorum.label_studio.ticks import Path, Ticks, as_key, is_variable

MAX_LABELS = 1000
"""Of a single choice or a scale, whose every label the model keeps a share for."""
MAX_TICKS = 100_000
MAX_QUESTIONS = 100
MAX_DEPTH = 100

_SERVED = "Choices, Taxonomy, Pairwise, Rating or Number about the whole task"
# A text field of such a name is the work itself, whether or not it is marked as required.
_WRITTEN_WORK = re.compile("transcri|translat|caption|summar", re.IGNORECASE)


@dataclass(frozen=True)
class _Placed:
    tag: Element
    conditional: tuple[Element, ...]
    """Of itself and the tags around it, those that are shown on a condition."""
    apart: bool
    """Whether it is shown for each region, or for each item of a Repeater."""


@lru_cache(maxsize=64)
def parse_form(label_config: str) -> Form:
    """For a project's own config, which is kept in memory."""
    return form_in(root_of(label_config))


def form_in(root: Element) -> Form:
    """Raises, with the reason, for a config that Quorum cannot serve."""
    placed = [one for one in _placed(root) if attribute(one.tag, "toName")]
    controls = [one.tag for one in placed]
    waiting = {attribute(one.tag, "name"): one for one in placed if _is_question(one)}
    if len(waiting) > MAX_QUESTIONS:
        raise QuorumError(f"the label config asks {len(waiting):,} questions; Quorum takes up to {MAX_QUESTIONS}")
    asking = {one.tag for one in waiting.values()}
    others = [tag for tag in controls if tag not in asking]
    notes = [tag for tag in others if _is_note(tag)]
    alone = len(controls) - len(notes) == 1
    names, allowance = {attribute(tag, "name") for tag in root.iter()}, Allowance()
    conditions = _conditions(waiting, allowance)
    needs = {name: {other for one in conditions[name] for other in one.questions} for name in waiting}
    questions: dict[str, Question] = {}
    # One whose condition is about anything but a question, or about itself, never comes up and is left to people.
    while ready := [name for name in waiting if needs[name] <= questions.keys()]:
        for name in ready:
            question = _question(waiting.pop(name).tag, names, alone, allowance)
            questions[name] = replace(question, conditions=conditions[name])
    manual = tuple(named(tag) for tag in (*others, *(one.tag for one in waiting.values())) if not _is_note(tag))
    if all(question.conditions for question in questions.values()):
        found = f"has only {', '.join(named(tag) for tag in controls[:5])}" if controls else "asks no question yet"
        regions = " (answers for each region or item cannot be compared)" * any(map(_is_for_a_part, others))
        raise QuorumError(
            f"the label config {found}{regions}; Quorum needs a {_SERVED}, so add one under Labeling Interface"
        )
    return Form(tuple(questions.values()), manual, tuple(attribute(tag, "name") for tag in notes))


def _placed(
    tag: Element, conditional: tuple[Element, ...] = (), apart: bool = False, depth: int = 0
) -> Iterator[_Placed]:
    if depth > MAX_DEPTH:
        raise QuorumError(f"the label config nests tags more than {MAX_DEPTH} deep; flatten it")
    conditional = (*conditional, tag) if _is_conditional(tag) else conditional
    apart = apart or tag.tag.lower() == "repeater" or attribute(tag, "visibleWhen") == "region-selected"
    yield _Placed(tag, conditional, apart)
    for child in tag:
        yield from _placed(child, conditional, apart, depth + 1)


def _is_on(tag: Element, name: str) -> bool:
    return attribute(tag, name).lower() == "true"


def _is_for_a_part(tag: Element) -> bool:
    return _is_on(tag, "perRegion") or _is_on(tag, "perItem") or _is_on(tag, "labeling")


def _is_question(placed: _Placed) -> bool:
    return placed.tag.tag.lower() in _READERS and not (placed.apart or _is_for_a_part(placed.tag))


def _is_note(tag: Element) -> bool:
    is_work = _is_on(tag, "required") or _is_on(tag, "transcription") or _WRITTEN_WORK.search(attribute(tag, "name"))
    return tag.tag.lower() == "textarea" and not (is_work or _is_for_a_part(tag))


def _conditions(questions: dict[str, _Placed], allowance: Allowance) -> dict[str, tuple[Condition, ...]]:
    # With no tag named, any choice in the form counts.
    always_shown = tuple(
        name for name, one in questions.items() if _READERS[one.tag.tag.lower()] is _choices and not one.conditional
    )

    @cache
    def aliases(name: str) -> dict[str, set[str]]:
        by_value = defaultdict(set)
        for choice in questions[name].tag.iter() if name in questions else ():
            allowance.spend([stored := _stored(choice)])
            by_value[attribute(choice, "value")].add(stored)
        return by_value

    @cache
    def condition(tag: Element) -> Condition:
        about = (attribute(tag, "whenTagName"),) if attribute(tag, "whenTagName") else always_shown
        choices = None
        if typed := attribute(tag, "whenChoiceValue"):
            # It may name a choice by its value, though the alias is what is stored.
            values = set(typed.split(","))
            stored = [one for name in about for value in aliases(name).keys() & values for one in aliases(name)[value]]
            allowance.spend(stored)
            choices = frozenset([*values, *stored])
        return Condition(about, choices, attribute(tag, "visibleWhen") != "choice-unselected")

    return {name: tuple(map(condition, one.conditional)) for name, one in questions.items()}


def _is_conditional(tag: Element) -> bool:
    when = attribute(tag, "visibleWhen")
    return when.startswith("choice-") or bool(attribute(tag, "whenChoiceValue") and not when)


def _question(tag: Element, names: set[str], alone: bool, allowance: Allowance) -> Question:
    for about in attribute(tag, "toName").split(","):
        if about.strip() not in names:
            raise QuorumError(f"{named(tag)} is about {about!r}, but no tag has that name")
    for path in _paths(tag):
        allowance.spend(path)
    question = _READERS[tag.tag.lower()](tag)
    # A form's only question cannot be meant to stay blank, unless it asks which of its choices apply.
    return replace(question, optional=(question.asks_what_applies or not alone) and not _is_on(tag, "required"))


def _choices(tag: Element) -> Question:
    type, source = tag.tag.lower(), attribute(tag, "value").removeprefix("$")
    nested = type == "taxonomy" or _is_on(tag, "allowNested")
    most = int(limit[:18]) if (limit := attribute(tag, "maxUsages")).isdecimal() and type == "taxonomy" else None
    most = 1 if type == "choices" and attribute(tag, "choice") != "multiple" else most or None
    # The editor takes a choice that is listed twice, and stores both alike.
    paths = tuple(dict.fromkeys(path if nested else path[-1:] for path in _paths(tag)))
    if not all(part for path in paths for part in path):
        raise QuorumError(f"a choice of {named(tag)} has no value; give it one")
    if not (paths or source or attribute(tag, "apiUrl")) or len(paths) > MAX_TICKS:
        raise QuorumError(f"{named(tag)} has {len(paths):,} choices; Quorum needs from 1 to {MAX_TICKS:,}")
    name, about = attribute(tag, "name"), attribute(tag, "toName")
    varies = source or any(is_variable(part) for path in paths for part in path)
    if most == 1 and not (nested or varies) and len(paths) <= MAX_LABELS:
        return Question(name, about, tuple(path[-1] for path in paths))
    labels = () if varies else tuple(as_key([list(path) if nested else path[-1]]) for path in paths)
    return Ticks(name, about, labels, type, paths=paths, source=source, nested=nested, most=most)


def _paths(tag: Element, above: Path = ()) -> Iterator[Path]:
    for child in tag:
        path = (*above, _stored(child)) if child.tag.lower() == "choice" else above
        if path != above:
            yield path
        yield from _paths(child, path)


def _stored(choice: Element) -> str:
    return attribute(choice, "alias") or attribute(choice, "value") or (choice.text or "").strip()


def _pairwise(tag: Element) -> Question:
    # The editor files the answer under the tag's own name, and not under either side's.
    return Question(attribute(tag, "name"), attribute(tag, "name"), ("left", "right"), "pairwise")


def _rating(tag: Element) -> Question:
    return _quantity(tag, "1", attribute(tag, "maxRating") or "5", "1")


def _number(tag: Element) -> Question:
    return _quantity(
        tag, attribute(tag, "min") or "-inf", attribute(tag, "max") or "inf", attribute(tag, "step") or "1"
    )


def _quantity(tag: Element, *ends_and_step: str) -> Question:
    try:
        low, high, step = (Decimal(0 if typed == "any" else typed) for typed in ends_and_step)
        valid = low < high and step >= 0
    except ArithmeticError:
        valid = False
    if not valid:
        raise QuorumError(f"{named(tag)} has no range of two numbers or more; change its limits or its step")
    points: tuple[str, ...] = ()
    plain = step > 0 and all(math.isfinite(one) and abs(one.adjusted()) < 20 for one in (low, high, step))
    if plain and step <= high - low <= MAX_LABELS * step:
        points = tuple(f"{(low + number * step).normalize():f}" for number in range(int((high - low) // step) + 1))
    name, about = attribute(tag, "name"), attribute(tag, "toName")
    return Quantity(name, about, points, tag.tag.lower(), low=float(low), high=float(high))


_READERS = {"choices": _choices, "taxonomy": _choices, "pairwise": _pairwise, "rating": _rating, "number": _number}
