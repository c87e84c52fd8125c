"""All that a label config asks of an annotator, and what one annotation says to each question."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from label_studio_quorum.label_studio.questions import Data, Question, Value
from label_studio_quorum.label_studio.ticks import Ticks


@dataclass(frozen=True)
class Form:
    questions: tuple[Question, ...]
    """Each comes after those that its conditions name."""
    manual: tuple[str, ...] = ()
    """What people must also do and Quorum does not decide, such as `Labels 'spans'`."""
    notes: tuple[str, ...] = ()
    """The names of free-text fields that need not be filled in."""

    @property
    def names(self) -> str:
        return ", ".join(repr(question.name) for question in self.questions)

    @property
    def remark(self) -> str | None:
        """What the admin must know of the parts that are left to people."""
        if not self.manual:
            return None
        return (
            f"Quorum decides {self.names}, and closes a task on that alone. It does not compare or merge "
            f"{', '.join(self.manual)}: they stay in people's own annotations and are not in the final label. "
            "Every task goes to a person, and the model finishes none"
        )

    @property
    def reading(self) -> object:
        """What `values_in` and `has_note` depend on. When it changes, every annotation must be read again."""
        shapes = [(one.name, one.type, one.optional, one.conditions) for one in self.questions]
        ticks = [(one.name, one.nested) for one in self.questions if isinstance(one, Ticks)]
        return self.notes, self._may_be_empty, shapes, ticks

    @cached_property
    def _may_be_empty(self) -> bool:
        """A form with nothing in it is a slip, unless it asks above all what applies: which ticks, or which spans."""
        shown = [question for question in self.questions if not question.conditions]
        return all(question.optional for question in shown) and bool(self.manual or shown[0].asks_what_applies)

    def question(self, name: str) -> Question:
        return next(question for question in self.questions if question.name == name)

    def values_in(self, result: object) -> dict[str, Value | None]:
        """By question. None where there is no answer, and the empty list where leaving it blank is one."""
        values = {question.name: question.value_in(result) for question in self.questions}
        is_meant = bool(result) or self._may_be_empty
        for question in self.questions:
            if not is_shown(question, values):
                values[question.name] = None
            elif values[question.name] is None and question.optional and is_meant:
                values[question.name] = None if _has_item(result, {question.name}) else []
        return values

    def has_note(self, result: object) -> bool:
        return _has_item(result, set(self.notes))

    def items(self, labels: Mapping[str, str]) -> dict[str, Data]:
        """By question. As in the editor, hidden ones are left out, and so are blanks unless there is nothing else."""
        values: dict[str, Value] = {}
        items = {}
        for question in self.questions:
            if question.name in labels and is_shown(question, values):
                values[question.name] = question.value_for(labels[question.name])
                if item := question.item(labels[question.name]):
                    items[question.name] = item
        return {name: item for name, item in items.items() if values[name] != []} or dict(list(items.items())[:1])


def is_shown(question: Question, values: Mapping[str, Value | None]) -> bool:
    return all(
        any(condition.met_by(values.get(name)) for name in condition.questions) == condition.wanted
        for condition in question.conditions
    )


def _has_item(result: object, names: set[str]) -> bool:
    items = result if isinstance(result, list) else ()
    return any(isinstance(item, dict) and str(item.get("from_name")) in names for item in items)
