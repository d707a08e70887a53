"""The HTML and JATS markup that publishers leave in titles and abstracts."""

import html
import re

_BLOCKS = "p|br|div|h[1-6]|li|[ou]l|sec|title|abstract|abstracttext|list|list-item|t[dhr]|table"
_INLINE = (
    "a|b|i|u|em|strong|span|font|small|tt|sub|sup|inf|sc|scp|italic|bold|underline|monospace"
    "|it|tex|formula|inline-formula|tex-math|named-content|styled-content|ext-link|xref|uri"
    r"|math|m[inos]|mrow|msu[bp]|msubsup|mtext|mfrac|[a-z]{2,5}:[a-z][\w-]{0,30}"
)
# Only known names with well-formed attributes are tags, so that "a<b and c>d" stays.
_TAG = re.compile(
    rf"</?(?:(?:jats:|ns\d:)?(?P<block>{_BLOCKS})|{_INLINE})"
    r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>""",
    re.IGNORECASE,
)
# Without its semicolon, "&para" in an address is no entity.
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});", re.IGNORECASE)
# Each service on the way may have escaped the text once more.
_MOST_ESCAPES = 3


def without_markup(text: str) -> str:
    """Return the text as a browser would show it, on one line."""
    for _ in range(_MOST_ESCAPES if "&" in text else 0):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "<" in text:
        text = _TAG.sub(lambda tag: " " if tag["block"] else "", text)
    is_tidy = text.isprintable() and "  " not in text
    return text.strip() if is_tidy else " ".join(text.replace("\0", "").split())
