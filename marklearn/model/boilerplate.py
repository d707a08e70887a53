"""Numbering, rules and signature lines, which say nothing about a document."""

import regex

_NUMBERING = regex.compile(
    r"(?:(?:section|article|clause|page|of|\d{1,3}|[ivx]{1,5}|[a-z])(?![\p{L}\p{N}])"
    r"|[\p{P}\p{Sm}\p{Sk}\p{Box_Drawing}\s■□▪●○])*+",
    regex.IGNORECASE,
)
_SIGNING = regex.compile(
    r"_{3,}|\.{8,}|…{3,}|/s/|^\s*(?:By|Its|Signed|(?:Authori[sz]ed )?Signature)\s*:"
)
_FIELD = regex.compile(
    r"\s*(?i:(?:print(?:ed)? )?name|title|dated?|place|witness)\s*:[^\p{L}]*+"
    r"(?:\p{Lu}\p{L}*+[^\p{L}]*+){0,3}"
)
# In a script without spaces, each character counts as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\p{L}[\p{L}\p{M}'’]*")
# A line of a signature block has names and titles, and a few small words between them.
_MOST_WORDS, _MOST_SMALL_WORDS = 12, 3


def is_boilerplate(sentence: str) -> bool:
    """Tell whether it holds nothing but lines such as "4.", "-----" or "By: ____ Date: ____"."""
    lines = [line for line in sentence.splitlines() if not _NUMBERING.fullmatch(line)]
    if any(map(_SIGNING.search, lines)):
        return not any(map(_is_prose, lines))
    return all(map(_FIELD.fullmatch, lines))


def _is_prose(line: str) -> bool:
    words = _WORD.findall(line)
    small = sum(not word.istitle() and not word.isupper() for word in words)
    is_shouted = line.isupper() and len(words) > _MOST_WORDS // 2
    return len(words) > _MOST_WORDS or small > _MOST_SMALL_WORDS or is_shouted
