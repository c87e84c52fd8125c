"""A check in Label Studio: a copy of a task, marked in `meta`, which the label stream does not show."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

META_KEY = "quorum_check"


class Mark(BaseModel, frozen=True):
    """Enough to file a copy's answers under the right task, even if Quorum's store is lost."""

    key: str
    task: int
    task_created_at: str
    purpose: str
    user: int | None = None
    """Whom it is meant for."""


def mark_in(meta: object) -> Mark | None:
    try:
        return Mark.model_validate(meta[META_KEY]) if isinstance(meta, dict) and META_KEY in meta else None
    except ValidationError:
        return None


def copy_of(data: dict[str, Any], mark: Mark, others: Iterable[int], prediction: dict[str, Any]) -> dict[str, Any]:
    """A task to import. Nobody is served a task that they have skipped, so skips keep `others` away from it."""
    skips = [{"completed_by": user, "result": [], "was_cancelled": True, "ground_truth": False} for user in others]
    return {"data": data, "meta": {META_KEY: mark.model_dump()}, "annotations": skips, "predictions": [prediction]}
