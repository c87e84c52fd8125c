"""Handing a task's file to the browser, which cannot fetch it from Label Studio without a login there."""

import mimetypes
import threading
from contextlib import closing
from io import BytesIO

from flask import Response, send_file
from werkzeug.exceptions import BadGateway, NotFound, ServiceUnavailable

from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.media import MediaFetcher
from label_studio_quorum.store.tables import ProjectRow, TaskRow

MAX_BYTES = 256 * 2**20
MAX_SECONDS = 60

# The server's threads also answer Label Studio, so slow files may hold only a few of them.
_fetching = threading.Semaphore(3)


def media_response(context: Context, row: ProjectRow, task: TaskRow) -> Response:
    """The address comes from the task and never from the request, and passes the guards that features do."""
    shown = inputs_of(row.label_config)[0]
    if shown.kind not in ("audio", "text") or shown.inline:
        raise NotFound("This task has no file.")
    address, client = shown.media(task.data), context.client
    if not _fetching.acquire(blocking=False):
        raise ServiceUnavailable("Other files are being fetched. Try again in a moment.", retry_after=5)
    try:
        hosts = context.config.media_hosts
        fetcher = MediaFetcher(client.url, client.auth, hosts, max_bytes=MAX_BYTES, max_seconds=MAX_SECONDS)
        with closing(fetcher), fetcher.open(address, task.id) as file:
            content = BytesIO(file.read())
    except UnreadableMedia as error:
        raise BadGateway(f"The task's file cannot be shown: {error}.") from None
    finally:
        _fetching.release()
    return send_file(content, mimetype="text/plain" if shown.kind == "text" else _audio_type(address))


def _audio_type(address: str) -> str:
    """Never a type that a browser would run, whatever the file is called. Players go by the content anyway."""
    guessed = mimetypes.guess_type(address)[0] or ""
    return (
        guessed
        if guessed in mimetypes.types_map.values() and guessed.startswith("audio/")
        else "application/octet-stream"
    )
