"""Requests to the one configured Label Studio, with either kind of token."""

import hmac
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.transport import certificate_advice, http_client

# Bulk routes work inside the request, and take a minute on a large project.
TIMEOUT = httpx.Timeout(180, connect=5)
# An access token lasts 300 s.
REFRESH_AFTER_SECONDS = 240
# Only reads are retried here. A write that failed may have landed, so the next sync reads before it tries again.
READ_RETRY_SECONDS = (0.3, 1.5)
LONGEST_QUIET_SECONDS = 600
_PROXY_ADVICE = {
    401: "Quorum sends only its token, so let it through, or set LABEL_STUDIO_URL to an address behind the proxy",
    413: "raise its limit on a request's size, which in nginx is client_max_body_size",
    **dict.fromkeys((502, 503, 504), "check that Label Studio is running behind it"),
}
_WHOAMI = "/api/current-user/whoami"

_quiet_until: dict[str, float] = {}
"""By address: when a Retry-After runs out. It holds for all of this process's clients, since they count as one."""


class LabelStudioError(QuorumError):
    """Label Studio refused a request. `status` is None if it could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


class TokenAuth(httpx.Auth):
    """Sends a legacy token as it is, and trades a personal access token for short-lived access tokens."""

    def __init__(self, base_url: str, token: str, timeout: httpx.Timeout = TIMEOUT) -> None:
        self._timeout = timeout
        self._refresh_url = f"{base_url.rstrip('/')}/api/token/refresh/"
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise QuorumError("the Label Studio token holds stray characters; copy it again from Account & Settings")
        self._personal = self._token.count(".") == 2
        self._lock = threading.Lock()
        self._access = ""
        self._stale_at = 0.0

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = self._header()
        response = yield request
        if response.status_code == 401 and self._personal:
            self._stale_at = 0.0
            request.headers["Authorization"] = self._header()
            yield request

    def password_for(self, email: str) -> str:
        """One that can be worked out again, but only from the token."""
        return hmac.new(self._token.encode(), f"quorum account {email}".encode(), "sha256").hexdigest()[:32]

    def _header(self) -> str:
        if not self._personal:
            return f"Token {self._token}"
        with self._lock:
            if time.monotonic() >= self._stale_at:
                with http_client(timeout=self._timeout) as http:
                    response = http.post(self._refresh_url, json={"refresh": self._token})
                self._access = parsed(response)["access"]
                self._stale_at = time.monotonic() + REFRESH_AFTER_SECONDS
            return f"Bearer {self._access}"


class LabelStudio:
    """Each method takes a path such as `/api/projects/1/` and returns the parsed reply. Redirects are not followed."""

    def __init__(
        self, url: str, token: str, timeout: httpx.Timeout = TIMEOUT, retry_after: Sequence[float] = READ_RETRY_SECONDS
    ) -> None:
        self.url = url.rstrip("/")
        self.auth = TokenAuth(self.url, token, timeout)
        self.http = http_client(base_url=parsed_url(self.url), auth=self.auth, timeout=timeout)
        self._retry_after = retry_after
        self._clock_offset = 0.0

    def now(self) -> float:
        """The time on Label Studio's clock, which stamps tasks and annotations, as of its last reply."""
        return time.time() + self._clock_offset

    def get(self, path: str, **params: Any) -> Any:
        for pause in self._retry_after:
            try:
                return self._send("GET", path, None, params)
            except LabelStudioError as error:
                if not error.may_pass:
                    raise
                time.sleep(pause)
        return self._send("GET", path, None, params)

    def whoami(self) -> dict[str, Any]:
        """The token's account. Every Label Studio has this route, so its absence means a wrong address."""
        try:
            return dict(self.get(_WHOAMI))
        except LabelStudioError as error:
            raise _not_label_studio(f"GET {_WHOAMI}", 404) if error.status == 404 else error from None

    def post(self, path: str, json: Any = None, **params: Any) -> Any:
        return self._send("POST", path, json, params)

    def patch(self, path: str, json: Any) -> Any:
        return self._send("PATCH", path, json, {})

    def delete(self, path: str, json: Any = None) -> Any:
        return self._send("DELETE", path, json, {})

    def close(self) -> None:
        self.http.close()

    def _send(self, method: str, path: str, json: Any, params: dict[str, Any]) -> Any:
        return parsed(self.request(method, path, json, params))

    def request(self, method: str, path: str, json: Any = None, params: dict[str, Any] | None = None) -> httpx.Response:
        """The reply as it came, for a caller to whom a refusal is an answer."""
        while (wait := _quiet_until.get(self.url, 0) - time.monotonic()) > 0:
            time.sleep(wait)
        try:
            response = self.http.request(method, path, json=json, params=params)
        except httpx.TransportError as error:
            raise out_of_reach(self.url, error) from None
        if "date" in response.headers:
            offset = parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()
            # The header counts whole seconds, so a small offset is only noise.
            self._clock_offset = offset if abs(offset) > 2 else 0.0
        if response.status_code in (429, 503):
            until = time.monotonic() + min(self._asked_to_wait(response), LONGEST_QUIET_SECONDS)
            _quiet_until[self.url] = max(until, _quiet_until.get(self.url, 0))
        return response

    def _asked_to_wait(self, response: httpx.Response) -> float:
        """Retry-After is a number of seconds, or a date."""
        asked = response.headers.get("retry-after", "")
        with suppress(ValueError):
            return int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - self.now()
        return 0.0


def out_of_reach(url: str, error: httpx.TransportError) -> LabelStudioError:
    advice = "check that it is running and that LABEL_STUDIO_URL is its address as seen from Quorum"
    return LabelStudioError(
        f"cannot reach Label Studio at {url} ({str(error) or type(error).__name__}); "
        f"{certificate_advice(error) or advice}"
    )


def parsed_url(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL as error:
        raise QuorumError(f"an address is mistyped ({error}); correct it") from None


def parsed(response: httpx.Response) -> Any:
    """The body of a successful reply, or an error that says what Label Studio objected to."""
    status, request = response.status_code, f"{response.request.method} {response.request.url.path}"
    try:
        body = response.json() if response.content else None
    except ValueError:
        body = None
        if response.is_success or status == 404:
            raise _not_label_studio(request, status) from None
        if advice := _PROXY_ADVICE.get(status):
            raise LabelStudioError(f"a proxy answered {request} with {status}; {advice}", status) from None
    if response.is_success:
        return body
    if response.is_redirect:
        raise LabelStudioError(f"{request} is redirected; set LABEL_STUDIO_URL to the address it leads to", status)
    reason = response.reason_phrase
    if isinstance(body, dict):
        errors = body.get("validation_errors") or {}
        whole = errors.get("non_field_errors") if isinstance(errors, dict) else None
        reason = str(whole[0] if whole else errors or body.get("detail") or reason)[:1000]
    if status == 401:
        kind = "a personal access token" if "legacy token" in reason else "one"
        raise LabelStudioError(
            f"Label Studio refused the token ({reason}); set LABEL_STUDIO_API_KEY to {kind} from Account & Settings",
            401,
        )
    raise LabelStudioError(f"Label Studio answered {request} with {status}: {reason}", status)


def _not_label_studio(request: str, status: int) -> LabelStudioError:
    return LabelStudioError(
        f"the reply to {request} is not from Label Studio's API; set LABEL_STUDIO_URL to the address of its "
        "front page, such as http://localhost:8080",
        status,
    )
