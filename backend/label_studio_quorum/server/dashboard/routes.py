"""The dashboard's addresses, and the login and headers that every one of them gets."""

import hmac
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Flask, Response, redirect, request, send_file, session, url_for
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import to_json
from werkzeug.exceptions import HTTPException, NotFound, Unauthorized
from werkzeug.wrappers import Response as Reply

from label_studio_quorum.insight.display.render import STYLESHEET, environment
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.server.dashboard import pages
from label_studio_quorum.server.dashboard.login import Gate
from label_studio_quorum.server.dashboard.media import media_response
from label_studio_quorum.server.dashboard.metrics import metrics_text
from label_studio_quorum.server.dashboard.pages import Page
from label_studio_quorum.server.dashboard.task_page import find_task, task_page
from label_studio_quorum.service import Service
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.tables import ProjectRow

HOME = "/dashboard/"
PROJECT = f"{HOME}projects/<int:project>/"
TASK = f"{PROJECT}tasks/<int:id>"
MAX_LOGIN_BYTES = 16 * 2**10
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; media-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_ASSETS = ("dashboard.static", "dashboard.style")

_templates = environment(Path(__file__).with_name("templates"))
_templates.globals.update(url_for=url_for, PAGE_SIZE=pages.PAGE_SIZE)


def add_dashboard(app: Flask, service: Service, context: Context, password: str) -> None:
    # The same on every server and after a restart, while changing the password logs everyone out.
    app.secret_key = hmac.digest(context.store.secret("login").encode(), password.encode(errors="replace"), "sha256")
    app.config.update(
        # Browsers share a host's cookies among its ports, where Label Studio or another Quorum may be.
        SESSION_COOKIE_NAME=f"quorum-{context.store.installation}",
        SESSION_COOKIE_PATH=HOME,
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
    )
    dashboard = Blueprint("dashboard", __name__, static_folder="static", static_url_path=f"{HOME}static")
    _guard(dashboard, Gate(password))
    _add_pages(dashboard, service, context)
    app.register_blueprint(dashboard)


def _guard(dashboard: Blueprint, gate: Gate) -> None:
    @dashboard.before_app_request
    def lead_a_browser_here() -> Reply | None:
        is_browser = "text/html" in request.accept_mimetypes.values()
        return redirect(url_for("dashboard.projects")) if request.path == "/" and is_browser else None

    @dashboard.before_request
    def require_login() -> Reply | None:
        if session.get("admin") or request.endpoint in ("dashboard.login", *_ASSETS):
            return None
        given = request.authorization
        if given and gate.admits(given.token or given.password or "", request.remote_addr):
            return None
        if _wants_data():
            raise Unauthorized("Send the dashboard's password as a bearer token, or as basic authentication.")
        return redirect(url_for("dashboard.login", next=request.full_path.rstrip("?")))

    @dashboard.route(f"{HOME}login", methods=["GET", "POST"])
    def login() -> Reply:
        request.max_content_length = MAX_LOGIN_BYTES
        if request.method != "POST":
            return _html("login.html", refused=False)
        if not gate.admits(request.form.get("password", ""), request.remote_addr):
            return _html("login.html", 403, refused=True)
        session.permanent = session["admin"] = True
        wanted = request.args.get("next", "")
        return redirect(wanted if wanted.startswith(HOME) and wanted.isprintable() else HOME, 303)

    @dashboard.post(f"{HOME}logout")
    def logout() -> Reply:
        session.clear()
        return redirect(url_for("dashboard.login"), 303)

    @dashboard.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.endpoint not in _ASSETS:
            response.headers["Cache-Control"] = "no-store"
        return response

    @dashboard.errorhandler(HTTPException)
    def fail(error: HTTPException) -> Response:
        status = error.code or 500
        response = (
            _json({"error": error.description}, status) if _wants_data() else _html("error.html", status, error=error)
        )
        response.headers.update({name: value for name, value in error.get_headers() if name != "Content-Type"})
        if status == 401:
            response.headers["WWW-Authenticate"] = 'Bearer realm="Quorum"'
        return response


def _add_pages(dashboard: Blueprint, service: Service, context: Context) -> None:
    store, studio = context.store, context.config.public_url or context.config.label_studio_url

    def row_of(project: int) -> ProjectRow:
        for row in pages.latest_projects(store):
            if row.id == project:
                return row
        raise NotFound(f"Project {project} has not been connected to this Quorum.")

    def show(name: str, project: int, read: Callable[..., Page], *arguments: object) -> Response:
        health = pages.health_of(row := row_of(project))
        chosen = request.args.get("question")
        if chosen not in (None, *health.questions):
            raise NotFound("This project has no such question.")
        question = chosen or next(iter(health.questions), "")
        page = {"project": health, "question": question, **read(store, row, question, *arguments)}
        if _wants_data():
            return _json({key: value for key, value in page.items() if name == "project" or key != "findings"})
        link = partial(url_for, project=row.id, question=chosen)
        return _html(
            f"{name}_page.html",
            **page,
            in_force=Settings(**row.settings),
            recorded=False,
            link=link,
            question_url=lambda name: f"?{urlencode({'question': name})}",
            json_url=f"?{urlencode(request.args.to_dict() | {'format': 'json'})}",
            studio_project=f"{studio}/projects/{row.id}",
            studio_url=lambda id: f"{studio}/projects/{row.id}/data?task={id}",
            task_url=lambda id: link("dashboard.task", id=id),
            list_url=lambda name: link("dashboard.tasks", list=name),
            page_url=lambda number: link(f"dashboard.{name}", list=page.get("list"), page=number),
            person_url=lambda number: link("dashboard.annotator", number=number),
            level_url=lambda level: link("dashboard.settings", level=level, _anchor="paste"),
        )

    @dashboard.get(HOME)
    def projects() -> Response:
        page = {"projects": list(map(pages.health_of, pages.latest_projects(store))), "fault": service.fault}
        return _json(page) if _wants_data() else _html("projects_page.html", **page, address=request.host_url)

    @dashboard.get(PROJECT)
    def project(project: int) -> Response:
        return show("project", project, pages.project_page)

    @dashboard.get(f"{PROJECT}annotators")
    def annotators(project: int) -> Response:
        page = request.args.get("page", 1, type=int)
        return show("annotators", project, pages.annotators_page, page)

    @dashboard.get(f"{PROJECT}annotators/<int:number>")
    def annotator(project: int, number: int) -> Response:
        return show("annotator", project, pages.annotator_page, number)

    @dashboard.get(f"{PROJECT}tasks")
    def tasks(project: int) -> Reply:
        if (id := request.args.get("id", type=int)) is not None:
            return redirect(
                url_for("dashboard.task", project=project, id=max(id, 0), question=request.args.get("question"))
            )
        name, page = request.args.get("list"), request.args.get("page", 1, type=int)
        return show("tasks", project, pages.tasks_page, name, page)

    @dashboard.get(TASK)
    def task(project: int, id: int) -> Response:
        return show("task", project, task_page, id)

    @dashboard.get(f"{TASK}/media")
    def media(project: int, id: int) -> Response:
        task = find_task(store, row := row_of(project), id)
        return media_response(context, row, task)

    @dashboard.get(f"{PROJECT}settings")
    def settings(project: int) -> Response:
        level = request.args.get("level", type=float)
        return show("settings", project, pages.settings_page, level)

    @dashboard.get(f"{HOME}style.css")
    def style() -> Response:
        return send_file(STYLESHEET)

    @dashboard.get(f"{HOME}<path:rest>")
    def unknown(rest: str) -> Response:
        raise NotFound("There is no such page.")

    @dashboard.get("/metrics")
    def metrics() -> Response:
        return Response(metrics_text(store), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _wants_data() -> bool:
    return request.args.get("format") == "json" or request.endpoint == "dashboard.metrics"


def _json(page: Page, status: int = 200) -> Response:
    return Response(to_json(page, inf_nan_mode="null"), status, mimetype="application/json")


def _html(template: str, status: int = 200, /, **values: Any) -> Response:
    html = _templates.get_template(template).render(values, logged_in=bool(session.get("admin")))
    return Response(html, status, mimetype="text/html")
