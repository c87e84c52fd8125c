"""The guards are tested against servers that these tests start on loopback, and the routes against Label Studio."""

import base64
import contextlib
import gzip
import logging
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import quote

import httpx
import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import MediaUnavailable, UnreadableMedia, find_extractor
from label_studio_quorum.label_studio import media
from label_studio_quorum.label_studio.accounts import log_in, sign_up, token_of
from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError, TokenAuth
from label_studio_quorum.label_studio.media import MediaFetcher, MediaTooLarge
from label_studio_quorum.label_studio.media_addresses import AllowedHosts, is_media_route, is_public
from tests.plugins.sounds import encoded, melody

UPLOAD = "/data/upload/1/a.wav"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        reply = self.server.replies.get(self.path.partition("?")[0], (200, {}, b"sound"))
        with contextlib.suppress(ConnectionError):
            if callable(reply):
                return reply(self.wfile)
            self.send_response(reply[0])
            for name, value in reply[1].items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply[2])

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.replies = [], {}
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()

    def redirect(self, path, to, **headers):
        self.replies[path] = (303, {"Location": to, **headers}, b"")

    def sent(self, header="Authorization"):
        return [headers[header] for _, headers in self.seen]


@pytest.fixture
def studio():
    with Server() as server:
        yield server


@pytest.fixture
def other():
    with Server() as server:
        yield server


def fetch(base_url, value, allowed=(), token="secret", **limits):
    fetcher = MediaFetcher(base_url, TokenAuth(base_url, token), allowed, **limits)
    with contextlib.closing(fetcher), fetcher.open(value, 7) as file:
        assert file.seekable()
        return file.read()


def refusal(*args, **kwargs):
    with pytest.raises(UnreadableMedia) as caught:
        fetch(*args, **kwargs)
    return caught


@pytest.mark.parametrize("prefix", ["", "/ls"])
@pytest.mark.parametrize(
    ("value", "path"),
    [
        (UPLOAD, UPLOAD),
        ("{prefix}" + UPLOAD, UPLOAD),
        (" {url}{prefix}" + UPLOAD, UPLOAD),
        ("/its/public/sub-path" + UPLOAD, UPLOAD),
        ("https://studio.test/public/data/local-files/?d=a.wav", "/data/local-files/?d=a.wav"),
        ("/data/upload/1/é a.wav", "/data/upload/1/%C3%A9%20a.wav"),
        ("/data/local-files/?d=clips/a%20b.wav", "/data/local-files/?d=clips/a%20b.wav"),
        ("upload/1/a.wav", "/storage-data/uploaded/?filepath=upload%2F1%2Fa.wav"),
        ("s3://bucket/a.wav", "/tasks/7/presign/?fileuri=" + quote(base64.urlsafe_b64encode(b"s3://bucket/a.wav"))),
    ],
)
def test_label_studios_own_media_is_fetched_with_the_token(studio, prefix, value, path):
    assert fetch(studio.url + prefix, value.format(url=studio.url, prefix=prefix)) == b"sound"
    assert [seen for seen, _ in studio.seen] == [prefix + path]
    assert studio.sent() == ["Token secret"]


@pytest.mark.parametrize(
    "path",
    [
        "/api/projects/",
        "/static/samples/game.wav",
        "/api/projects/?next=/data/upload/1/a.wav",
        "/data/upload/../../api/projects/",
        "/data/upload/%2e%2e/%2e%2e/api/projects",
        "/data/upload/1%2f..%2f..%2f..%2fapi/projects",
        "/data/upload/1%252f..%252f..%252f..%252fapi/projects",
        "/data/upload/1\\..\\..\\..\\api/projects",
        "/data/upload/..;/..;/api/projects",
        "/data/local-files/../../api/projects/",
    ],
)
def test_no_other_route_gets_the_token(studio, path):
    fetch(studio.url, studio.url + path)
    with contextlib.suppress(UnreadableMedia):
        fetch(studio.url, path)
    assert set(studio.sent()) == {None}


@pytest.mark.parametrize(
    "url",
    [
        "http://studio.test/ls" + UPLOAD,
        "https://studio.test:8443/ls" + UPLOAD,
        "https://studio.test.other.test/ls" + UPLOAD,
        "https://studio.test@other.test/ls" + UPLOAD,
        "https://studio.test" + UPLOAD,
        "https://studio.test/ls2" + UPLOAD,
    ],
)
def test_a_media_route_has_label_studios_scheme_host_port_and_sub_path(url):
    base = httpx.URL("https://studio.test/ls/")
    assert is_media_route(httpx.URL("https://STUDIO.test:443/ls" + UPLOAD), base)
    assert not is_media_route(httpx.URL(url), base)


def test_neither_token_nor_cookie_follows_a_redirect_even_back_to_label_studio(studio, other):
    studio.redirect("/tasks/7/presign/", f"{other.url}/a.wav", **{"Set-Cookie": "sessionid=1; Path=/"})
    other.redirect("/a.wav", studio.url + UPLOAD)
    assert fetch(studio.url, "gs://bucket/a.wav", [other.host]) == b"sound"
    assert studio.sent() == ["Token secret", None]
    assert other.sent() == [None]
    assert {*studio.sent("Cookie"), *other.sent("Cookie")} == {None}


def test_within_label_studio_the_token_follows_a_redirect_only_to_media(studio):
    studio.redirect("/data/local-files", UPLOAD)
    studio.redirect(UPLOAD, "/api/projects/")
    fetch(studio.url, "/data/local-files?d=a.wav")
    assert studio.sent() == ["Token secret", "Token secret", None]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_with_the_fix_and_never_contacted(studio, other, host):
    url = f"http://{host}:{other.server_port}/a.wav"
    studio.redirect(UPLOAD, url)
    for value in (url, url.removeprefix("http:"), UPLOAD):
        caught = refusal(studio.url, value, [studio.host])
        assert caught.type is UnreadableMedia
        assert f":{other.server_port} to QUORUM_MEDIA_HOSTS" in str(caught.value)
    assert other.seen == []


def test_an_allowed_host_gets_the_links_own_password_and_not_the_token(studio, other):
    assert fetch(studio.url, f"http://me:pw@{other.host}{UPLOAD}", ["127.0.0.1"]) == b"sound"
    assert other.sent() == ["Basic " + base64.b64encode(b"me:pw").decode()]


def test_a_name_is_looked_up_once_and_the_checked_address_is_the_one_used(studio, other, monkeypatch):
    real, asked = socket.getaddrinfo, []

    def look_up(host, *args, **kwargs):
        asked.append(host)
        return real("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(media, "is_public", lambda address: True)
    monkeypatch.setenv("HTTP_PROXY", studio.url)
    assert fetch(studio.url, f"http://clips.test:{other.server_port}/a.wav") == b"sound"
    assert asked == [b"clips.test", "127.0.0.1"]
    assert other.sent("Host") == [f"clips.test:{other.server_port}"]


def test_addresses_are_classified_without_contacting_them():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
        168.63.129.16 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1
        64:ff9b::10.0.0.1 2002:a00:1::"""
    public = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34"
    assert [text for text in (private + " " + public).split() if is_public(ip_address(text))] == public.split()


def test_allowed_hosts_match_by_name_and_by_port_if_one_is_given():
    allowed = AllowedHosts([" Files.test", "minio.test:443", "http://[fd00::5]:9000/", ""])
    for url in ("http://files.test:81/a", "https://minio.test/a", "http://[fd00::5]:9000/a"):
        assert httpx.URL(url) in allowed
    for url in ("http://a.files.test/a", "http://minio.test/a", "http://[fd00::5]/a"):
        assert httpx.URL(url) not in allowed
    for entry in ("*.test", "10.0.0.0/8", "files.test:port"):
        with pytest.raises(QuorumError, match="not a media host"):
            AllowedHosts([entry])


def test_a_local_file_is_never_opened(studio, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"private")
    studio.redirect(UPLOAD, path.as_uri())
    for value in (str(path), path.as_uri(), "a.wav", "C:\\a.wav", UPLOAD):
        assert refusal(studio.url, value).match("not a link to media")


@pytest.mark.parametrize(
    "value",
    [
        "",
        "http://",
        "http://[::x]",
        "http://127.0.0.1:99999/",
        "/data/upload/\ud800",
        "data:x",
        "data:;base64,a",
        "/\0",
    ],
)
def test_a_malformed_value_is_a_lasting_fault(studio, value):
    assert refusal(studio.url, value).type is UnreadableMedia


def test_data_uris(studio):
    assert fetch(studio.url, "data:audio/wav;base64," + base64.b64encode(b"\xff\xfe").decode()) == b"\xff\xfe"
    assert refusal(studio.url, "data:,abc", max_bytes=2).match("larger than 2 bytes")


@pytest.mark.parametrize("status", [204, 400, 401, 403, 404, 429, 500, 503])
def test_a_status_tells_whether_to_retry_and_no_secret_is_shown(studio, other, status, caplog):
    caplog.set_level(logging.INFO)
    other.replies["/a.wav"] = (status, {}, b"")
    caught = refusal(studio.url, f"http://me:hidden@{other.host}/a.wav?signature=hidden", [other.host])
    assert (caught.type is MediaUnavailable) == (status in (401, 429, 500, 503))
    assert f"{other.url}/a.wav answered {status}" in str(caught.value)
    assert "hidden" not in str(caught.value) + caplog.text


def test_a_server_that_is_down_or_stops_early_is_worth_a_retry(studio):
    studio.replies[UPLOAD] = (200, {"Content-Length": "100"}, b"short")
    assert refusal(studio.url, UPLOAD).type is MediaUnavailable
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert refusal(f"http://127.0.0.1:{deaf.getsockname()[1]}", UPLOAD).type is MediaUnavailable


def test_a_file_that_label_studio_stops_passing_on_names_its_time_limit(studio):
    studio.replies["/tasks/7/presign/"] = (200, {"Content-Length": "100"}, b"short")
    assert refusal(studio.url, "s3://bucket/a.wav").match("^s3://bucket/a.wav: .*RESOLVER_PROXY_TIMEOUT")


def test_an_upload_that_is_left_to_nginx_is_not_taken_for_an_empty_file(studio):
    studio.replies["/storage-data/uploaded/"] = (200, {"X-Accel-Redirect": "/file_download/a.wav"}, b"")
    assert refusal(studio.url, "upload/1/a.wav").match("USE_NGINX_FOR_UPLOADS")


def test_a_signed_link_is_followed_to_the_letter(studio, other):
    signed = "/bucket/a%2Bb%20%23%C3%A9//100%25~(1).wav?X-Amz-Credential=a%2Fb&X-Amz-Signature=c%3D+d"
    studio.redirect("/tasks/7/presign/", other.url + signed)
    fetch(studio.url, "s3://bucket/a.wav", [other.host])
    assert [path for path, _ in other.seen] == [signed]


def test_the_api_follows_no_redirect(studio, other):
    for path, token in (("/api/projects/", "secret"), ("/api/token/refresh/", "a.b.c")):
        studio.replies[path] = (307, {"Location": other.url + path}, b"")
        with pytest.raises(LabelStudioError, match="is redirected"):
            LabelStudio(studio.url, token).get("/api/projects/")
    assert other.seen == []


@pytest.mark.parametrize(("status", "advice"), [(401, "behind the proxy"), (413, "client_max_body_size")])
def test_a_proxys_refusal_is_told_from_label_studios(studio, status, advice):
    studio.replies["/api/projects/"] = (status, {}, b"<html>nginx</html>")
    with pytest.raises(LabelStudioError, match=f"a proxy answered .*{advice}"):
        LabelStudio(studio.url, "secret").get("/api/projects/")


def test_a_token_that_cannot_be_refreshed_is_worth_a_retry(studio):
    studio.replies["/api/token/refresh/"] = (503, {}, b"")
    assert refusal(studio.url, UPLOAD, token="a.b.c").type is MediaUnavailable


@pytest.mark.parametrize(
    ("headers", "body"),
    [({"Content-Length": "1001"}, b""), ({}, bytes(1001)), ({"Content-Encoding": "gzip"}, gzip.compress(bytes(1001)))],
    ids=["declared", "undeclared", "compressed"],
)
def test_a_file_past_the_size_limit_is_refused(studio, headers, body):
    studio.replies[UPLOAD] = (200, headers, body)
    caught = refusal(studio.url, UPLOAD, max_bytes=1000)
    assert caught.type is MediaTooLarge
    assert caught.match("larger than 1,000 bytes")


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_a_server_that_trickles_is_cut_off(studio, start):
    finished = []

    def trickle(stream):
        stream.write(start)
        for _ in range(1000):
            stream.write(b"a")
            time.sleep(0.02)
        finished.append(True)

    studio.replies[UPLOAD] = trickle
    caught = refusal(studio.url, UPLOAD, max_seconds=0.2)
    assert caught.type is MediaUnavailable
    assert caught.match("did not arrive within 0.2 s")
    assert not finished


def test_a_redirect_loop_ends(studio):
    studio.redirect(UPLOAD, UPLOAD)
    assert refusal(studio.url, UPLOAD).match("more than 5 redirects")


@pytest.fixture(scope="module", params=["legacy", "personal"])
def token(request, label_studio):
    sign_up(label_studio.admin, email := f"media-{time.time_ns()}@example.com", "a-long-test-password")
    with contextlib.closing(log_in(label_studio.url, email, "a-long-test-password")) as session:
        token = (
            token_of(session) if request.param == "personal" else session.get("/api/current-user/token").json()["token"]
        )
    assert token.count(".") == (2 if request.param == "personal" else 0)
    return token


def test_real_uploads(label_studio, audio_project, token):
    project = audio_project(4)
    task = project.tasks()[0]
    clip = project.clips.files[project.clip_of(task)].read_bytes()
    for value in (task["data"]["audio"], label_studio.url + task["data"]["audio"]):
        assert fetch(label_studio.url, value, token=token) == clip
    assert refusal(label_studio.url, task["data"]["audio"], token="wrong").type is MediaUnavailable


@pytest.mark.parametrize("in_memory_bytes", [10, 10**9])
def test_the_extractor_reads_what_is_fetched(studio, monkeypatch, in_memory_bytes):
    monkeypatch.setattr(media, "IN_MEMORY_BYTES", in_memory_bytes)
    studio.replies[UPLOAD] = (200, {}, encoded(melody(), "m4a").getvalue())
    fetcher = MediaFetcher(studio.url, httpx.Auth(), ())
    with contextlib.closing(fetcher), fetcher.open(UPLOAD, 1) as file:
        assert find_extractor("whisper-tiny").extract(file).shape == (1536,)
