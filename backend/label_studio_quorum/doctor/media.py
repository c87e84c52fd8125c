"""Whether a few of the project's files can be fetched and decoded, as the feature job would."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from label_studio_quorum.config import Config
from label_studio_quorum.doctor.findings import Finding
from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.features.readers import Reader, Readers, read_in_place
from label_studio_quorum.features.table import cells_of
from label_studio_quorum.jobs.extracting.features import readers_of
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.label_studio.media import MediaFetcher, MediaTooLarge
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.settings import Settings

TASKS_AT_EACH_END = 4
# A larger file has shown that it can be fetched, and is not waited for.
MAX_BYTES = 8 * 2**20
MAX_SECONDS = 15


def check_media(project: Project, label_config: str, settings: Settings, config: Config) -> Iterator[Finding]:
    if (readers := readers_of(label_config, settings)) is None:
        return
    # An extractor is not asked, as it may first have to download its weights.
    linked = [reader.input for reader in readers.chosen if not reader.input.inline]
    tasks, client = project.end_tasks(TASKS_AT_EACH_END), project.client
    yield from _check_in_place(readers, list(tasks.values()))
    if not linked:
        return
    if not tasks:
        yield Finding("Media", "note", "the project has no tasks yet")
        return
    fetcher = MediaFetcher(client.url, client.auth, config.media_hosts, max_bytes=MAX_BYTES, max_seconds=MAX_SECONDS)
    with closing(fetcher), ThreadPoolExecutor(len(tasks)) as pool:
        reasons = list(pool.map(lambda id: _task_fault(fetcher, readers, linked, id, tasks[id]), sorted(tasks)))
    failed: dict[str, list[str]] = {}
    for id, reason in zip(sorted(tasks), reasons, strict=True):
        if reason:
            failed.setdefault(reason, []).append(str(id))
    for reason, ids in failed.items():
        yield Finding("Media", "fault", f"task{'s' * (len(ids) > 1)} {', '.join(ids)}: {reason}")
    if not failed:
        yield Finding("Media", "ok", f"{len(tasks)} of {len(tasks)} tried can be read")


def _check_in_place(readers: Readers, data: list[dict[str, Any]]) -> Iterator[Finding]:
    for reader in readers.for_tasks(data) if data else ():
        shown = reader.input
        if reader.extractor is None:
            table = shown.kind == "table"
            found = sum(bool(cells_of(shown.value(one))) for one in data) if table else _vectors(reader, data)
            said = f"{found} of {len(data)} tried have a {shown.kind} for {shown.template}"
            advice = "" if found else "; import tasks with one, or change the features setting"
            yield Finding("Data", "ok" if found else "fault", said + advice)


def _vectors(reader: Reader, data: list[dict[str, Any]]) -> int:
    return int(read_in_place(reader, data).features.known.sum())


def _task_fault(
    fetcher: MediaFetcher, readers: Readers, linked: list[Input], id: int, data: dict[str, Any]
) -> str | None:
    """A task may lack some of its inputs, but not all."""
    if not any(reader.input.pieces(data) for reader in readers.chosen):
        return f"its data has no text for {linked[0].template}; import it with one"
    faults = (_fault(fetcher, shown, id, address) for shown in linked for address in shown.pieces(data)[:1])
    return next(filter(None, faults), None)


def _fault(fetcher: MediaFetcher, shown: Input, id: int, address: str) -> str | None:
    try:
        with fetcher.open(address, id) as file:
            if shown.text:
                shown.text.words(file.read())
            elif shown.kind == "audio":
                from quorum_plugins.audio.decode import mono_windows

                next(mono_windows(file, rate=16_000, size=16_000))
            elif shown.kind == "image":
                from quorum_plugins.image.decode import read_image

                read_image(file, side=1)
    except MediaTooLarge:
        return None
    except UnreadableMedia as error:
        return str(error)
    return None
