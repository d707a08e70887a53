"""A web page whose highlights are <mark>, a background colour or, failing those, bold."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from typing import NamedTuple

from marklearn.corpus.readers.parsing import pictures
from marklearn.corpus.readers.parsing.highlights import coloured, highlighter_colour, joined
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_unread
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_START = re.compile(
    r"\s*(<\?xml[^<>]*>\s*)?<(!doctype html|html|head|body|meta|p|div|h[1-6])[\s>]", re.IGNORECASE
)
_BLOCK = re.compile(
    r"article|aside|blockquote|br|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main|nav|[ou]l"
    r"|p|pre|section|table|t[dhr]"
)
_WHITE_SPACE = re.compile(r"[ \t\n\f\r]{2,}|[\t\n\f\r]")
_EFFECTS = {"mark": {"mark": "#ffff00"}, "pre": {"pre": "on"}}
_EFFECTS |= {tag: {"bold": "on"} for tag in ("b", "strong")}
_EFFECTS |= {tag: {"hidden": "on"} for tag in ("script", "style", "template", "title")}
_INLINE = ("span", "font", "b", "strong", "mark")
_NOT_DISPLAYED = re.compile(r"(^|;)\s*display\s*:\s*none", re.IGNORECASE)
_CLASS_SELECTOR = re.compile(r"\s*(?:span|mark)?\.([\w-]+)\s*")


class _Piece(NamedTuple):
    text: str
    colour: str
    is_bold: bool


def recognises(source: Source) -> bool:
    return source.suffix in (".html", ".htm", ".xhtml") or bool(_START.match(source.head()))


def is_markup(start: bytes) -> bool:
    return bool(_START.match(start.decode("utf-8-sig", errors="replace")))


def read(source: Source) -> Iterator[Located]:
    page = _parsed(source.text(), str(source.path))
    # Where there are real highlights, or a style for them, bold is only emphasis.
    has_marks = "highlight" in page.styles or any(each.colour for each in page.pieces)
    for tag, opened in page.open.items():
        for line, effects in opened:
            if effects.get("mark" if has_marks else "bold"):
                raise InputError(f"{source.path}, line {line}: <{tag}> never ends. Add </{tag}>.")
    record = page.record()
    if not has_marks:
        text, bold = record["text"], joined((it.text, it.is_bold) for it in page.pieces)
        record["rationales"] = [it for it in bold["rationales"] if not _is_speaker(it, text)]
    yield str(source.path), record


def read_body(markup: str, origin: str) -> Record:
    """Return the text and highlights of HTML in a mail or a cell. Bold is no highlight there."""
    return _parsed(markup, origin).record()


def _is_speaker(span: Record, text: str) -> bool:
    """Tell whether words open a line and end at a colon, as "Interviewer:" or "Subject:" do."""
    start, end = span["start"], span["end"]
    return text[start - 1 : start] in ("", "\n") and ":" in text[end - 1 : end + 1]


def _parsed(markup: str, origin: str, hides: bool = True) -> "_Page":
    page = _Page(hides)
    head, bracket, tail = markup.rpartition(">")
    try:
        # No tag can open in the tail, and html.parser takes quadratic time to find that out.
        page.feed(head + bracket + tail.replace("<", "&lt;"))
        page.close()
    # How html.parser refuses a broken declaration, or a character's number that is too long.
    except (AssertionError, ValueError):
        raise InputError(
            f"{origin}, line {page.getpos()[0]}: the HTML is broken. "
            "Open the page in a browser and save it again."
        ) from None
    # There is no telling where a browser ends a hidden element that has no end tag.
    return _parsed(markup, origin, hides=False) if page.is_hiding else page


class _Page(HTMLParser):
    """Collects the text as a browser shows it, each piece with the effects in force."""

    def __init__(self, hides: bool) -> None:
        super().__init__()
        self._hides = hides
        self.pieces: list[_Piece] = []
        self.open: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
        # What the page's style sheets declare for each class.
        self.styles: dict[str, str] = {}
        # The values of each effect in the open elements, the innermost last.
        self._effects: dict[str, list[str]] = defaultdict(list)
        # White space is held back until more text follows it.
        self._gap: _Piece | None = None
        self._comments: list[Record] = []
        self._length, self._has_picture = 0, False

    @property
    def is_hiding(self) -> bool:
        return bool(self._effects["undisplayed"])

    def record(self) -> Record:
        record = coloured(piece[:2] for piece in self.pieces)
        record["rationales"] += self._comments
        return with_unread(record, [pictures.UNREAD] * self._has_picture)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        classes = given.get("class", "").split()
        style = ";".join([*(self.styles.get(it, "") for it in classes), given.get("style", "")])
        effects = _effects(tag, style)
        # Taguette writes a highlight's codes after it, in brackets.
        effects |= {"codes": "on"} if tag == "span" and "taglist" in classes else {}
        is_undisplayed = "hidden" in given or _NOT_DISPLAYED.search(given.get("style", ""))
        if self._hides and is_undisplayed and tag in (*_INLINE, "div", "p", "table"):
            effects["undisplayed"] = "on"
        if tag == "mark" and given.get("title"):
            # The highlight begins after any white space that is held back.
            at = self._length + bool(self._gap and self.pieces)
            self._comments.append({"start": at, "end": at + 1, "comment": given["title"]})
        self.open[tag].append((self.getpos()[0], effects))
        for name, value in effects.items():
            self._effects[name].append(value)
        self._end_line_at(tag)
        if tag == "img" and given.get("src", "").startswith("data:") and not self._has_picture:
            with suppress(ValueError):
                content = base64.b64decode(given["src"].partition(",")[2])
                self._has_picture = pictures.on_screen_may_hold_text(content)

    def handle_endtag(self, tag: str) -> None:
        for name in self.open[tag].pop()[1] if self.open[tag] else ():
            self._effects[name].pop()
        self._end_line_at(tag)

    def handle_data(self, data: str) -> None:
        if self.open["style"]:
            for selectors, _, declarations in (it.rpartition("{") for it in data.split("}")):
                for match in filter(None, map(_CLASS_SELECTOR.fullmatch, selectors.split(","))):
                    self.styles[match[1]] = declarations[:1000]
        elif self._effects["codes"]:
            self._comments.append({"start": self._length, "end": self._length, "comment": data})
        elif not (self._effects["hidden"] or self.is_hiding):
            self._add(data)

    def _add(self, data: str) -> None:
        is_kept = self._effects["pre"]
        spaced = data.replace("\r\n", "\n") if is_kept else _WHITE_SPACE.sub(" ", data)
        words = spaced if is_kept else spaced.strip(" ")
        if not spaced.startswith(words) or not words:
            self._gap = self._gap or self._piece(" ")
        if words:
            added = [*([self._gap] if self._gap and self.pieces else []), self._piece(words)]
            self.pieces += added
            self._length += sum(len(each.text) for each in added)
            self._gap = None if spaced.endswith(words) else self._piece(" ")

    def _piece(self, text: str) -> _Piece:
        return _Piece(text, "".join(self._effects["mark"][-1:]), bool(self._effects["bold"]))

    def _end_line_at(self, tag: str) -> None:
        if _BLOCK.fullmatch(tag):
            self._gap = self._piece("\n")


def _effects(tag: str, style: str) -> dict[str, str]:
    effects = dict(_EFFECTS.get(tag, {}))
    for declaration in style.lower().split(";") if tag in _INLINE else []:
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if name in ("background", "background-color") and (colour := highlighter_colour(value)):
            effects["mark"] = colour
        elif name == "font-weight":
            # Google Docs wraps whatever is copied from it in a <b> of normal weight.
            effects.pop("bold", None)
            effects |= {"bold": "on"} if value in ("bold", "bolder", "600", "700", "800") else {}
    return effects
