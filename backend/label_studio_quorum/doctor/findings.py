"""What a check has to say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from label_studio_quorum.errors import QuorumError


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "note", "fault"]
    """A note says what was not checked, or what is unusual but may be meant."""
    text: str
    """Of a fault: what is wrong, and what to do."""


def judged(check: str, fault: str | None, otherwise: str) -> Finding:
    return Finding(check, "fault", fault) if fault else Finding(check, "ok", otherwise)


def attempted(check: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A refusal along the way is this check's fault, and the other checks go on."""
    try:
        yield from findings
    except QuorumError as error:
        yield Finding(check, "fault", str(error))
