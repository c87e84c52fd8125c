"""Taking a project's queue over, and handing it back. Each can be killed at any point and run again."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.reading.late_changes import late_listing
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.jobs.recovery import has_passed_on, lay_out, note_in_force, resume, was_handed_back
from label_studio_quorum.jobs.writing.checks import remove_copy
from label_studio_quorum.label_studio.final_labels import FinalLabels
from label_studio_quorum.label_studio.notes import remove_note
from label_studio_quorum.label_studio.project import Details, Project, project_ids
from label_studio_quorum.label_studio.tasks import IDS_A_REQUEST
from label_studio_quorum.label_studio.versions import role_of
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import ProjectRow, TaskRow

Progress = Callable[[int, int], None]

# A Label Studio that has Redis rewrites overlaps in the background, a moment after a setting changes.
REWRITE_SECONDS = 1.0
REWRITTEN_A_SECOND = 10_000


def take_over(reader: Reader, details: Details, backend_title: str | None) -> None:
    """Save the team's settings and each task's state. Nothing may be written to the project before this."""
    mirror, note = reader.mirror, note_in_force(reader.project, details)
    before = dict(details.settings)
    # Adding a backend makes its title the version of a project that had none.
    if before["model_version"] in (None, backend_title) or role_of(before["model_version"]):
        before["model_version"] = ""
    for task in mirror.task_with_id.values():
        # What a dry run decided was never written.
        task.source, task.answers, task.audited = "guess", {}, False
    mirror.task_revision += 1
    row = mirror.project
    row.stage, row.settings_before, row.started = "running", before, reader.project.client.now()
    if note:
        resume(mirror, note)
    mirror.save()


def detach_project(context: Context, row: ProjectRow, progress: Progress) -> None:
    """Hand a project back from outside the server, which may be running or not."""
    id = row.id
    if row.stage == "detached":
        return
    project = Project(context.client, id)
    if id not in project_ids(context.client) or project.details().created_at != row.created_at:
        raise QuorumError(
            f"{context.client.url} no longer has the project {id} that was connected; if it was deleted there is "
            "nothing to hand back, and otherwise check LABEL_STUDIO_URL"
        )
    context.store.begin_detaching(row.key)
    with context.store.writer_lock(id) as lock:
        hand_back(context.under(lock), row.key, row.stage == "detaching", progress)


def hand_back(context: Context, key: int, begun: bool, progress: Progress = lambda done, total: None) -> None:
    """Remove the backend, and restore the project. An earlier attempt may have `begun`. Needs the writer's lock."""
    with closing(Mirror(context.store, key)) as mirror:
        row = mirror.project
        project = Project(context.client, row.id)
        reader, details = Reader(project, mirror, context.accounts), project.details()
        if not begun and was_handed_back(project):
            row.settings_before = {}
        elif (
            row.label_config
            and not has_passed_on(project, context.store.installation)
            and lay_out(reader, details, None)
        ):
            reader.changes()
            take_over(reader, details, None)
        row.stage = "detaching"
        mirror.save()
        project.remove_backends(project.models().backends_of(context.store.installation), row.secret)
        restore(context, reader, progress)
        row.stage = "detached"
        mirror.save()


def restore(context: Context, reader: Reader, progress: Progress = lambda done, total: None) -> None:
    """Remove all of Quorum's but the final labels, and bring the team's settings back."""
    row = reader.mirror.project
    if row.settings_before and not has_passed_on(reader.project, context.store.installation):
        read_at = row.read_at
        reader.recount()
        if read_at:
            reader.compare(late_listing(reader, read_at)())
        _clean_up(context, reader)
        _restore_settings(reader.project, reader.mirror)
        _restore_tasks(reader, progress)
        remove_note(reader.project)
    # Whatever is closed at the next take-over counts as finished, so every task is read again then.
    row.settings_before, row.read_at = {}, None


def _clean_up(context: Context, reader: Reader) -> None:
    for check in list(reader.mirror.checks.values()):
        remove_copy(reader, check)
        check.over = True
    for edit in (edit for task in reader.mirror.task_with_id.values() for edit in task.edits):
        FinalLabels(reader.project, context.accounts.own(), reader.intake.form).credit(edit["id"], edit["editor"])
    for version in filter(role_of, reader.project.models().versions):
        reader.project.delete_version(version)


def _restore_settings(project: Project, mirror: Mirror) -> None:
    before: dict[str, Any] = dict(mirror.project.settings_before)
    models = project.models()
    if before["model_version"] not in (*models.versions, *(backend.title for backend in models.backends)):
        before["model_version"] = ""
    tasks = mirror.task_with_id.values()
    if before["maximum_annotations"] <= 1:
        project.change(before)
        return
    # Raising the maximum changes only the overlaps above 1, or all of them if there are none. Each task that ends up
    # wrong costs a request, so see that either all change or few, whichever leaves fewer.
    closed, changes = [task for task in tasks if task.finals], [before]
    if 2 * len(closed) < len(tasks):
        changes = [{"maximum_annotations": 2}, {"maximum_annotations": 1}, before]
    elif closed and all(task.overlap <= 1 for task in tasks):
        project.set_overlap(closed[0].id, 2, is_labeled=True)
    rewritten_at = time.monotonic() + len(changes) * len(tasks) / REWRITTEN_A_SECOND
    for settings in changes:
        project.change(settings)
    time.sleep(max(0.0, rewritten_at - time.monotonic()))


def _restore_tasks(reader: Reader, progress: Progress) -> None:
    """Ends when nothing is wrong, and nothing is a moment later."""
    mirror, done, waited = reader.mirror, 0, False

    def is_wrong(task: TaskRow) -> bool:
        return not task.deleted and _as_handed_back(task, mirror) != (task.overlap, task.is_labeled)

    reader.scan()
    while (wrong := list(filter(is_wrong, mirror.tasks))) or not waited:
        mirror.save()
        # A few at a time, each just read, since people may be working and Label Studio may still be rewriting.
        reader.tasks([task.id for task in wrong[:IDS_A_REQUEST]])
        total, waited = done + len(wrong), not wrong
        for task in filter(is_wrong, wrong[:IDS_A_REQUEST]):
            reader.project.set_overlap(task.id, *_as_handed_back(task, mirror))
            progress(done := done + 1, total)
        if waited:
            time.sleep(REWRITE_SECONDS)
        reader.recount()


def _as_handed_back(task: TaskRow, mirror: Mirror) -> tuple[int, bool]:
    """A task's `overlap` and `is_labeled`: closed if it is closed now, and otherwise under the team's own rule."""
    before = mirror.project.settings_before
    # Restoring a cohort makes Label Studio choose the overlap of the tasks that were imported since.
    in_cohort = before["maximum_annotations"] > 1 and before["overlap_cohort_percentage"] < 100
    imported_since = task.overlap if in_cohort else before["maximum_annotations"]
    overlap = imported_since if task.overlap_before is None else task.overlap_before
    if task.finals and (task.reopened or not task.finished_before):
        return min(task.overlap, task.authors + 1), True
    if task.finished_before:
        return overlap, True
    authors = task.authors
    if before["skip_queue"] == "IGNORE_SKIPPED":
        authors = len({vote.annotator for vote in mirror.votes[task.number] if vote.check is None})
    return overlap, authors >= overlap
