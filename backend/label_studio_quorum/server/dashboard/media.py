"""Handing a task's file to the browser, which cannot fetch it from Label Studio without a login there."""

import mimetypes
import threading
from contextlib import closing
from io import BytesIO
from typing import BinaryIO

from flask import Response, request, send_file
from werkzeug.exceptions import BadGateway, NotFound, ServiceUnavailable

from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.media import MediaFetcher
from label_studio_quorum.store.tables import ProjectRow, TaskRow

MAX_BYTES = 256 * 2**20
MAX_SECONDS = 60
IMAGE_WAIT_SECONDS = 5
PREVIEW_SIDE = 1280

_TYPES = {"text": "text/plain", "image": "image/jpeg"}

# The server's threads also answer Label Studio, so slow files may hold only a few of them.
_fetching = threading.Semaphore(3)


def media_response(context: Context, row: ProjectRow, task: TaskRow) -> Response:
    """The address comes from the task and never from the request, and passes the guards that features do."""
    number, item = (request.args.get(key, 0, type=int) for key in ("input", "item"))
    shown = dict(enumerate(inputs_of(row.label_config))).get(number)
    if shown is None or shown.kind is None or shown.inline:
        raise NotFound("This task has no file.")
    address, client = dict(enumerate(shown.pieces(task.data))).get(item, ""), context.client
    # A page asks for all its images at once, and a browser does not ask again.
    if not _fetching.acquire(timeout=IMAGE_WAIT_SECONDS if shown.kind == "image" else 0):
        raise ServiceUnavailable("Other files are being fetched. Try again in a moment.", retry_after=5)
    try:
        hosts = context.config.media_hosts
        fetcher = MediaFetcher(client.url, client.auth, hosts, max_bytes=MAX_BYTES, max_seconds=MAX_SECONDS)
        with closing(fetcher), fetcher.open(address, task.id) as file:
            content = _preview(file) if shown.kind == "image" else BytesIO(file.read())
    except UnreadableMedia as error:
        raise BadGateway(f"The task's file cannot be shown: {error}.") from None
    finally:
        _fetching.release()
    return send_file(content, mimetype=_TYPES.get(shown.kind) or _audio_type(address))


def _preview(file: BinaryIO) -> BytesIO:
    """Browsers show no TIFF, and would run the scripts of some other files."""
    from quorum_plugins.image.decode import read_image

    read_image(file, PREVIEW_SIDE, square=False).save(preview := BytesIO(), "JPEG", quality=90)
    preview.seek(0)
    return preview


def _audio_type(address: str) -> str:
    """Never a type that a browser would run, whatever the file is called. Players go by the content anyway."""
    guessed = mimetypes.guess_type(address)[0] or ""
    return (
        guessed
        if guessed in mimetypes.types_map.values() and guessed.startswith("audio/")
        else "application/octet-stream"
    )
