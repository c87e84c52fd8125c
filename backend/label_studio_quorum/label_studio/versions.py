"""The names of Quorum's prediction versions. Any other version is the team's, and is never written or deleted."""

import re
from typing import Literal

Role = Literal["order", "final", "model"]
"""`order` ranks the queue, `final` carries labels on their way to becoming annotations, `model` answers /predict."""

_NAME = re.compile(r"quorum-(order|final|model)-([0-9a-f]{8})-[0-9a-f]+")


def version_name(role: Role, installation: str, serial: int) -> str:
    return f"quorum-{role}-{installation}-{serial:x}"


def role_of(version: str | None) -> str | None:
    match = _NAME.fullmatch(version or "")
    return match[1] if match else None


def installation_of(version: str | None) -> str | None:
    match = _NAME.fullmatch(version or "")
    return match[2] if match else None
