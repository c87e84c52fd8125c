"""Reading a project's tasks. Only the list route is used, because reading one task makes Label Studio call /predict."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import mode
from typing import Any, NamedTuple

from label_studio_quorum.label_studio.client import LabelStudio

PAGE_SIZE = 1000
# Ids travel in the query string, which proxies cut off at 4 to 8 kB.
IDS_A_REQUEST = 200

_STAMP_FIELDS = "id,created_at,updated_at,overlap,is_labeled"
# One flat list, which Label Studio applies to the annotations inside a task as well.
_ALL_FIELDS = (
    f"{_STAMP_FIELDS},data,meta,annotations,result,completed_by,updated_by,was_cancelled,ground_truth,lead_time,"
    "parent_prediction"
)
_OUTLINE_FIELDS = f"{_STAMP_FIELDS},data,meta,annotations_ids,updated_by"
# What the bulk route leaves, once its predictions are deleted.
_BULK_ANNOTATION = {
    **dict.fromkeys(("updated_by", "lead_time", "parent_prediction")),
    **dict.fromkeys(("was_cancelled", "ground_truth"), False),
}


@dataclass(frozen=True)
class Annotation:
    id: int
    author: int
    """0 if the account was deleted."""
    editor: int | None
    result: Any
    skipped: bool
    ground_truth: bool
    lead_time: float | None
    time: float
    from_prediction: bool
    """Its form started from a prediction, even a blank one."""


class Openness(NamedTuple):
    """What Label Studio rewrites in bulk when a project's settings change, with no change to `updated_at`."""

    overlap: int
    is_labeled: bool


@dataclass(frozen=True)
class Stamp:
    """Enough of a task to tell whether it has changed."""

    id: int
    created_at: str
    """SQLite gives a deleted task's id to the next import, so a task is known by this too."""
    updated_at: str
    overlap: int
    is_labeled: bool


@dataclass(frozen=True)
class RemoteTask:
    stamp: Stamp
    data: dict[str, Any]
    meta: Any
    annotations: tuple[Annotation, ...]


def selection(ids: Collection[int]) -> dict[str, Any]:
    """The part of a request that names its tasks. Label Studio reads an empty list as every task in the project."""
    if not ids:
        raise ValueError("a selection needs at least one task")
    return {"selectedItems": {"all": False, "included": list(ids)}}


def parse_annotation(row: dict[str, Any]) -> Annotation:
    return Annotation(
        id=row["id"],
        author=row["completed_by"] or 0,
        editor=row["updated_by"],
        result=row["result"],
        skipped=row["was_cancelled"],
        ground_truth=row["ground_truth"],
        lead_time=row["lead_time"],
        time=datetime.fromisoformat(row["updated_at"]).timestamp(),
        from_prediction=row["parent_prediction"] is not None,
    )


class TaskReader:
    def __init__(self, client: LabelStudio, project: int) -> None:
        self._client = client
        self._project = project

    def changed(self, since: float | None) -> Iterator[RemoteTask]:
        """The tasks that were created, answered or edited after `since`; all of them for None."""
        return map(_task, self._rows(_after(since), fields="all", include=_ALL_FIELDS))

    def changed_among(self, ids: Collection[int], since: float) -> Iterator[RemoteTask]:
        """Label Studio has no index of changes, so this costs the same in any project and `changed` does not."""
        return map(_task, self._rows_by_id(ids, _ALL_FIELDS, since))

    def changed_after_bulk(
        self, since: float, results: Mapping[int, Any], is_own: Callable[[int], bool]
    ) -> Iterator[RemoteTask]:
        """The same as `changed`, once Quorum's account has added these `results`, by task id.

        Annotations are two thirds of a listing's cost. If that account was the last to touch a task, and the task has
        only one, then only its id is news.
        """
        others = []
        for row in self._rows(_after(since), fields="all", include=_OUTLINE_FIELDS):
            stamp, user = _stamp(row), next((one["user_id"] for one in row["updated_by"]), 0)
            if stamp.id in results and row["annotations_ids"].isdigit() and is_own(user):
                only = {**_BULK_ANNOTATION, "id": int(row["annotations_ids"]), "result": results[stamp.id]}
                yield _task({**row, "annotations": [{**only, "completed_by": user, "updated_at": stamp.updated_at}]})
            else:
                others.append(stamp.id)
        yield from self.by_id(others)

    def stamps(self, since: float | None, until: float | None = None) -> list[Stamp]:
        """The same tasks as `changed`, for a quarter of the cost, but none that changed after `until`."""
        before = [] if until is None else [_filter("updated_at", "less_or_equal", as_stamped(until))]
        return [_stamp(row) for row in self._rows([*_after(since), *before], include=_STAMP_FIELDS)]

    def stamps_unlike(self, usual: Openness) -> list[Stamp]:
        """Of all other tasks. Label Studio has no "or" inside the "and" that pages need, so it is asked twice."""
        parts = [_filter("overlap", "not_equal", usual.overlap)], _like(Openness(usual.overlap, not usual.is_labeled))
        return [_stamp(row) for filters in parts for row in self._rows(filters, include=_STAMP_FIELDS)]

    def usual_openness(self, ids: Sequence[int]) -> Openness:
        """The commonest in a sample of these tasks, which takes one request."""
        rows = self._rows_by_id(ids[:: 1 + len(ids) // IDS_A_REQUEST], _STAMP_FIELDS)
        return mode([Openness(row["overlap"], row["is_labeled"]) for row in rows] or [Openness(1, False)])

    def count(self, since: float | None = None, openness: Openness | None = None) -> int:
        """Of the tasks that `changed` would give, or of those among them with this `openness`."""
        return int(self._page([*_after(since), *_like(openness)], page_size=1, include="id")["total"])

    def by_id(self, ids: Collection[int]) -> Iterator[RemoteTask]:
        """Those of the tasks that still exist."""
        return map(_task, self._rows_by_id(ids, _ALL_FIELDS))

    def predictions(self, ids: Collection[int]) -> dict[int, list[dict[str, Any]]]:
        return {row["id"]: row["predictions"] for row in self._rows_by_id(ids, "id,predictions")}

    def _rows_by_id(self, ids: Collection[int], include: str, since: float | None = None) -> Iterator[dict[str, Any]]:
        ordered = sorted(ids)
        for start in range(0, len(ordered), IDS_A_REQUEST):
            yield from self._rows(
                _after(since), selection(ordered[start : start + IDS_A_REQUEST]), fields="all", include=include
            )

    def _rows(
        self, filters: list[dict[str, Any]], selected: dict[str, Any] | None = None, **params: str
    ) -> Iterator[dict[str, Any]]:
        # Pages follow on by id, since page numbers would skip a task whenever an earlier one is deleted meanwhile.
        last_id = 0
        while True:
            page = self._page([*filters, _filter("id", "greater", last_id)], selected, page_size=PAGE_SIZE, **params)
            yield from page["tasks"]
            if not page["tasks"] or len(page["tasks"]) >= page["total"]:
                return
            last_id = page["tasks"][-1]["id"]

    def _page(self, filters: list[dict[str, Any]], selected: dict[str, Any] | None = None, **params: Any) -> Any:
        query = json.dumps(
            {"filters": {"conjunction": "and", "items": filters}, **(selected or {})}, separators=(",", ":")
        )
        return self._client.get("/api/tasks/", project=self._project, resolve_uri="false", query=query, **params)


def _after(since: float | None) -> list[dict[str, Any]]:
    if since is None:
        return []
    return [_filter("updated_at", "greater", as_stamped(since))]


def _like(openness: Openness | None) -> list[dict[str, Any]]:
    return [_filter(column, "equal", value) for column, value in openness._asdict().items()] if openness else []


def as_stamped(time: float) -> str:
    """As Label Studio writes `updated_at`, which sorts as the times do."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _filter(column: str, operator: str, value: int | bool | str) -> dict[str, Any]:
    kind = {int: "Number", bool: "Boolean", str: "Datetime"}[type(value)]
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _stamp(row: dict[str, Any]) -> Stamp:
    return Stamp(row["id"], row["created_at"], row["updated_at"], row["overlap"], row["is_labeled"])


def _task(row: dict[str, Any]) -> RemoteTask:
    return RemoteTask(_stamp(row), row["data"], row["meta"], tuple(map(parse_annotation, row["annotations"])))
