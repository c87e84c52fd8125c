"""A real Redis and a real PostgreSQL on loopback, which can be killed and started again on the same port and data."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import redis

from label_studio_quorum.demo.processes import LOOPBACK, START_SECONDS, free_port

# The shell becomes the server, after leaving a watcher that stops it when the tests end, even by SIGKILL.
TETHER = 'exec 3<&0; (read _ <&3; kill -{signal} 0) & exec "$@" </dev/null 3<&-'


def program(name):
    """Debian keeps PostgreSQL's server programs off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and debian[-1])
    assert found, f"{name} is not installed; `make servers` installs it"
    return str(found)


class Server:
    stop_signal = signal.SIGTERM

    def __init__(self):
        # Not under pytest's folder, which only its owner can enter.
        self.folder = Path(tempfile.mkdtemp(prefix="quorum-test-"))
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.log = self.folder / "log"
        self.as_user = {}
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Does nothing if it is running."""
        deadline = time.monotonic() + START_SECONDS
        while not (self._process and self.answers()):
            assert time.monotonic() < deadline, self.log.read_text()
            # PostgreSQL refuses to start until the last process of a killed one has gone.
            if self._process is None or self._process.poll() is not None:
                self.kill()
                self._spawn()
            time.sleep(0.05)

    def stop(self):
        self._end(self.stop_signal)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.kill()
        self.start()

    def _spawn(self):
        tether = TETHER.format(signal=self.stop_signal.name.removeprefix("SIG"))
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", tether, "sh", *self.command()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                start_new_session=True,
                **self.as_user,
            )

    def _end(self, how):
        if process := self._process:
            self._process = None
            process.send_signal(how)
            process.wait()
            process.stdin.close()


class Redis(Server):
    """It saves nothing, so a restart is also a flush."""

    @property
    def url(self):
        return f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"

    def command(self):
        options = {"bind": LOOPBACK, "port": self.port, "requirepass": self.password, "save": ""}
        return [program("redis-server"), *(word for key, value in options.items() for word in (f"--{key}", str(value)))]

    def client(self):
        return redis.Redis.from_url(self.url, retry=None)

    def answers(self):
        with suppress(redis.RedisError), self.client() as client:
            return client.ping()

    def flush(self):
        with self.client() as client:
            client.flushall()


class Postgres(Server):
    # Its "immediate shutdown". After SIGKILL its other processes end by themselves, and the next start recovers.
    stop_signal = signal.SIGQUIT

    def __init__(self):
        super().__init__()
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL will not run as root.
            nobody = pwd.getpwnam("nobody")
            self.as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=quorum", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        command = [program("initdb"), *options, "--no-sync", "data"]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.as_user)

    def url(self, database="postgres"):
        return f"postgresql://quorum:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def command(self):
        # Killing a process loses nothing that it has written, even without fsync.
        options = [f"--listen_addresses={LOOPBACK}", f"--port={self.port}", "--unix_socket_directories=", "--fsync=off"]
        return [program("postgres"), "-D", "data", *options]

    def answers(self):
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement).statusmessage

    def new_database(self):
        """Returns its URL."""
        name = f"quorum_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)
