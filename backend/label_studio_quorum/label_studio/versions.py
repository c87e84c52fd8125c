"""The names of Quorum's prediction versions. Any other version is the team's, and is never written or deleted."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

Role = Literal["order", "prefill", "final", "model"]
"""`order` ranks the queue unseen, `prefill` ranks it and fills in the form, `final` carries labels on their way to
becoming annotations, and `model` answers /predict."""

_NAME = re.compile(r"quorum-(order|prefill|final|model)-([0-9a-f]{8})-([0-9a-f]+)")


def version_name(role: Role, installation: str, time: float) -> str:
    """`time` is when the version comes into use, on Label Studio's clock."""
    return f"quorum-{role}-{installation}-{int(time * 1000):x}"


def role_of(version: str | None) -> str | None:
    match = _NAME.fullmatch(version or "")
    return match[1] if match else None


def installation_of(version: str | None) -> str | None:
    match = _NAME.fullmatch(version or "")
    return match[2] if match else None


def in_use_at(versions: Iterable[str], role: Role, spans: Collection[tuple[float, float]]) -> set[str]:
    """The versions of one role that were the newest at some moment of one of the `spans` of time."""
    matches = (match for match in map(_NAME.fullmatch, versions) if match and match[1] == role)
    starts = sorted((int(match[3], 16) / 1000, match[0]) for match in matches)
    ends = [*(start for start, _ in starts[1:]), float("inf")]
    return {
        version
        for (start, version), end in zip(starts, ends, strict=False)
        if any(start <= until and since <= end for since, until in spans)
    }
