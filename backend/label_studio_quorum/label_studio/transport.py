"""What all of Quorum's HTTP clients share: which certificates they trust, and that they log no address."""

import logging
import os
import ssl
from functools import cache
from typing import Any

import httpx

from label_studio_quorum.errors import QuorumError


def http_client(**options: Any) -> httpx.Client:
    # At the level INFO, httpx logs every URL with its signature or invitation.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    return httpx.Client(verify=_authorities(os.environ.get("SSL_CERT_FILE")), **options)


def certificate_advice(error: Exception) -> str | None:
    """The fix, if a connection failed over the server's certificate."""
    # httpx passes on only the text of OpenSSL's error.
    if "CERTIFICATE_VERIFY_FAILED" not in str(error):
        return None
    if "mismatch" in str(error):
        return "use a host name that its certificate is made out to"
    if "expired" in str(error):
        return "renew its certificate"
    return "if its certificate is from a private authority, set SSL_CERT_FILE to that authority's PEM file"


@cache
def _authorities(extra: str | None) -> ssl.SSLContext:
    """The public ones stay beside the operator's, since a private Label Studio may link to a public bucket."""
    tls = httpx.create_ssl_context(trust_env=False)
    tls.load_default_certs()
    if extra:
        try:
            tls.load_verify_locations(extra)
        except OSError as error:
            raise QuorumError(f"cannot read SSL_CERT_FILE, {extra} ({error}); set it to a PEM certificate") from None
    return tls
