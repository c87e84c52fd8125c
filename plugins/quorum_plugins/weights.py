"""Finding a publisher's files: where the operator put them, or on Hugging Face."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from label_studio_quorum.features import ExtractorUnavailable

WEIGHTS = "model.safetensors"
PROBE_SECONDS = 10


@dataclass(frozen=True)
class Published:
    """One revision of a model."""

    repository: str
    revision: str
    sha256: Mapping[str, str]
    """Of each file that is needed, by name."""
    variable: str
    """The environment variable that names a copy on this machine: the weights, or the folder of all the files."""

    def find(self, name: str = WEIGHTS) -> Path:
        supplied = os.environ.get(self.variable)
        path = Path(supplied).expanduser() if supplied else self._download(name)
        try:
            if path.is_dir():
                path /= name
            elif name != WEIGHTS:
                path = path.parent / name
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise self._unavailable(f"cannot read the weights at {path} ({error.strerror})") from None
        # Cached vectors are known by the extractor's version, so other weights must not run under it.
        if digest != self.sha256[name]:
            raise self._unavailable(f"{path} is incomplete or is not the weights of {self.repository}")
        return path

    def _download(self, name: str) -> Path:
        import huggingface_hub as hub

        if isinstance(cached := hub.try_to_load_from_cache(self.repository, name, revision=self.revision), str):
            return Path(cached)
        try:
            # Behind a firewall the download would retry for minutes. This request is made once.
            url = hub.hf_hub_url(self.repository, name, revision=self.revision)
            hub.get_hf_file_metadata(url, timeout=PROBE_SECONDS)
            return Path(hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:
            # The hub's errors share no base class, and their text may hold a proxy's password.
            reason = type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                reason = "the certificate is not trusted; for this, SSL_CERT_FILE must hold the public authorities too"
            raise self._unavailable(f"cannot download the weights of {self.repository} ({reason})") from None

    def _unavailable(self, fault: str) -> ExtractorUnavailable:
        links = (f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{name}" for name in self.sha256)
        return ExtractorUnavailable(
            f"{fault}; fetch {' and '.join(links)} on any machine, into a folder that you copy here, "
            f"and set {self.variable} to its path"
        )
