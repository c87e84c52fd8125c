"""The tags of a label config, and the `$variables` by which they refer to a task's data."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from label_studio_quorum.errors import QuorumError

VARIABLE = re.compile(r"\$([\w.-]+)")
MAX_SPELT_OUT = 20_000_000


class Allowance:
    """Bounds what a config comes to. A short one can come to much: each choice repeats the path above it, say."""

    def __init__(self) -> None:
        self._left = MAX_SPELT_OUT

    def spend(self, texts: Sequence[str]) -> None:
        # Even an empty text takes time and memory.
        self._left -= 100 + 10 * len(texts) + sum(map(len, texts))
        if self._left < 0:
            raise QuorumError(
                f"the label config comes to more than {MAX_SPELT_OUT:,} characters once its choices' paths, its "
                "conditions and its nested tags are spelt out; shorten or flatten them"
            )


def root_of(label_config: str) -> Element:
    """Attributes' names are in lower case, since Label Studio's editor ignores their case."""
    # ElementTree's own parser would copy a namespace's address, however long, into each name that uses it.
    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.StartDoctypeDeclHandler = _refuse_doctype
    parser.StartElementHandler = lambda tag, given: tree.start(
        tag, {key.lower(): given[key] for key in reversed(given)}
    )
    parser.EndElementHandler = tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(label_config.strip(), True)
    except (expat.ExpatError, ValueError) as error:
        raise QuorumError(f"the label config is not valid XML ({error})") from None
    return tree.close()


def _refuse_doctype(*_: object) -> NoReturn:
    """So does Label Studio. Only a DOCTYPE can define entities and default attributes."""
    raise QuorumError("the label config has a DOCTYPE; remove it")


def attribute(tag: Element, name: str) -> str:
    return tag.get(name.lower(), "")


def named(tag: Element) -> str:
    return f"{tag.tag} {attribute(tag, 'name')!r}"


def look_up(data: Any, path: str) -> object:
    """The value of a variable, which may reach into the data with dots."""
    for key in [path] if path in data else path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data
