"""Settings as people type them: in Label Studio's form for extra params, or after `--set`."""

import json
import re
from collections.abc import Iterable
from typing import Any

import json5

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.settings import Settings, settings_from

# Room for hundreds of experts. The reader is plain Python, and needs up to half a second for this much.
MAX_SETTINGS_CHARACTERS = 20_000

# Word processors and chat programs curl the quotes of JSON that is pasted through them.
_CURLED = {'"': "\u201c\u201d\u201e", "'": "\u2018\u2019\u201a"}


def parse_extra_params(typed: object) -> Settings:
    """Read Label Studio's extra params: the text that an admin typed, or an object that was stored through the API."""
    if isinstance(typed, str):
        typed = _read(typed) if typed.strip() else None
    else:
        _require_short(json.dumps(typed, ensure_ascii=False, separators=(",", ":")))
    if typed is None:
        return Settings()
    if not isinstance(typed, dict):
        raise QuorumError('the settings must be one JSON object; write them like {"agreement": 0.9}')
    return settings_from(_once(typed.items()))


def parse_assignments(assignments: Iterable[str]) -> Settings:
    return settings_from(assigned_values(assignments))


def assigned_values(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `--set key=value` options. A value is JSON, or else plain text."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise QuorumError(f"--set {assignment} has no value; write it like --set agreement=0.9")
        try:
            # Outside a list, the lenient reader would make numbers of labels such as +1.
            values[_key(key)] = _read(text) if text.startswith(("['", "[\u2018", "[\u201c")) else json.loads(text)
        except ValueError:
            values[_key(key)] = text.strip()
    return values


def _require_short(text: str) -> None:
    if len(text) > MAX_SETTINGS_CHARACTERS:
        raise QuorumError(f"the settings are longer than {MAX_SETTINGS_CHARACTERS:,} characters; shorten them")


def _read(text: str) -> object:
    """JSON5, which also takes single quotes, bare keys, trailing commas and comments."""
    _require_short(text)
    # Only the kind of quote that comes first is straightened: any other is part of a label.
    first = re.search("[\"'\u2018-\u201e]", text)
    for straight, curled in _CURLED.items():
        if first and first[0] in curled:
            text = re.sub(f"[{curled}]", straight, text)
    try:
        value, fault, place = json5.parse(text.replace("\u00a0", " "), object_pairs_hook=_once)
    except RecursionError:
        value, fault, place = None, "too deep", 0
    if fault:
        raise QuorumError(
            f"the settings are not JSON, at {text[max(0, place - 20) : place + 10].strip()!r}; write them like "
            '{"agreement": 0.9, "dry_run": true}: in braces, with a decimal point, true and false in lower case, and '
            "straight quotes round words and percentages"
        )
    return value


def _key(typed: str) -> str:
    key = re.sub(r"[\s-]", "_", typed.strip().lower())
    return key if key in Settings.model_fields else typed.strip()


def _once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if repr(values.setdefault(_key(key), value)) != repr(value):
            raise QuorumError(f"{key[:60]!r} is set twice, to different values; keep one")
    return values
