"""Where a task's value leads, and what may be sent there. Task data is untrusted. Nothing here opens a connection."""

import base64
import re
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

import httpx

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import UnreadableMedia

STORAGE_SCHEMES = ("s3://", "gs://", "azure-blob://")

# Matched against the decoded path. A segment starts with a letter or digit and holds nothing that a proxy might decode
# or split again, so no spelling of `..` gets through.
_MEDIA_ROUTE = re.compile(
    r"/data/upload(/\w[^/\\%;\x00-\x1f]*)+|/data/local-files/?|/storage-data/uploaded/?"
    r"|/(tasks|projects)/[0-9]+/(presign|resolve)/?"
)
# What Label Studio puts before these is its LABEL_STUDIO_HOST at the time of the import: the sub-path for an upload,
# and the whole address for a local file. Quorum may know it by another, as inside a container network.
_OWN_FILE = re.compile(r"(?:/[^/?#]+){0,8}?(/data/upload/.*)|(?:https?:/)?(?:/[^/?#]+){0,9}?(/data/local-files/?\?.*)")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Azure serves its virtual machines' configuration from this address, which looks public.
_AZURE_PLATFORM = ip_address("168.63.129.16")


def locate(value: str, task_id: int, base: httpx.URL) -> httpx.URL:
    """Where Quorum finds the file that Label Studio's own page would load for this value."""
    root = str(base).rstrip("/")
    if value.startswith(STORAGE_SCHEMES):
        fileuri = base64.urlsafe_b64encode(value.encode()).decode()
        return httpx.URL(f"{root}/tasks/{task_id}/presign/", params={"fileuri": fileuri})
    if value.startswith("upload/"):
        # The form that uploads take when Label Studio keeps them in a bucket.
        return httpx.URL(f"{root}/storage-data/uploaded/", params={"filepath": value})
    if (own := _OWN_FILE.fullmatch(value)) and is_media_route(url := httpx.URL(root + (own[1] or own[2])), base):
        return url
    if not value.startswith("/"):
        return httpx.URL(value)
    if value.startswith("//"):
        return base.join(value)
    # Under a sub-path, a value holds that path or not, depending on when and how it was imported.
    for url in (base.join(value), httpx.URL(root + value)):
        if is_media_route(url, base) or url.path.startswith(f"{base.path.rstrip('/')}/static/"):
            return url
    raise not_a_link()


def not_a_link() -> UnreadableMedia:
    return UnreadableMedia(
        "the task's value is not a link to media; use an upload, /data/local-files/?d=..., a cloud storage URI, "
        "a data URI or an http(s) URL"
    )


def same_origin(url: httpx.URL, other: httpx.URL) -> bool:
    return (url.scheme, url.host, _port(url)) == (other.scheme, other.host, _port(other))


def is_media_route(url: httpx.URL, base: httpx.URL) -> bool:
    """Whether the Label Studio at `base` serves a file at `url`. The token goes nowhere else."""
    prefix = base.path.rstrip("/")
    return (
        same_origin(url, base) and url.path.startswith(prefix) and bool(_MEDIA_ROUTE.fullmatch(url.path, len(prefix)))
    )


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        return is_public(inner) if inner else address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and address != _AZURE_PLATFORM


class AllowedHosts:
    """The operator's list. An entry is a host name or address, with or without a port."""

    def __init__(self, entries: Collection[str]) -> None:
        self._hosts = {_host_and_port(entry.strip()) for entry in entries if entry.strip()}

    def __contains__(self, url: httpx.URL) -> bool:
        return not self._hosts.isdisjoint({(url.host, None), (url.host, _port(url))})


def shown(url: httpx.URL) -> str:
    """For messages: without the password and the query, which may be a signature."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))[:300]


def _port(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _host_and_port(entry: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(entry if "://" in entry else f"//{entry}")
        if parts.hostname and "*" not in entry and parts.path in ("", "/"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise QuorumError(
        f"{entry.rpartition('@')[2][:100]!r} is not a media host; "
        "write each like files.internal, 10.0.0.5:9000 or [fd00::5]"
    )
