"""Labels that are numbers: telling them from class ids, and putting them on a scale."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.scale import nearest, spread_of, text_of
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import DataFolder, RecordedVotes, Truth
from label_studio_quorum.errors import QuorumError

MAX_SCATTERED_IDS = 20

# The lengths keep every square finite.
_NUMBER = re.compile(r"[+\-\u2212]?([0-9]{1,20}([.,][0-9]{0,30})?|[.,][0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
_PADDED = re.compile(r"0[0-9]+")
_MAYBE_THOUSANDS = re.compile(r"\D?[1-9][0-9]{0,2},[0-9]{3}")


def number_in(text: str) -> float | None:
    return float(text.replace(",", ".").replace("\u2212", "-")) if _NUMBER.fullmatch(text) else None


def are_numbers(labels: Sequence[str]) -> bool:
    """Whether labels look like measurements. Class ids are whole, and few or consecutive, or padded like `01`."""
    numbers = {number for label in labels if (number := number_in(label)) is not None}
    if len(numbers) <= 2 or any(number_in(label) is None or _PADDED.fullmatch(label) for label in labels):
        return False
    if any(number < 0 or not number.is_integer() for number in numbers):
        return True
    return MAX_SCATTERED_IDS < len(numbers) <= max(numbers) - min(numbers)


def assume(folder: DataFolder) -> tuple[bool, str | None]:
    """Whether its labels are numbers and, where that is a guess that could be wrong, a note to say so."""
    if folder.numeric is not None:
        return folder.numeric, None
    # With recorded votes, the truth must not steer the run.
    labels = part.labels if (part := folder.votes or folder.truth) else ()
    if are_numbers(labels):
        return True, "Taking the labels as numbers; if they are class ids, pass --answers choices."
    words = [label for label in labels if number_in(label) is None]
    if 2 * len(words) >= len(labels):
        return False, None
    if words:
        return False, f"Taking the labels as choices, since {words[0][:60]!r} is not a number."
    return False, "Taking the labels as choices; if they are ratings or amounts, pass --answers numbers."


def as_numbers(folder: DataFolder) -> DataFolder:
    votes, truth = folder.votes, folder.truth
    if votes:
        number = _parsed(folder, "a vote", votes.labels, votes.task, votes.label)
        labels, label = on_a_scale(number)
        votes = RecordedVotes(labels, votes.annotators, votes.task, votes.annotator, label, number)
    if truth:
        known = np.flatnonzero(truth.label != NO_LABEL)
        number = _parsed(folder, "the truth", truth.labels, known, truth.label[known])
        truth = numeric_truth(known, number, len(folder.tasks))
    return replace(folder, votes=votes, truth=truth, numeric=True)


def numeric_truth(known: IntArray, number: FloatArray, tasks: int) -> Truth:
    """From the exact `number` of each `known` task."""
    label = np.full(tasks, NO_LABEL)
    values, label[known] = np.unique(number, return_inverse=True)
    return Truth(tuple(map(text_of, values)), label, numeric=True)


def on_a_scale(numbers: FloatArray) -> tuple[tuple[str, ...], IntArray]:
    """The points of a scale for the numbers, and the nearest of them to each."""
    points = spread_of(numbers)
    return tuple(map(text_of, points)), nearest(points, numbers)


def values_of(labels: Sequence[str]) -> FloatArray:
    return np.array(labels, dtype=np.float64)


def _parsed(folder: DataFolder, what: str, labels: Sequence[str], task: IntArray, label: IntArray) -> FloatArray:
    commas = [text for text in labels if "," in text]
    unclear = any("." in text for text in labels) or all(map(_MAYBE_THOUSANDS.fullmatch, commas))
    numbers = [number_in(text) for text in labels]
    for place, (text, number) in enumerate(zip(labels, numbers, strict=True)):
        if number is None or (unclear and "," in text):
            fault = "which is not a number" if number is None else "whose comma may mark decimals or thousands"
            raise QuorumError(
                f"{folder.path}: {what} on task {folder.tasks[task[np.argmax(label == place)]][:60]!r} is "
                f"{text[:60]!r}, {fault}; write it like 1234.5, or pass --answers choices"
            )
    return np.array(numbers, dtype=np.float64)[label]
