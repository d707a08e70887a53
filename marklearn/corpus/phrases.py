"""Finding a rationale that is given as a phrase."""

import difflib
import unicodedata

import regex

from marklearn.corpus.record import Span
from marklearn.corpus.words import words
from marklearn.errors import InputError

# Word processors and spreadsheets swap these for one another.
_LOOKALIKES = {mark: f"[{group}]" for group in ("'‘’", '"“”', "-–—") for mark in group}
_WORDS_SEARCHED_FOR_A_HINT = 5_000


def find_phrase(text: str, phrase: str) -> list[Span]:
    """Every place where the phrase stands: as whole words if it ever does, exactly if it can."""
    phrase = phrase.strip()
    if not phrase:
        return []
    for pattern in (regex.escape, _loosely):
        for edges in (r"(?<!\w){}(?!\w)", "{}"):
            matches = regex.finditer(edges.format(pattern(phrase)), text)
            if spans := [Span(*match.span()) for match in matches]:
                return spans
    raise InputError(f'the phrase "{_short(phrase)}" is not in the text. {_hint(text, phrase)}')


def _loosely(phrase: str) -> str:
    """A pattern that ignores case, spacing, the style of quotes and how accents are composed."""
    parts = []
    for cluster in regex.findall(r"\s+|\X", phrase):
        if cluster.isspace():
            parts.append(r"\s+")
        elif cluster in _LOOKALIKES:
            parts.append(_LOOKALIKES[cluster])
        else:
            forms = {unicodedata.normalize("NFC", cluster), unicodedata.normalize("NFD", cluster)}
            parts.append(f"(?:{'|'.join(map(regex.escape, sorted(forms)))})")
    return f"(?i:{''.join(parts)})"


def _hint(text: str, phrase: str) -> str:
    phrase = phrase[:200]
    places = words(text)[:_WORDS_SEARCHED_FOR_A_HINT]
    length = max(1, len(words(phrase)))
    windows = zip(places, places[length - 1 :], strict=False)
    candidates = [text[first.start : last.end] for first, last in windows]
    if close := difflib.get_close_matches(phrase, candidates, n=1):
        return f'Closest match: "{_short(close[0])}".'
    return "Copy it from the text as it stands there."


def _short(phrase: str) -> str:
    phrase = " ".join(phrase.split())
    return phrase if len(phrase) <= 80 else f"{phrase[:79]}…"
