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


def start_of(version: str) -> float:
    return int(version.rpartition("-")[2], 16) / 1000


def in_use_at(versions: Iterable[str], role: Role, spans: Collection[tuple[float, float]]) -> set[str]:
    """The versions of one role that were the newest at some moment of one of the `spans` of time."""
    ordered = sorted((version for version in versions if role_of(version) == role), key=start_of)
    ends = [*map(start_of, ordered[1:]), float("inf")]
    return {
        version
        for version, end in zip(ordered, ends, strict=False)
        if any(start_of(version) <= until and since < end for since, until in spans)
    }
