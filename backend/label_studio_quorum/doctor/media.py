"""Whether a few of the project's files can be fetched and decoded, as the feature job would."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from label_studio_quorum.config import Config
from label_studio_quorum.doctor.findings import Finding
from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.jobs.features import extractor_for
from label_studio_quorum.label_studio.inputs import Input, inputs_of
from label_studio_quorum.label_studio.media import MediaFetcher, MediaTooLarge
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.settings import Settings

TASKS_AT_EACH_END = 4
# A larger file has shown that it can be fetched, and is not waited for.
MAX_BYTES = 8 * 2**20
MAX_SECONDS = 15


def check_media(project: Project, label_config: str, settings: Settings, config: Config) -> Iterator[Finding]:
    shown = inputs_of(label_config)[0]
    if shown.inline or not extractor_for(label_config, settings):
        return
    tasks, client = project.end_tasks(TASKS_AT_EACH_END), project.client
    if not tasks:
        yield Finding("Media", "note", "the project has no tasks yet")
        return
    fetcher = MediaFetcher(client.url, client.auth, config.media_hosts, max_bytes=MAX_BYTES, max_seconds=MAX_SECONDS)
    with closing(fetcher), ThreadPoolExecutor(len(tasks)) as pool:
        reasons = list(pool.map(lambda id: _fault(fetcher, shown, id, tasks[id]), sorted(tasks)))
    failed: dict[str, list[str]] = {}
    for id, reason in zip(sorted(tasks), reasons, strict=True):
        if reason:
            failed.setdefault(reason, []).append(str(id))
    for reason, ids in failed.items():
        yield Finding("Media", "fault", f"task{'s' * (len(ids) > 1)} {', '.join(ids)}: {reason}")
    if not failed:
        yield Finding("Media", "ok", f"{len(tasks)} of {len(tasks)} tried can be read")


def _fault(fetcher: MediaFetcher, shown: Input, id: int, data: dict[str, Any]) -> str | None:
    if not (address := shown.media(data)):
        return f"its data has no text for {shown.template}; import it with one"
    try:
        with fetcher.open(address, id) as file:
            if shown.text:
                shown.text.words(file.read())
            elif shown.kind == "audio":
                # An extractor may first have to download its weights, and its decoder needs none.
                from quorum_plugins.audio.decode import mono_windows

                next(mono_windows(file, rate=16_000, size=16_000))
    except MediaTooLarge:
        return None
    except UnreadableMedia as error:
        return str(error)
    return None
