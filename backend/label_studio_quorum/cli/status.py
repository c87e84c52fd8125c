"""`quorum status`: the report that the last sync stored."""

import json
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from label_studio_quorum.cli.connection import DEFAULT_DATA_DIR, DatabaseUrl, DataDir, ProjectId
from label_studio_quorum.cli.options import printable

if TYPE_CHECKING:
    from label_studio_quorum.store.tables import ProjectRow


def status(
    project: ProjectId,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show a project's progress, savings and trust."""
    from label_studio_quorum.store.database import existing_store
    from label_studio_quorum.store.standing import status_of

    row = existing_store(data_dir, database_url).project(project)
    report = status_of(row)
    if as_json:
        typer.echo(json.dumps(report, indent=2))
        return
    # Titles, emails and reasons are people's text, never markup.
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(printable(f"Project {row.id}: {row.title} ({_standing(row)})"), style="bold")
    if "tasks" in report:
        console.print(_summary(report))
        several = report["questions"] if len(report.get("questions", ())) > 1 else []
        if several:
            console.print(_questions(several))
        if report["annotators"]:
            console.print(_trust_by_question(several) if several else _annotators(report))
    if report.get("remark"):
        console.print(printable(report["remark"]))
    for fault in row.report.get("faults", ()):
        console.print(printable(fault), style="red")


def _standing(row: "ProjectRow") -> str:
    from label_studio_quorum.store.standing import standing_of

    standing = standing_of(row, time.time())
    words = {"detaching": "half detached; run `quorum detach` again", "unread": "not read yet"}.get(standing, standing)
    if standing == "stale":
        words = f"last synced {(time.time() - row.report['synced_at']) / 60:,.0f} min ago; is `quorum serve` running?"
    return f"dry run, {words}" if row.settings.get("dry_run") and standing in ("stale", "running") else words


def _summary(report: dict[str, Any]) -> Table:
    savings, features = report["savings"], report["features"]
    closed = {source: count for source, count in report["sources"].items() if source != "guess"}
    table = Table.grid(padding=(0, 2))
    states = {"closed": sum(closed.values()), "open": report["open"], "parked": report["parked"]}
    table.add_row("Tasks", f"{report['tasks']:,}{_parts(states)}")
    table.add_row("Closed", f"{sum(closed.values()):,}{_parts(closed)}")
    table.add_row("Votes", f"{report['votes']:,}{_parts(report['votes_by_purpose'])}")
    if savings["fixed_overlap"] > 1 and savings["closed"]:
        spent, fixed = savings["votes"], savings["votes_at_fixed_overlap"]
        compared = f"{savings['fixed_overlap']} votes a task would take {fixed:,}"
        table.add_row(
            "Saved", f"{1 - spent / fixed:.0%}: {spent:,} votes closed {savings['closed']:,} tasks; {compared}"
        )
    if len(report.get("questions", ())) < 2 and report["audit"]["audited"]:
        table.add_row("Audit", _audit(report["audit"]))
    if features["total"]:
        table.add_row("Features", f"{features['done']:,} of {features['total']:,}")
    if report["settings"]:
        table.add_row("Settings", json.dumps(report["settings"]))
    return table


def _questions(parts: list[dict[str, Any]]) -> Table:
    table = _table("Question")
    for heading in ("Settled", *["Audit"] * any(part["audit"]["audited"] for part in parts)):
        table.add_column(heading)
    for part in parts:
        settled = {source: count for source, count in part["sources"].items() if source != "guess"}
        progress = f"{sum(settled.values()):,} of {sum(part['sources'].values()):,}{_parts(settled)}"
        table.add_row(printable(part["name"]), progress, *[_audit(part["audit"])] * bool(part["audit"]["audited"]))
    return table


def _trust_by_question(parts: list[dict[str, Any]]) -> Table:
    """`--json` and the dashboard have all that each trust rests on."""
    table = _table("Annotator")
    table.add_column("Votes", justify="right")
    table.add_column("Trust, lowest first")
    people = zip(*(part["annotators"] for part in parts), strict=True)
    for person in sorted(people, key=lambda person: -min(one["trust"] for one in person)):
        asked = sorted(zip(parts, person, strict=True), key=lambda pair: pair[1]["trust"])
        trusts = ", ".join(f"{part['name']} {_trust(one)}" for part, one in asked if one["votes"])
        table.add_row(printable(person[0]["email"]), f"{max(one['votes'] for one in person):,}", printable(trusts))
    return table


def _audit(audit: dict[str, Any]) -> str:
    bound = "" if audit["bound"] is None else f"; machine labels are wrong at most {audit['bound']:.1%} of the time"
    return f"{audit['errors']:,} errors in {audit['audited']:,} tasks{bound}"


def _trust(person: dict[str, Any]) -> str:
    return f"{person['trust']:.0f}" + ("" if person["carries_weight"] else " (no weight)")


def _table(first: str) -> Table:
    table = Table(box=None, padding=(0, 1), pad_edge=False, title=" ")
    table.add_column(first, overflow="fold")
    return table


def _annotators(report: dict[str, Any]) -> Table:
    signals = ("repeats", "controls", "agreement")
    table = _table("Annotator")
    for heading in ("trust", "votes", *signals):
        table.add_column(heading.capitalize(), justify="right")
    for person in sorted(report["annotators"], key=lambda person: -person["trust"]):
        shares = (
            f"{person[name]['share']:.0%} of {person[name]['count']}" if person[name]["count"] else "-"
            for name in signals
        )
        table.add_row(printable(person["email"]), _trust(person), f"{person['votes']:,}", *shares)
    return table


def _parts(counts: dict[str, int]) -> str:
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f" ({parts})" if parts else ""
