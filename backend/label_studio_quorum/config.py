"""What the operator sets for the whole process. A project's own settings are in settings.py."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from label_studio_quorum.errors import QuorumError

POLL_SECONDS = 5.0
IDLE_SECONDS = 300.0


@dataclass(frozen=True)
class Config:
    label_studio_url: str
    api_key: str = field(repr=False)
    data_dir: Path
    account_api_key: str | None = field(default=None, repr=False)
    """The token of the account that writes final labels. Without one, Quorum signs up for its own."""
    dashboard_password: str | None = field(default=None, repr=False)
    """Without one, Quorum makes one and keeps it in `data_dir`."""
    public_url: str | None = None
    """Label Studio's address in an admin's browser, if that is another. It is only ever linked to."""
    media_hosts: tuple[str, ...] = ()
    poll_seconds: float = POLL_SECONDS
    idle_seconds: float = IDLE_SECONDS
    """After this long without an answer, an annotator is taken to have left the label stream."""


def http_url(typed: str, name: str, example: str) -> str:
    """`typed` without its trailing slash, if it is a plain http(s) address."""
    url = typed.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment or "@" in parts.netloc:
        raise QuorumError(f"{name} must be a plain http(s) address with no password or query, such as {example}")
    return url
