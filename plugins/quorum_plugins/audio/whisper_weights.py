"""Finding the publisher's weights: where the operator put them, or on Hugging Face."""

import hashlib
import os
from pathlib import Path

from label_studio_quorum.features import ExtractorUnavailable

REPOSITORY = "openai/whisper-tiny"
REVISION = "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
FILE_NAME = "model.safetensors"
SHA256 = "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"
PROBE_SECONDS = 10

_HOW_TO_SUPPLY = (
    f"fetch https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME} on any machine, copy it here, "
    "and set QUORUM_WHISPER_WEIGHTS to its path"
)


def find_weights() -> Path:
    supplied = os.environ.get("QUORUM_WHISPER_WEIGHTS")
    path = Path(supplied).expanduser() if supplied else _download()
    try:
        with (path := path / FILE_NAME if path.is_dir() else path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ExtractorUnavailable(f"cannot read the weights at {path} ({error.strerror}); {_HOW_TO_SUPPLY}") from None
    # Cached vectors are known by the extractor's version, so other weights must not run under it.
    if digest != SHA256:
        raise ExtractorUnavailable(f"{path} is incomplete or is not the weights of {REPOSITORY}; {_HOW_TO_SUPPLY}")
    return path


def _download() -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION), str):
        return Path(cached)
    try:
        # Behind a firewall the download would retry for minutes. This request is made once.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE_NAME, revision=REVISION), timeout=PROBE_SECONDS)
        return Path(hub.hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:
        # The hub's errors share no base class, and their text may hold a proxy's password.
        raise ExtractorUnavailable(
            f"cannot download the weights of {REPOSITORY} ({type(error).__name__}); {_HOW_TO_SUPPLY}"
        ) from None
