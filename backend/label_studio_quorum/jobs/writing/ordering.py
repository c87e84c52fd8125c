"""The queue's order, written as the scores of blank predictions for the first few tasks."""

import time
from collections.abc import Collection
from math import sqrt
from typing import Any

from label_studio_quorum.core.schedule import QUEUE_HEAD, ordering_is_due
from label_studio_quorum.insight.moment import NOT_QUEUED
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.label_studio.project import PredictionsDropped, Project
from label_studio_quorum.label_studio.questions import Data
from label_studio_quorum.label_studio.versions import Role, role_of, version_name
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror

CHECK_SCORE = 0.0
LAST_SCORE = 1.0
SMALLEST_HEAD = 50
TASKS_AN_ANNOTATOR = 4
# Rewriting the order slows every annotator's requests, so it takes at most this share of the time.
BUSY_SHARE = 0.25
# No vote is acted on meanwhile. In a large project that takes seconds, so there it is done rarely while people work.
QUICK_SECONDS = 0.5
SLOW_SHARE = 0.02


def role_for(settings: Settings) -> Role:
    return "prefill" if settings.show_predictions else "order"


class Order:
    """What was written is not stored: after a restart the order is written afresh."""

    def __init__(self, project: Project, mirror: Mirror, installation: str) -> None:
        self._project = project
        self._mirror = mirror
        self._installation = installation
        self._scores: dict[int, float] = {}
        self._earlier: list[int] = []
        self._prefilled: set[int] = set()
        self._votes = 0
        self._took = self._written_at = 0.0
        self.version: str | None = None
        """The version that orders the queue, if it is known to be in force."""
        self.outdated = False
        self.cannot_prefill = False

    def observe(self, in_force: str | None, versions: Collection[str]) -> None:
        """Take in the project's version, and all that have predictions, as they were just read."""
        if in_force != self.version or in_force not in versions:
            self.version = None

    def start_afresh(self) -> None:
        """The settings or the form changed, and with them perhaps what a form starts with."""
        self.version, self.cannot_prefill = None, False

    def is_due(self, decision: Decision) -> bool:
        queue, votes = decision.plan.queue, len(decision.snapshot.votes)
        if not len(queue):
            return False
        if self.version is None:
            return True
        standing = self._standing(decision)
        running_out = self._is_running_out(decision)
        stale = self.outdated or ordering_is_due(votes - self._votes, votes)
        return running_out or (stale and standing != queue[: max(len(standing), 1)].tolist())

    def wait(self, decision: Decision, lull: float) -> float:
        """Seconds until another rewrite. After a `lull` of so many seconds with no vote, it is in nobody's way."""
        rest = self._took * (1 / BUSY_SHARE - 1)
        if decision.now - decision.snapshot.last_active.max(initial=0) < lull and not self._is_running_out(decision):
            rest = max(rest, (self._took - QUICK_SECONDS) / SLOW_SHARE)
        return 0.0 if self.version is None else max(0.0, self._written_at + rest - time.monotonic())

    def served(self) -> set[int]:
        """The ids of the tasks that the label stream is handing out, or may have since the rewrite before the last."""
        return {self._mirror.tasks[number].id for number in (*self._scores, *self._earlier)}

    def write(self, decision: Decision) -> None:
        began = time.monotonic()
        head = decision.plan.queue[: self._head_size(decision)].tolist()
        scores = {number: (rank + 1) / (len(head) + 1) for rank, number in enumerate(head)}
        copies = [(id, check.task) for id, check in self._mirror.copy_with_id.items() if not check.over]
        results = self._results(decision, [*head, *(task for _, task in copies)])
        version = version_name(role_for(decision.settings), self._installation, self._project.client.now())
        rows = [(self._mirror.tasks[number].id, number, score) for number, score in scores.items()]
        rows += [(id, number, CHECK_SCORE) for id, number in copies]
        try:
            self._project.import_predictions(
                [{"task": id, "model_version": version, "score": score, "result": results[n]} for id, n, score in rows]
            )
        except PredictionsDropped:
            # The order matters more, so the next try has blank forms.
            self.cannot_prefill = any(results.values())
            raise
        self._project.change({"model_version": version})
        self._earlier = self._standing(decision)[: len(decision.snapshot.last_active)]
        self.version, self.outdated, self._scores = version, False, scores
        self._prefilled = {number for number in head if results[number]}
        self._votes = len(decision.snapshot.votes)
        self._written_at, self._took = time.monotonic(), time.monotonic() - began

    def place(self, decision: Decision, number: int) -> None:
        """Move a task that is about to reopen to its rank. Its old score would serve it next, whatever its worth."""
        if self.version is None:
            return
        others = [self._scores[other] for other in self._standing(decision) if other != number]
        rank = int(decision.rank[number])
        low, high = [CHECK_SCORE, *others, LAST_SCORE][min(rank, len(others)) :][:2]
        score = self._scores.get(number)
        if (score is None and rank > len(others)) or (score is not None and low < score < high):
            return
        self._rescore(decision, number, (low + high) / 2)

    def blank_audits(self, decision: Decision) -> None:
        """An audit vote must be blind, also on a task that was pre-filled before it was drawn."""
        for number in [number for number in self._prefilled if decision.plan.audited[number]]:
            self._rescore(decision, number, self._scores[number])

    def check_prediction(self, decision: Decision, number: int) -> dict[str, Any]:
        """For the copy of a task: first in the queue, and pre-filled as any other task would be."""
        return {
            "model_version": self.version,
            "score": CHECK_SCORE,
            "result": self._results(decision, [number])[number],
        }

    def _head_size(self, decision: Decision) -> int:
        """A few times what is answered between two rewrites, and no more.

        Deleting a prediction locks Label Studio's SQLite for 6 ms, and a request that meets a lock waits a second.
        """
        snapshot, for_rest = decision.snapshot, int(SMALLEST_HEAD * self._took)
        for_votes = int(2 * sqrt(len(snapshot.votes))) + TASKS_AN_ANNOTATOR * len(snapshot.last_active)
        return min(max(SMALLEST_HEAD, for_rest, for_votes), QUEUE_HEAD)

    def _is_running_out(self, decision: Decision) -> bool:
        half = max(SMALLEST_HEAD, len(self._scores)) // 2
        for_the_team = SMALLEST_HEAD // 2 + TASKS_AN_ANNOTATOR * len(decision.snapshot.last_active)
        return len(self._standing(decision)) < min(len(decision.plan.queue), half, for_the_team)

    def _standing(self, decision: Decision) -> list[int]:
        """The scored tasks that are still in the queue, in the order that Label Studio serves them."""
        return sorted((n for n in self._scores if decision.rank[n] != NOT_QUEUED), key=self._scores.__getitem__)

    def _rescore(self, decision: Decision, number: int, score: float) -> None:
        if self.version is not None:
            result = self._results(decision, [number])[number]
            self._project.set_prediction(self._mirror.tasks[number].id, self.version, score, result)
            self._scores[number] = score
            (self._prefilled.add if result else self._prefilled.discard)(number)

    def _results(self, decision: Decision, numbers: list[int]) -> dict[int, list[dict[str, Any]]]:
        """What each task's form starts with."""
        results: dict[int, list[dict[str, Any]]] = {number: [] for number in numbers}
        if self.cannot_prefill or not decision.settings.show_predictions:
            return results
        shown = [number for number in results if not decision.plan.audited[number]]
        predictions = self._project.tasks.predictions([self._mirror.tasks[number].id for number in shown])
        for number, guessed in zip(shown, decision.guesses(shown), strict=True):
            task = self._mirror.tasks[number]
            labels, regions = self._prelabel(decision, task.data, predictions.get(task.id, []))
            items = decision.form.items({name: label for name, (label, _) in guessed.items()} | labels)
            results[number] = [item for item in items.values() if [] not in item["value"].values()] + regions
        return results

    def _prelabel(
        self, decision: Decision, data: Data, predictions: list[dict[str, Any]]
    ) -> tuple[dict[str, str], list[dict[str, Any]]]:
        """The labels and regions of the team's own: from the version that they were showing, or else their newest."""
        showing = self._mirror.project.settings_before.get("model_version")
        theirs = [row for row in predictions if role_of(row["model_version"]) is None]
        theirs.sort(key=lambda row: (row["model_version"] == showing, row["id"]), reverse=True)
        names = {question.name for question in decision.form.questions}
        for row in theirs:
            values = ((question, question.value_in(row["result"])) for question in decision.form.questions)
            keys = ((one, one.key_for(value, data)) for one, value in values if value is not None)
            labels = {one.name: label for one, key in keys if key and (label := one.label_of(key, data))}
            items = row["result"] if decision.form.manual and isinstance(row["result"], list) else []
            others = [item for item in items if isinstance(item, dict) and str(item.get("from_name")) not in names]
            if labels or others:
                return labels, others
        return {}, []
