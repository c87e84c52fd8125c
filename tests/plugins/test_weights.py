import ssl
import threading

import huggingface_hub as hub
import pytest
import trustme
from werkzeug.exceptions import NotFound
from werkzeug.serving import make_server

from label_studio_quorum.features import ExtractorUnavailable
from quorum_plugins.weights import Published


def test_a_download_that_fails_over_a_certificate_says_so(monkeypatch):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with make_server("127.0.0.1", 0, NotFound(), ssl_context=tls) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setattr(hub, "hf_hub_url", lambda *_, **__: f"https://127.0.0.1:{server.port}/weights")
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        with pytest.raises(ExtractorUnavailable, match="SSL_CERT_FILE must hold the public authorities"):
            Published("nobody/nothing", "0" * 40, {}, "QUORUM_NO_WEIGHTS").find()
