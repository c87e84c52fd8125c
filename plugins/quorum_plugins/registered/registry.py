"""The file that `QUORUM_ONNX_MODELS` names. It is the only place where a model's path can come from."""

import os
import re
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from label_studio_quorum.features import Extractor, ExtractorUnavailable
from quorum_plugins.registered.models import AudioModel, ImageModel, OnnxExtractor, TextModel

VARIABLE = "QUORUM_ONNX_MODELS"

_Entry = Annotated[AudioModel | ImageModel | TextModel, Field(discriminator="kind")]


def registered() -> dict[str, Callable[[], Extractor]]:
    """By name. A relative path starts from the file's folder."""
    if not os.environ.get(VARIABLE):
        return {}
    path = Path(os.environ[VARIABLE]).expanduser()
    try:
        entries = TypeAdapter(dict[str, _Entry]).validate_python(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise ExtractorUnavailable(f"cannot read {path} ({error.strerror}); correct {VARIABLE}") from None
    except ValidationError as error:
        name, *place = error.errors()[0]["loc"]
        fault = " ".join([*map(str, place[1:]), f"({error.errors()[0]['msg']})"])
        raise ExtractorUnavailable(f"{path}: [{name}] has a wrong entry {fault}; correct it") from None
    except ValueError as error:
        raise ExtractorUnavailable(f"{path} is not TOML ({error}); {VARIABLE} names a list of models") from None
    for name in entries:
        if not re.fullmatch(r"[\w.-]{1,60}", name):
            raise ExtractorUnavailable(f"{path}: rename [{name}] to at most 60 letters, digits, dots and dashes")
    return {name: partial(OnnxExtractor, name, entry, path.resolve().parent) for name, entry in entries.items()}
