"""The project settings under which Label Studio serves tasks as Quorum has planned."""

import logging

from label_studio_quorum.core.schedule import QUEUE_HEAD
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.jobs.writing.closing import BULK_FROM
from label_studio_quorum.jobs.writing.ordering import role_for
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS, Details
from label_studio_quorum.label_studio.versions import role_of

log = logging.getLogger(__name__)


def set_queue_settings(reader: Reader, decision: Decision, details: Details) -> bool:
    """Tells whether any had to be changed."""
    wanted = {**QUEUE_SETTINGS, "show_collab_predictions": decision.settings.show_predictions}
    # A maximum of 0 parks every task in one request, and any that are imported later. The queue is then opened
    # task by task. The papers' methods park and release in rounds, and stay there in between.
    parks = decision.parked >= BULK_FROM
    if decision.settings.method != "quorum":
        parks = decision.parked > 0 or details.settings["maximum_annotations"] == 0
    if parks and len(decision.plan.queue) <= max(decision.parked, QUEUE_HEAD):
        wanted["maximum_annotations"] = 0
    # Any other version would order the queue, or fill in the form, until Quorum's own is written.
    in_force = details.settings["model_version"]
    if in_force and role_of(in_force) != role_for(decision.settings):
        wanted["model_version"] = ""
    changes = {key: value for key, value in wanted.items() if details.settings.get(key, value) != value}
    if changes:
        log.info("Project %d: setting %s", reader.project.id, changes)
        reader.project.change(changes)
    if changes.keys() & {"maximum_annotations", "overlap_cohort_percentage", "skip_queue"}:
        reader.scan()
    return bool(changes)
