"""A web page whose highlights are <mark>, a background colour or, failing those, bold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from html.parser import HTMLParser

from marklearn.corpus.readers.parsing.highlights import is_highlighter, joined
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_START = re.compile(r"\s*<(!doctype html|html|head|body|meta|p|div|h[1-6])[\s>]", re.IGNORECASE)
_BLOCK = re.compile(
    r"article|aside|blockquote|br|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main|nav|[ou]l"
    r"|p|pre|section|table|t[dhr]"
)
_WHITE_SPACE = re.compile(r"[ \t\n\f]{2,}|[\t\n\f]")
_EFFECTS = {"mark": "mark", "b": "bold", "strong": "bold", "pre": "pre"}
_EFFECTS |= dict.fromkeys(("script", "style", "template", "title"), "hidden")
_INLINE = ("span", "font", "b", "strong")


def recognises(source: Source) -> bool:
    return source.suffix in (".html", ".htm", ".xhtml") or bool(_START.match(source.head()))


def read(source: Source) -> Iterator[Located]:
    page = _parsed(source.text(), str(source.path))
    # Where there are real highlights, bold is only emphasis.
    effect = "mark" if any("mark" in effects for _, effects in page.pieces) else "bold"
    for tag, opened in page.open.items():
        for line, effects in opened:
            if effect in effects:
                raise InputError(f"{source.path}, line {line}: <{tag}> never ends. Add </{tag}>.")
    yield str(source.path), joined((text, effect in effects) for text, effects in page.pieces)


def read_body(markup: str, origin: str) -> Record:
    """Return the text and highlights of a mail's HTML. Bold is no highlight there."""
    return joined((text, "mark" in effects) for text, effects in _parsed(markup, origin).pieces)


def _parsed(markup: str, origin: str) -> "_Page":
    page = _Page()
    markup, bracket, tail = markup.rpartition(">")
    try:
        # No tag can open in the tail, and html.parser takes quadratic time to find that out.
        page.feed(markup + bracket + tail.replace("<", "&lt;"))
        page.close()
    # How html.parser refuses a broken declaration, or a character's number that is too long.
    except (AssertionError, ValueError):
        raise InputError(
            f"{origin}, line {page.getpos()[0]}: the HTML is broken. "
            "Open the page in a browser and save it again."
        ) from None
    return page


class _Page(HTMLParser):
    """Collects the text as a browser shows it, each piece with the effects in force."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[tuple[str, frozenset[str]]] = []
        self.open: dict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        self._effects: Counter[str] = Counter()
        # White space is held back until more text follows it.
        self._gap: tuple[str, frozenset[str]] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        effects = _effects(tag, dict(attrs).get("style") or "")
        self.open[tag].append((self.getpos()[0], effects))
        self._effects.update(effects)
        self._end_line_at(tag)

    def handle_endtag(self, tag: str) -> None:
        if self.open[tag]:
            self._effects.subtract(self.open[tag].pop()[1])
        self._end_line_at(tag)

    def handle_data(self, data: str) -> None:
        effects = frozenset(+self._effects)
        if "hidden" in effects:
            return
        spaced = data if "pre" in effects else _WHITE_SPACE.sub(" ", data)
        words = spaced if "pre" in effects else spaced.strip(" ")
        if not spaced.startswith(words) or not words:
            self._gap = self._gap or (" ", effects)
        if words:
            if self._gap and self.pieces:
                self.pieces.append(self._gap)
            self.pieces.append((words, effects))
            self._gap = None if spaced.endswith(words) else (" ", effects)

    def _end_line_at(self, tag: str) -> None:
        if _BLOCK.fullmatch(tag):
            self._gap = "\n", frozenset(+self._effects)


def _effects(tag: str, style: str) -> set[str]:
    effects = {_EFFECTS[tag]} if tag in _EFFECTS else set()
    for declaration in style.lower().split(";") if tag in _INLINE else []:
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if name in ("background", "background-color") and is_highlighter(value):
            effects.add("mark")
        elif name == "font-weight":
            # Google Docs wraps whatever is copied from it in a <b> of normal weight.
            effects -= {"bold"}
            effects |= {"bold"} if value in ("bold", "bolder", "600", "700", "800") else set()
    return effects
