"""From a task's text as it is stored, which may be markup or a dialogue, to the words that an annotator reads."""

import io
import json
import re
from dataclasses import dataclass

from label_studio_quorum.features.extractor import UnreadableMedia

MAX_STORED_BYTES = 10_000_000
"""Generous, because a page may hold its pictures."""
MAX_NESTING = 512
"""The parser searches all open tags for each stray closing one."""

_MARKUP = re.compile(r"</\w+>|<br ?/?>", re.IGNORECASE)
_WITHIN_A_LINE = {"a", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "sub", "sup", "u"}


@dataclass(frozen=True)
class TextForm:
    markup: str = "text"
    """The tag that shows it: `text`, `hypertext` or `paragraphs`."""
    linked: bool = False
    """Whether the task holds an address, and not the text itself."""
    key: str = "text"
    """Where each of a dialogue's paragraphs has its words."""

    def words(self, stored: str | bytes) -> bytes:
        """Plain text in UTF-8, as extractors read it."""
        content = _utf8(stored) if isinstance(stored, str) else stored
        if len(content) > MAX_STORED_BYTES:
            raise UnreadableMedia(f"its text is larger than {MAX_STORED_BYTES:,} bytes; split it")
        if self.markup == "hypertext":
            return _utf8(_shown(content))
        return _utf8(_spoken(content, self.key)) if self.markup == "paragraphs" else content


@dataclass(frozen=True)
class Text:
    stored: str
    form: TextForm


def as_text(value: object) -> str:
    """A task's data may hold a number or a list where text is shown."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def text_in(value: object) -> Text:
    """Its form is told by its look, for where there is no label config to say."""
    match value:
        case [{"text": _}, *_]:
            return Text(as_text(value), TextForm("paragraphs"))
        case str() if _MARKUP.search(value):
            return Text(value, TextForm("hypertext"))
    return Text(as_text(value), TextForm())


def _shown(html: bytes) -> str:
    from lxml import etree

    # Building a tree would take time that grows with the square of a tag's attributes.
    return str(etree.HTML(html, etree.HTMLParser(encoding="utf-8", target=_PageWords())))


class _PageWords:
    """A target for lxml's parser."""

    def __init__(self) -> None:
        self._words = io.StringIO()
        self._hidden = False
        self._depth = 0

    def start(self, tag: str, attributes: object) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise UnreadableMedia(f"its page has more than {MAX_NESTING} tags open at once; close them")
        self._hidden = tag in ("script", "style")
        self._part(tag)

    def end(self, tag: str) -> None:
        self._depth -= 1
        self._hidden = False
        self._part(tag)

    def data(self, text: str) -> None:
        if not self._hidden:
            self._words.write(text)

    def close(self) -> str:
        return " ".join(self._words.getvalue().split())

    def _part(self, tag: str) -> None:
        if tag not in _WITHIN_A_LINE:
            self._words.write(" ")


def _spoken(dialogue: bytes, key: str) -> str:
    try:
        return "\n".join(as_text(paragraph[key]) for paragraph in json.loads(dialogue))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise UnreadableMedia(f"its dialogue is not a JSON list of paragraphs that each have {key!r}") from None


def _utf8(text: str) -> bytes:
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return text.encode(errors="ignore")
