"""Fetching a task's media without letting the task's data steer the token, or a request, where it should not go."""

import socket
import threading
import urllib.request
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ipaddress import ip_address
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

import httpx

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import MediaUnavailable, UnreadableMedia
from label_studio_quorum.label_studio.media_addresses import (
    STORAGE_SCHEMES,
    AllowedHosts,
    is_media_route,
    is_public,
    locate,
    not_a_link,
    same_origin,
    shown,
)
from label_studio_quorum.label_studio.transport import certificate_advice, http_client

# Six hours of 16-bit stereo WAV at 48 kHz fit, and a WAV file can hold no more.
MAX_BYTES = 4 * 2**30
MAX_SECONDS = 600
MAX_REDIRECTS = 5
IN_MEMORY_BYTES = 16 * 2**20
TIMEOUT = httpx.Timeout(30, connect=10)
# 424 is Label Studio's answer when the cloud storage behind it fails.
PASSING_STATUSES = (401, 408, 424, 429)


class MediaTooLarge(UnreadableMedia):
    """The file can be reached, but it is past the fetcher's limit."""


class MediaFetcher:
    """Safe to share between threads. Only Label Studio and `allowed_hosts` may be on private addresses."""

    def __init__(
        self,
        base_url: str,
        auth: httpx.Auth,
        allowed_hosts: Collection[str],
        *,
        max_bytes: int = MAX_BYTES,
        max_seconds: float = MAX_SECONDS,
    ) -> None:
        self._base = httpx.URL(base_url)
        self._auth = auth
        self._allowed = AllowedHosts(allowed_hosts)
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        # A connection serves one request, so a certificate checked for one name never stands for another on the same
        # address, and the deadline can cut it.
        limits = httpx.Limits(max_keepalive_connections=0)
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        self._trusted = http_client(limits=limits, cookies=no_cookies)
        # This one ignores proxy settings: a proxy would pick the address itself.
        self._direct = http_client(limits=limits, cookies=no_cookies, trust_env=False)

    @contextmanager
    def open(self, value: str, task_id: int) -> Iterator[BinaryIO]:
        """The whole file, seekable. Raises `MediaUnavailable` if a later try may work, or else `UnreadableMedia`."""
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as spool:
            file, value = cast(BinaryIO, spool), value.strip()
            try:
                if value[:5].lower() == "data:":
                    self._save([urllib.request.DataHandler().data_open(urllib.request.Request(value)).read()], file)
                else:
                    with _naming_the_object(value):
                        self._download(locate(value, task_id, self._base), file)
            except (httpx.InvalidURL, ValueError, OverflowError):
                raise not_a_link() from None
            file.seek(0)
            yield file

    def close(self) -> None:
        self._trusted.close()
        self._direct.close()

    def _download(self, url: httpx.URL, file: BinaryIO) -> None:
        with_token = True
        with closing(_Deadline(self._max_seconds)) as deadline:
            for _ in range(MAX_REDIRECTS + 1):
                if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
                    raise not_a_link()
                # Once a hop has left the media routes, the token stays behind even if a later one leads back.
                with_token = with_token and is_media_route(url, self._base)
                with _explained(url, deadline), closing(self._get(url, with_token, deadline)) as response:
                    if not response.has_redirect_location:
                        _check_status(url, response.status_code)
                        return self._save_body(response, file)
                url = url.join(response.headers["Location"])
        raise UnreadableMedia(f"more than {MAX_REDIRECTS} redirects lead to {shown(url)}; link to the file itself")

    def _get(self, url: httpx.URL, with_token: bool, deadline: "_Deadline") -> httpx.Response:
        headers = {"Host": url.netloc.decode(), "Accept": "*/*", "Accept-Encoding": "identity", "User-Agent": "Quorum"}
        extensions = {"timeout": TIMEOUT.as_dict(), "trace": deadline.watch, "sni_hostname": url.raw_host.decode()}

        def send(client: httpx.Client, target: httpx.URL) -> httpx.Response:
            deadline.check()
            request = httpx.Request("GET", target, headers=headers, extensions=extensions)
            try:
                return client.send(request, auth=self._auth if with_token else None, stream=True)
            except QuorumError as error:
                raise MediaUnavailable(str(error)) from None

        if same_origin(url, self._base) or url in self._allowed:
            return send(self._trusted, url)
        # Connecting by number leaves no second look-up, whose answer could differ from the one that was checked.
        *others, last = _public_addresses(url)
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return send(self._direct, url.copy_with(host=address))
        return send(self._direct, url.copy_with(host=last))

    def _save_body(self, response: httpx.Response, file: BinaryIO) -> None:
        # An instruction to nginx, in place of the file.
        if "X-Accel-Redirect" in response.headers:
            raise UnreadableMedia(
                "Label Studio leaves uploads in a bucket for its nginx to serve; "
                "set LABEL_STUDIO_URL to that nginx, or start Label Studio with USE_NGINX_FOR_UPLOADS=false"
            )
        self._check_size(int(response.headers.get("Content-Length", 0)))
        # Buckets send gzip unasked. Stronger or stacked encodings can swell one chunk past all memory.
        gzipped = response.headers.get("Content-Encoding") == "gzip"
        self._save(response.iter_bytes() if gzipped else response.iter_raw(), file)

    def _save(self, chunks: Iterable[bytes], file: BinaryIO) -> None:
        for chunk in chunks:
            self._check_size(file.tell() + len(chunk))
            try:
                file.write(chunk)
            except OSError as error:
                raise MediaUnavailable(f"cannot store the file ({error.strerror}); make room in TMPDIR") from None

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise MediaTooLarge(f"the file is larger than {self._max_bytes:,} bytes; compress or split it")


class _Deadline:
    """Cuts a fetch's connections when its time is up. A server that trickles bytes never trips a read time-out."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._passed = False
        self._sockets: list[socket.socket] = []
        self._timer = threading.Timer(seconds, self._cut)
        self._timer.daemon = True
        self._timer.start()

    def watch(self, event: str, details: dict[str, Any]) -> None:
        """httpcore's `trace` hook."""
        if event.endswith("connect_tcp.complete"):
            # A duplicate, because TLS takes the original over.
            self._sockets.append(details["return_value"].get_extra_info("socket").dup())
            if self._passed:
                self._cut()

    def check(self) -> None:
        if self._passed:
            raise MediaUnavailable(f"the file did not arrive within {self._seconds:g} s; serve it from a faster place")

    def close(self) -> None:
        self._timer.cancel()
        for connection in self._sockets:
            connection.close()

    def _cut(self) -> None:
        self._passed = True
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def _explained(url: httpx.URL, deadline: _Deadline) -> Iterator[None]:
    try:
        yield
    except (httpx.RequestError, OSError) as error:
        deadline.check()
        # Other errors quote what the server sent, which may be a signed link.
        cause = str(error) if isinstance(error, httpx.ConnectError | OSError) else type(error).__name__
        advice = certificate_advice(error) or "check that Quorum can reach it"
        if isinstance(error, httpx.RemoteProtocolError | httpx.ReadTimeout) and _is_storage_link(url):
            advice = "Label Studio passes a file on for 20 s only, so raise its RESOLVER_PROXY_TIMEOUT or presign links"
        raise MediaUnavailable(f"cannot fetch {shown(url)} ({cause}); {advice}") from None
    # A body of no stated length seems complete when it is cut.
    deadline.check()


@contextmanager
def _naming_the_object(value: str) -> Iterator[None]:
    """Label Studio's link to an object in a bucket does not say which one it is."""
    try:
        yield
    except UnreadableMedia as error:
        if not value.startswith(STORAGE_SCHEMES):
            raise
        name, question_mark, _ = value.partition("?")
        flaw = " (Label Studio cuts this name at its question mark, so rename the file)" if question_mark else ""
        raise type(error)(f"{name[:300]}{flaw}: {error}") from None


def _is_storage_link(url: httpx.URL) -> bool:
    return "fileuri" in url.params


def _public_addresses(url: httpx.URL) -> list[str]:
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)]
    if not all(is_public(ip_address(address)) for address in addresses):
        raise UnreadableMedia(
            f"{shown(url)} is on a private address; to fetch media from there, "
            f"add {url.netloc.decode()} to QUORUM_MEDIA_HOSTS or pass it as --media-host"
        )
    return addresses


def _check_status(url: httpx.URL, status: int) -> None:
    if status != 200:
        fault = MediaUnavailable if status in PASSING_STATUSES or status >= 500 else UnreadableMedia
        advice = "check that the task plays in Label Studio"
        if status in (403, 404) and url.path.rstrip("/").endswith("/data/local-files"):
            advice = (
                "start Label Studio with LOCAL_FILES_SERVING_ENABLED=true"
                if status == 403
                else "check that the file exists, and add a Local Files source storage on its folder"
            )
        if status == 404 and _is_storage_link(url):
            advice = "add a source storage on its bucket to the project"
        if status == 424:
            advice = "check that the file exists, and that the source storage's keys can read it"
        if status == 401:
            advice = "the token is sent only for Label Studio's own files at LABEL_STUDIO_URL, so check both"
        raise fault(f"{shown(url)} answered {status} {httpx.codes.get_reason_phrase(status)}; {advice}")
