"""Accounts. Only one that signed up through the form can log in and hold a token, so the form is what is used."""

import httpx

from label_studio_quorum.label_studio.client import TIMEOUT, LabelStudio, LabelStudioError, out_of_reach, parsed
from label_studio_quorum.label_studio.transport import http_client

# No mail can reach a `.invalid` domain, and no person has an address there.
OWN_DOMAIN = "@quorum.invalid"


def sign_up(admin: LabelStudio, email: str, password: str) -> None:
    """Join the admin's organization by invitation, which also works where open sign-up is off."""
    invitation = admin.get("/api/invite")["token"]
    _submit_form(admin.url, f"/user/signup/?token={invitation}", email, password).close()


def log_in(url: str, email: str, password: str) -> httpx.Client:
    """A session whose cookies are good for the API."""
    return _submit_form(url, "/user/login/", email, password)


def token_of(session: httpx.Client) -> str:
    """A token of a kind that the organization allows. Any earlier personal access token is revoked."""
    allowed = session.get("/api/jwt/settings")
    if allowed.status_code == 404 or not parsed(allowed)["api_tokens_enabled"]:
        return str(parsed(session.get("/api/current-user/token"))["token"])
    # An account has one personal access token at a time, and it can be read only when it is made.
    for earlier in parsed(session.get("/api/token/")):
        parsed(session.post("/api/token/blacklist/", json={"refresh": earlier["token"]}))
    return str(parsed(session.post("/api/token/"))["token"])


def _submit_form(url: str, path: str, email: str, password: str) -> httpx.Client:
    session = http_client(base_url=url, timeout=TIMEOUT, headers={"Referer": f"{url}/"})
    try:
        form = {"email": email, "password": password, "persist_session": "on"}
        _keep_cookies(session, reply := session.get(path))
        # Without the page's token the form would be refused, and a passing fault would look like a wrong password.
        if not reply.is_error:
            reply = session.post(path, data={**form, "csrfmiddlewaretoken": session.cookies.get("csrftoken")})
    except httpx.TransportError as error:
        session.close()
        raise out_of_reach(url, error) from None
    # The form is shown again, with status 200, when it is refused.
    if not reply.is_redirect:
        session.close()
        raise LabelStudioError(f"Label Studio's form at {reply.url.path} did not accept {email}", reply.status_code)
    _keep_cookies(session, reply)
    session.headers["X-CSRFToken"] = session.cookies.get("csrftoken") or ""
    return session


def _keep_cookies(session: httpx.Client, response: httpx.Response) -> None:
    # A server behind a TLS proxy marks its cookies secure, even for a client that reaches it directly over HTTP.
    for cookie in session.cookies.jar:
        cookie.secure = response.url.scheme == "https"
