"""Reading one reply of the arXiv API."""

import re
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import ParseError, fromstring

_NAMESPACES = {
    "": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "opensearch": "http://a9.com/-/spec/opensearch/1.1/",
}


@dataclass(frozen=True)
class Paper:
    # Without its version.
    id: str
    title: str
    abstract: str
    # The primary one first.
    categories: tuple[str, ...]
    submitted: datetime


@dataclass(frozen=True)
class Page:
    # Of the whole query.
    total: int
    papers: tuple[Paper, ...] = ()
    # Counts the blank entries that can stand for unknown ids too.
    entries: int = 0
    error: str | None = None


def read_page(body: bytes) -> Page | None:
    """None for anything but a whole feed."""
    try:
        feed = fromstring(body)
        entries = feed.findall("entry", _NAMESPACES)
        for entry in entries:
            if "/api/errors#" in _text(entry, "id"):
                return Page(0, error=_text(entry, "summary") or _text(entry, "id"))
        papers = tuple(_paper(entry) for entry in entries if _text(entry, "summary"))
        return Page(int(_text(feed, "opensearch:totalResults")), papers, len(entries))
    except (ParseError, ValueError):
        return None


def without_version(identifier: str) -> str:
    return re.sub(r"v\d+$", "", identifier)


def collapsed(text: str) -> str:
    """Abstracts may be hard-wrapped, so offsets count in this form alone."""
    return " ".join(text.split())


def _paper(entry: Element) -> Paper:
    listed = [
        category.get("term", "")
        for tag in ("arxiv:primary_category", "category")
        for category in entry.findall(tag, _NAMESPACES)
    ]
    return Paper(
        id=without_version(_text(entry, "id").split("/abs/")[-1]),
        title=_text(entry, "title"),
        abstract=_text(entry, "summary"),
        categories=tuple(dict.fromkeys(listed)),
        submitted=datetime.fromisoformat(_text(entry, "published")),
    )


def _text(element: Element, tag: str) -> str:
    return collapsed(element.findtext(tag, "", _NAMESPACES))
