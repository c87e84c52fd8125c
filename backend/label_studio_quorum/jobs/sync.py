"""One project's sync: read what changed, decide, store the decision, and write the differences."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from label_studio_quorum.core.schedule import QUEUE_HEAD
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decider import Decider, settings_for
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.handover import restore, take_over
from label_studio_quorum.jobs.reading.late_changes import LateChanges
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.jobs.recovery import NoteKeeper, lay_out, note_in_force
from label_studio_quorum.jobs.reporting.analysis import Analyst
from label_studio_quorum.jobs.reporting.report import feature_fault, figures
from label_studio_quorum.jobs.writing.checks import Checks
from label_studio_quorum.jobs.writing.closing import Closer
from label_studio_quorum.jobs.writing.ordering import Order
from label_studio_quorum.jobs.writing.pruning import Pruner
from label_studio_quorum.jobs.writing.queue_settings import set_queue_settings
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Backend, Details, Models, Project
from label_studio_quorum.label_studio.tasks import IDS_A_REQUEST
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror

log = logging.getLogger(__name__)

# Events are only hints, so every so many polls the project is looked over as if one had come.
POLLS_A_SURVEY = 12
# Saving the settings calls /setup, so this look is only for when that was missed.
POLLS_A_LOOK_AT_SETTINGS = 2
# Looking only where news is expected can miss a vote elsewhere, which must not wait for a long poll.
LONGEST_PARTIAL_SECONDS = 5.0
CANNOT_PREFILL = "Forms start blank despite show_predictions, because Label Studio refuses these answers as predictions"
DRY_RUN_TOO_LATE = (
    "dry_run was turned on after Quorum took the queue over, so tasks close after one answer until it is turned off; "
    "`quorum detach` restores the team's own settings"
)


class NotServed(QuorumError):
    """The project is gone, or another Quorum has it. Nothing may be written to it."""


class BackendRemoved(Exception):
    """Label Studio no longer lists any Quorum for the project."""


class Sync:
    """`wake` asks for another run, and may be called from any thread."""

    def __init__(self, context: Context, key: int, wake: Callable[[], None]) -> None:
        self.mirror = Mirror(context.store, key)
        self.decision: Decision | None = None
        self._context = context
        self._wake = wake
        self._project = Project(context.client, self.mirror.project.id)
        self._order = Order(self._project, self.mirror, context.store.installation)
        self._reader = Reader(self._project, self.mirror, context.accounts)
        self._pruner = Pruner(self._project, context.config.idle_seconds, wake)
        self._closer = Closer(context, self._reader, self._order, self._pruner)
        self._checks = Checks(self._reader, self._order, context.config.idle_seconds)
        self._keeper = NoteKeeper(context, self._reader)
        self._late = LateChanges(self._reader, wake)
        self._analyst = Analyst(context, key)
        self._decider: Decider | None = None
        self._reported: Decision | None = None
        self._details: Details | None = None
        self._listed: Backend | None = None
        self._ordered_on = (0, 0)
        self.learned_at = 0.0
        self._read_at = 0.0
        """When the last sync began that read all of the project's changes."""
        self._polled_at = self._surveyed_at = float("-inf")
        self._faults: dict[str, str | None] = {}

    def run(self, project_changed: bool) -> float:
        """Returns the seconds until the next run is wanted, if no event comes first."""
        began, poll = time.time(), self._context.config.poll_seconds
        now = time.monotonic()
        survey = now - self._surveyed_at >= POLLS_A_SURVEY * poll
        full_read_due = self._read_at + min(poll, LONGEST_PARTIAL_SECONDS)
        # If this run fails, nothing is known of the project, and the next one looks again.
        details, decider, self._details = self._details, self._decider, None
        changed = project_changed or details is None or (not survey and self._poll_finds_change(now))
        # A survey takes a second in a large project, so a vote goes before it.
        voted = not changed and began < full_read_due and self._news_where_expected()
        if changed or details is None or decider is None or (survey and not voted):
            details, decider = self._look(survey)
            self._read_at = began
        elif not voted:
            self._reader.changes()
            self._read_at = began
        self._late.collect()
        decision = self._decide(decider)
        if self._faults.get("sync"):
            # A Label Studio that died in the middle of a submit has the answer, but shows no change on its task.
            self._reader.tasks([self.mirror.tasks[number].id for number in decision.plan.queue[:QUEUE_HEAD]])
            decision = self._decide(decider)
        wrote = self._act(decision, details)
        order_due = not decider.settings.dry_run and self._order.is_due(decision)
        self._faults["sync"] = None
        self._faults["features"] = feature_fault(decider.features)
        self._faults["dashboard"] = self._analyst.fault
        self._report(
            **figures(decision, self.mirror, decider.features, self._reported),
            remark=decider.remark,
            synced_at=self._read_at,
            caught_up=not (wrote or order_due or decider.busy or self._pruner.busy or self._read_at < began),
        )
        self._reported = decision
        self._analyst.follow(decision, self.mirror.task_revision, at_rest=not decider.busy)
        until_poll = max(0.0, full_read_due - time.time()) if self._read_at < began else poll
        return 0.0 if wrote else min(until_poll, self._order.wait(decision, poll)) if order_due else until_poll

    def fail(self, reason: str) -> None:
        self._faults["sync"] = reason
        self._report(caught_up=False)

    def close(self) -> None:
        if self._decider:
            self._decider.stop()
        self.mirror.close()

    def _poll_finds_change(self, now: float) -> bool:
        due = now - self._polled_at >= POLLS_A_LOOK_AT_SETTINGS * self._context.config.poll_seconds
        return due and self._backend()[0] != self._listed

    def _news_where_expected(self) -> bool:
        """An event names no task, but most are about one that is being served, or that has just been written to."""
        # A copy that has just been imported has no id yet, and must be found before it is made again.
        if self._checks.unmade():
            return False
        likely = self._order.served() | self._closer.written | self.mirror.copy_with_id.keys()
        read_at = self.mirror.project.read_at
        return bool(read_at and len(likely) <= 2 * IDS_A_REQUEST and self._reader.changes_among(likely, read_at))

    def _backend(self) -> tuple[Backend, Models]:
        try:
            models = self._project.models()
        except LabelStudioError as error:
            if error.status != 404:
                raise
            raise NotServed("Label Studio no longer has this project") from None
        self._polled_at = time.monotonic()
        # The oldest keeps the project, so that two installations never fight over it.
        backends = models.quorums
        if backends and backends[0].installation != self._context.store.installation:
            raise NotServed(
                f"Another Quorum serves this project, as the model {backends[0].title!r}; this one stands back"
            )
        if not backends:
            self._read_details()
            raise BackendRemoved
        twice = f"Quorum is listed twice under Settings > Model; the settings are those of {backends[0].url}"
        self._faults["backends"] = twice if len(backends) > 1 else None
        return backends[0], models

    def _read_details(self) -> Details:
        details = self._project.details()
        if details.created_at != self.mirror.project.created_at:
            raise NotServed("Label Studio now has another project under this id")
        return details

    def _look(self, survey: bool) -> tuple[Details, Decider]:
        """Read the project itself as well as its tasks."""
        row, (backend, models) = self.mirror.project, self._backend()
        details = self._read_details()
        row.title = details.title
        if self._decider is None:
            lay_out(self._reader, details, backend.url)
        decider = self._adopt(backend, details.label_config)
        self._pruner.observe(models.versions)
        self._order.observe(details.settings["model_version"], models.versions)
        self._reader.changes()
        if not self._reader.matches(details):
            # A vote between the two reads explains most mismatches, and a scan is slow.
            details = self._read_details()
            if not self._reader.changes() and not self._reader.matches(details):
                self._reader.scan()
        if row.stage == "watching" and not decider.settings.dry_run:
            self._context.accounts.own()
            take_over(self._reader, details, backend.title)
            self._keeper.doubt()
        idle = decider.settings.dry_run and (row.stage == "running" or note_in_force(self._project, details))
        self._faults["dry run"] = DRY_RUN_TOO_LATE if idle else None
        if survey or backend != self._listed:
            self._survey(backend, decider.settings)
        self._listed = backend
        return details, decider

    def _survey(self, backend: Backend, settings: Settings) -> None:
        self._late.look()
        self._closer.refused.clear()
        if not settings.dry_run:
            self._checks.look_at_storages()
            self._keeper.doubt()
            self._faults["webhook"] = self._project.secure_webhook(backend, self.mirror.project.secret)
        self._surveyed_at = time.monotonic()

    def _adopt(self, backend: Backend, label_config: str) -> Decider:
        """Follow the label config and the settings. Settings that are not valid leave the old ones in force."""
        row = self.mirror.project
        try:
            form = parse_form(label_config)
        except QuorumError as error:
            self._step_back()
            raise QuorumError(f"The project runs on its own settings for now, because {error}") from None
        try:
            settings, self._faults["settings"] = settings_for(label_config, backend.extra_params), None
        except QuorumError as error:
            if not row.label_config:
                raise
            settings = Settings(**row.settings)
            self._faults["settings"] = f"The earlier settings stay in force: {error}"
        before = parse_form(row.label_config or label_config)
        if before.reading != form.reading:
            row.read_at = None
        known = self.mirror.questions.keys() & {question.name for question in before.questions}
        new = [question.name for question in form.questions if question.name not in known]
        joins = row.stage == "running" and len(new) < len(form.questions)
        for name in new:
            self.mirror.add_question(name, self._context.client.now() if joins else None)
        self.mirror.set_label_config(label_config)
        row.settings = settings.model_dump(mode="json", exclude_defaults=True)
        if self._decider is None or (self._decider.label_config, self._decider.settings) != (label_config, settings):
            if self._decider:
                self._decider.stop()
            self._decider = Decider(self._context, self.mirror, settings, self._wake)
            self._order.start_afresh()
        return self._decider

    def _step_back(self) -> None:
        """Left as Quorum set it, with nobody deciding, the project would close every task after one answer."""
        if self.mirror.project.stage == "running":
            restore(self._context, self._reader)
            self.mirror.project.stage = "watching"
            self.mirror.save()
        if self._decider:
            self._decider.stop()
        self._decider = self.decision = None

    def _decide(self, decider: Decider) -> Decision:
        live = not decider.settings.dry_run
        decision = decider.decide(live and self._checks.storage_fault is None, self._context.client.now())
        basis = decision.first.model.basis.known, len(decision.rank)
        if basis != self._ordered_on and not (decider.features and decider.features.busy):
            self._ordered_on, self._order.outdated = basis, True
        if not decision.has_the_models_of(self.decision):
            self.learned_at = decision.now
        if live:
            self._checks.record(decision)
        self.mirror.save()
        self.decision = decision
        return decision

    def _act(self, decision: Decision, details: Details) -> bool:
        """Tells whether anything was written, in which case the next run reads it back."""
        if decision.settings.dry_run:
            self._details = details
            return False
        if self._listed:
            self._keeper.keep(decision, self._listed)
        if set_queue_settings(self._reader, decision, details):
            return True
        wrote = self._closer.write(decision)
        self._order.blank_audits(decision)
        if self._order.is_due(decision) and not self._order.wait(decision, self._context.config.poll_seconds):
            self._order.write(decision)
            wrote = True
        if version := self._order.version:
            self._pruner.versions.add(version)
            details = replace(details, settings={**details.settings, "model_version": version})
        wrote |= self._checks.write(decision)
        self._pruner.prune(details.settings["model_version"], decision, self.mirror)
        self._faults["checks"] = (
            (self._checks.storage_fault or self._checks.refusal) if decision.settings.check_rate else None
        )
        self._faults["pre-fill"] = CANNOT_PREFILL if self._order.cannot_prefill else None
        self._faults["tasks"] = next(iter(self._closer.refused.values()), None)
        self._details = details
        return wrote

    def _report(self, **values: Any) -> None:
        row = self.mirror.project
        faults = [fault for fault in self._faults.values() if fault]
        for fault in faults:
            if fault not in row.report.get("faults", ()):
                log.warning("Project %d: %s", row.id, fault)
        row.report = {**row.report, **values, "faults": faults}
        self.mirror.save()
