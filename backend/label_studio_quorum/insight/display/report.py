"""A project's figures as one HTML file, which loads nothing and runs no script."""

import base64
import hashlib
from collections.abc import Sequence

from markupsafe import Markup

from label_studio_quorum.insight.display.render import STYLESHEET, environment
from label_studio_quorum.insight.display.rows import task_line
from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.insight.tasks import TaskTable

TASKS_LISTED = 20
PEOPLE_IN_DETAIL = 20
"""The busiest. A crowd of a thousand would make the file too long to read."""


def report_html(
    moment: Moment,
    findings: Findings,
    table: TaskTable,
    *,
    title: str,
    tasks: Sequence[str],
    summary: Sequence[str],
    crowd: str | None,
) -> str:
    """`tasks` are their names, and `summary` the sentences that open the report."""
    lists = {
        name: [task_line(findings, table, number, tasks[number]) for number in numbers[:TASKS_LISTED]]
        for name in ("suspected", "unresolved", "machine", "self_trained")
        if (numbers := table.listed(name).tolist())
    }
    busiest = sorted(findings.annotators, key=lambda person: -person.votes)[:PEOPLE_IN_DETAIL]
    style = STYLESHEET.read_text(encoding="utf-8")
    context = {
        "title": title,
        "summary": summary,
        "crowd": crowd,
        "recorded": crowd is None,
        "seed": moment.snapshot.seed,
        "settings": moment.settings.model_dump_json(exclude_defaults=True),
        "in_force": moment.settings,
        "has_features": moment.snapshot.features is not None,
        "findings": findings,
        "lists": lists,
        "listed": TASKS_LISTED,
        "list_url": {name: f"#{name}" for name in lists}.get,
        "person_url": {person.number: f"#annotator-{person.number}" for person in busiest}.get,
        "style": Markup(style),
        "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    }
    return environment().get_template("report.html").render(context)
