import huggingface_hub as hub
import pytest
import trustme
from werkzeug.exceptions import NotFound

from label_studio_quorum.features import ExtractorUnavailable
from quorum_plugins.weights import Published
from tests.loopback import serving


def test_a_download_that_fails_over_a_certificate_says_so(monkeypatch):
    with serving(NotFound(), trustme.CA()) as url:
        monkeypatch.setattr(hub, "hf_hub_url", lambda *_, **__: f"{url}/weights")
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        with pytest.raises(ExtractorUnavailable, match="SSL_CERT_FILE must hold the public authorities"):
            Published("nobody/nothing", "0" * 40, {}, "QUORUM_NO_WEIGHTS").find()
