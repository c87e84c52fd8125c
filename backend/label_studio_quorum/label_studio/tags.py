"""The tags of a label config, and the `$variables` by which they refer to a task's data."""

import re
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from label_studio_quorum.errors import QuorumError

VARIABLE = re.compile(r"\$([\w.-]+)")


@lru_cache(maxsize=64)
def root_of(label_config: str) -> Element:
    try:
        return ElementTree.fromstring(label_config.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise QuorumError(f"the label config is not valid XML ({error})") from None


def attribute(tag: Element, name: str) -> str:
    # Label Studio's editor ignores the letter case of attribute names.
    return next((value for key, value in tag.items() if key.lower() == name.lower()), "")


def named(tag: Element) -> str:
    return f"{tag.tag} {attribute(tag, 'name')!r}"


def look_up(data: Any, path: str) -> object:
    """The value of a variable, which may reach into the data with dots."""
    for key in [path] if path in data else path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data
