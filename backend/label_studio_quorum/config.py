"""What the operator sets for the whole process. A project's own settings are in settings.py."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, urlsplit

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
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    """The user and password that Label Studio must send to be heard."""
    dashboard_password: str | None = field(default=None, repr=False)
    """Without one, Quorum makes one and keeps it with its state."""
    public_url: str | None = None
    """Label Studio's address in an admin's browser, if that is another. It is only ever linked to."""
    media_hosts: tuple[str, ...] = ()
    poll_seconds: float = POLL_SECONDS
    idle_seconds: float = IDLE_SECONDS
    """After this long without an answer, an annotator is taken to have left the label stream."""
    database_url: str | None = field(default=None, repr=False)
    """PostgreSQL's. Without it, the store is a SQLite file in `data_dir`."""
    redis_url: str | None = field(default=None, repr=False)
    """With it, the jobs run in `quorum worker` and not in the server."""

    def __post_init__(self) -> None:
        if self.redis_url and not self.database_url:
            raise QuorumError("QUORUM_REDIS_URL needs a database that all machines share; set QUORUM_DATABASE_URL too")

    @property
    def place(self) -> str:
        """Where the store is, fit to be shown."""
        return without_login(self.database_url) if self.database_url else str(self.data_dir)


def http_url(typed: str, name: str, example: str) -> str:
    """`typed` without its trailing slash, if it is a plain http(s) address."""
    url = typed.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and _can_be_called(parts)
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment or "@" in parts.netloc:
        raise QuorumError(f"{name} must be a plain http(s) address with no password or query, such as {example}")
    return url


def server_url(typed: str | None, schemes: tuple[str, ...], name: str, example: str) -> str | None:
    """The address of PostgreSQL or Redis. One whose password would be read as a host, and so be shown, is refused."""
    if not (url := (typed or "").strip()):
        return None
    try:
        parts = urlsplit(url)
        valid = url.startswith(tuple(f"{scheme}://" for scheme in schemes)) and _can_be_called(parts)
    except ValueError:
        valid = False
    if not valid or url.count("@") != ("@" in parts.netloc):
        raise QuorumError(f"write {name} as {example}, with any @ / ? # or % in the password percent-encoded")
    # Errors quote the host, the database and an option's value.
    shown = [parts.netloc.rpartition("@")[2], parts.path, *(value for _, value in parse_qsl(parts.query))]
    if any("password=" in part.lower() for part in shown):
        raise QuorumError(f"{name} has a misplaced password; put ? before its first option, and & before each other")
    return url


def _can_be_called(parts: SplitResult) -> bool:
    """Raises `ValueError` for a port that is no number, and for a host name that sockets refuse, such as `a..b`."""
    for hosts in (parts.hostname or "", *(value for key, value in parse_qsl(parts.query) if key == "host")):
        # PostgreSQL takes several, and a socket's folder.
        for host in hosts.split(","):
            if not host.startswith("/"):
                host.encode("idna")
    return parts.port != 0


def without_login(url: str) -> str:
    """Fit to be shown. The query goes too, since it may hold a password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
