"""BibTeX and BibLaTeX."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache

from marklearn.corpus.readers.citations import Field, ris_type
from marklearn.corpus.readers.citations.fields import Citation, as_records, retagged
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source

_START = re.compile(
    r"(?:\s*+%.*\n)*+(?:.*\n){0,6}?\s*+@(?:comment\s*\{|preamble\s*\{|string\s*[{(]\s*\w+\s*="
    r"|[a-z]+\s*\{[^=\n]*,\s*[\w-]+\s*=)",
    re.IGNORECASE,
)
_FIELD = re.compile(r'^[^%\n]*?\w *+= *+[{"]', re.MULTILINE)
_TAGS = {
    **{"id": "ID", "title": "TI", "author": "AU", "editor": "A2", "abstract": "AB", "year": "PY"},
    **{"date": "DA", "journal": "T2", "journaltitle": "T2", "booktitle": "T2", "volume": "VL"},
    **{"number": "IS", "pages": "SP", "doi": "DO", "url": "UR", "issn": "SN", "isbn": "SN"},
    **{"keywords": "KW", "author_keywords": "KW", "keywords-plus": "KW", "publisher": "PB"},
    **{"note": "N1", "annote": "N1", "language": "LA", "type": "M3", "address": "CY"},
}
_VERBATIM = ("doi", "url", "file")
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328"
_ACCENTS = dict(zip("`'^~=u.\"rHvdck", _COMBINING, strict=True))
_LATEX = re.compile(
    r"""\\(?P<accent>[`'^~=."]|[urHvdck](?![a-zA-Z]))\s*(?:\{\\?(?P<braced>\w)\}|\\?(?P<letter>\w))"""
    r"|\\(?P<macro>[a-zA-Z]+)(?P<space> ?)|\\(?P<escaped>.)|(?<=\w)~|-{2,3}|[{}]",
    re.DOTALL,
)
# Two prices, as in "$5 and $10", are no formula.
_FORMULA = re.compile(r"(?<!\\)\$(?=\S)(?![\d,.]+ [a-zA-Z]{2})([^$]{1,200})(?<=[^\s\\])\$(?!\d)")


def recognises(source: Source) -> bool:
    return source.suffix in (".bib", ".bibtex") or bool(_START.match(source.head()))


def read(source: Source) -> Iterator[Located]:
    return as_records(_citations(source), source)


def _citations(source: Source) -> Iterator[Citation]:
    from bibtexparser import model, parse_string

    # What it cannot read is reported below, with the line.
    logging.getLogger("bibtexparser").setLevel(logging.ERROR)
    strings: dict[str, str] = {}
    places: set[str] = set()
    was_broken = False
    for block in parse_string("".join(source.lines()), parse_stack=[]).blocks:
        place = f"line {(block.start_line or 0) + 1}"
        place += f", entry {len(places) + 1}" if place in places else ""
        # Databases repeat keys and fields, which the parser takes for errors.
        block = getattr(block, "ignore_error_block", None) or block
        if isinstance(block, model.String):
            strings[block.key.lower()] = _value(block.value, strings)
        elif isinstance(block, model.Entry):
            places.add(place)
            values = [(it.key.lower(), _value(it.value, strings)) for it in block.fields]
            fields = [("id", block.key), *(it for each in values for it in _fields(*each))]
            kind = ris_type(dict(fields).get("type", "")) or ris_type(block.entry_type)
            yield place, retagged(kind or "GEN", fields, _TAGS)
        # After a brace too many, the parser takes the rest of an entry for a comment.
        is_rest = isinstance(block, model.ImplicitComment) and _FIELD.search(block.comment)
        if (is_broken := isinstance(block, model.ParsingFailedBlock)) or (
            is_rest and not was_broken
        ):
            cause = "the entry has a brace too many or too few, lacks a comma, or is cut off."
            source.reject(f"{source.path}, {place}", cause)
        was_broken = is_broken


def _value(raw: str, strings: Mapping[str, str]) -> str:
    """Join the parts of a value, each in braces or quotes or the name of a string."""
    parts = (it.strip() for it in _split(raw, "#"))
    return "".join(it[1:-1] if it[:1] in '{"' else strings.get(it.lower(), it) for it in parts)


def _split(text: str, separator: str) -> Iterator[str]:
    """Cut the text at each separator that stands outside braces and quotes."""
    start, depth, is_quoted = 0, 0, False
    for mark in re.finditer(rf'\\.|[{{}}"]|({separator})', text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        is_quoted ^= mark[0] == '"' and not depth
        if mark[1] and not depth and not is_quoted:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def _fields(name: str, value: str) -> list[Field]:
    if name in _VERBATIM:
        return [(name, re.sub(r"\\(?=[_%&#~])|[{}]", "", value).strip())]
    values = [value]
    if name in ("author", "editor"):
        values = [*_split(value, r"\s(?:and|AND)\s")]
    elif _TAGS.get(name) == "KW":
        values = [*_split(value, ";" if ";" in value else ",")]
    elif name == "pages":
        values = [value.replace("--", "-")]
    return [(name, " ".join(_plain(each).split())) for each in values]


def _plain(latex: str) -> str:
    """Return what LaTeX would print. Databases leave %, & and $ unescaped, so those stay."""
    latex = _FORMULA.sub(lambda it: "{" + re.sub(r"(?<!\\)[_^]", "", it[1]) + "}", latex)
    return unicodedata.normalize("NFC", _LATEX.sub(_printed, latex))


def _printed(match: re.Match[str]) -> str:
    if match["accent"]:
        return (match["braced"] or match["letter"]) + _ACCENTS[match["accent"]]
    if match["macro"]:
        # A Latin letter such as \ss ends with a space that is not printed.
        is_letter = (symbol := _symbols().get(match["macro"], "")).isalpha() and symbol < "\u0250"
        return symbol if is_letter else symbol + match["space"]
    if escaped := match["escaped"]:
        return " " if escaped in "\\,;" else "" if escaped in "-/()" else escaped
    return {"~": " ", "--": "–", "---": "—"}.get(match[0], "")


@cache
def _symbols() -> dict[str, str]:
    """Return the character of each macro, such as "alpha".

    pylatexenc's own converter takes 16 ms an abstract, and drops all that follows a bare %.
    """
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    symbols = {"textless": "<", "textgreater": ">", "le": "≤", "ge": "≥", "mu": "μ", "lt": "<"}
    symbols |= {"gt": ">", "textbackslash": "\\", "ldots": "…", "dots": "…"}
    for code, latex in sorted(get_builtin_uni2latex_dict().items()):
        if macro := re.fullmatch(r"(?:\\ensuremath)?\{?\\([a-zA-Z]+)\}?", latex):
            symbols.setdefault(macro[1], chr(code))
    return symbols
