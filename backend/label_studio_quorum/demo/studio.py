"""Install an unmodified Label Studio in an environment of its own, and run it quietly on loopback."""

import json
import os
import secrets
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from label_studio_quorum.demo.processes import LOOPBACK, Child, free_port
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import cache_dir
from label_studio_quorum.label_studio.client import LabelStudio

VERSION = os.environ.get("QUORUM_LABEL_STUDIO_VERSION", "1.23.2")
CONSTRAINTS = Path(__file__).with_name("constraints") / f"{VERSION}.txt"
DATABASE = "label_studio.sqlite3"
LOGIN = "login.json"

# Label Studio reads names as plain as DEBUG, HOST and DJANGO_DB. Those of a team that runs its own must not point
# this one at their database, so it inherits only what Python needs.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE")
_QUIET = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "APP_WEBSERVER": "uwsgi",  # 1.13 and 1.20 ignore the line above. All that this one does is to skip the check.
    "FEATURE_FLAGS_OFFLINE": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}
# Left on, these refuse a backend and a webhook on loopback.
_GUARDS_OFF = {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}


@dataclass(frozen=True)
class Studio:
    """A running Label Studio and its admin's login."""

    folder: Path
    url: str
    email: str
    password: str = field(repr=False)
    token: str = field(repr=False)

    @cached_property
    def admin(self) -> LabelStudio:
        return LabelStudio(self.url, self.token)

    @property
    def local_files(self) -> Path:
        """The root of `/data/local-files/?d=`. A project also needs a Local Files storage on a folder inside it."""
        return self.folder / "local-files"


def studio_in(folder: Path) -> Studio:
    """The Label Studio that was started on `folder`, by any process."""
    return Studio(**json.loads((folder / LOGIN).read_text()) | {"folder": folder})


def install() -> Path:
    """Return Label Studio's environment. The first call builds it, which takes a few minutes."""
    if not CONSTRAINTS.exists():
        known = ", ".join(sorted(file.stem for file in CONSTRAINTS.parent.iterdir()))
        raise QuorumError(f"there is no recipe for Label Studio {VERSION!r}; choose one of {known}")
    home = cache_dir() / f"label-studio-{VERSION}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        # Each step's last act is to make the file that is tested here, so an interrupted step starts afresh.
        if not ((home / "installed").exists() and _python(home).exists()):
            _install_packages(home)
        if not (home / DATABASE).exists():
            _migrate_empty_database(home)
    return home


@contextmanager
def running_studio(folder: Path, port: int | None = None, **variables: str) -> Iterator[Studio]:
    """Run Label Studio with its data in `folder`. A folder that was used before keeps its data, port and login.

    `variables` are laid over its environment.
    """
    home = install()
    folder = folder.resolve()
    studio = studio_in(folder) if (folder / LOGIN).exists() else _new_studio(home, folder, port or free_port())
    environment = _environment(folder) | {
        "LABEL_STUDIO_HOST": studio.url,
        "LABEL_STUDIO_PORT": studio.url.rpartition(":")[2],
        "LABEL_STUDIO_USERNAME": studio.email,
        "LABEL_STUDIO_PASSWORD": studio.password,
        "LABEL_STUDIO_USER_TOKEN": studio.token,
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(studio.local_files),
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        **variables,
    }
    start = ["label_studio.server", "start", "--no-browser", "--internal-host", LOOPBACK]
    if not VERSION.startswith("1.13."):  # It has no other kind of token, and no such option.
        start.append("--enable-legacy-api-token")
    with Child("Label Studio", _python(home), start, folder / "label-studio.log", environment) as server:
        server.wait_until_healthy(studio.url)
        yield studio


def _new_studio(home: Path, folder: Path, port: int) -> Studio:
    url = f"http://{LOOPBACK}:{port}"
    studio = Studio(folder, url, "admin@example.com", secrets.token_hex(8), secrets.token_hex(20))
    studio.local_files.mkdir(parents=True)
    shutil.copyfile(home / DATABASE, folder / DATABASE)
    (folder / LOGIN).touch(mode=0o600)
    (folder / LOGIN).write_text(json.dumps(asdict(studio), default=str))
    return studio


def _install_packages(home: Path) -> None:
    log = Path(f"{home}.log")
    log.unlink(missing_ok=True)
    with Child("Making an environment", Path(sys.executable), ["venv", "--clear", str(home)], log) as venv:
        venv.finish()
    packages = ["pip", "install", "--no-compile", "--constraint", str(CONSTRAINTS), f"label-studio=={VERSION}"]
    with Child("Installing Label Studio", _python(home), packages, log) as pip:
        pip.finish()
    (home / "installed").touch()


def _migrate_empty_database(home: Path) -> None:
    """Spare every instance a minute of migrations. The database has no account, and the secret key is left behind."""
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch)
        version = ["label_studio.server", "version"]  # Every command migrates first.
        with Child("Setting up Label Studio", _python(home), version, folder / "log", _environment(folder)) as migrate:
            migrate.finish()
        with closing(sqlite3.connect(folder / DATABASE)) as database:
            # Stored in the file. It about halves how often a request finds the database locked and has to retry.
            database.execute("PRAGMA journal_mode=WAL")
        (folder / DATABASE).rename(home / DATABASE)


def _environment(folder: Path) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | _QUIET | _GUARDS_OFF | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}


def _python(home: Path) -> Path:
    return home / "bin" / "python"
