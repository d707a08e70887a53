"""The words of a text, and finding a rationale that is given as a phrase."""

import difflib
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from marklearn.corpus.record import Span
from marklearn.errors import InputError

# Scripts written without spaces, and symbols such as emoji, count one word a character.
_SINGLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}]"
_LETTER = rf"[\w--{_SINGLE}]"
_SIGN = rf"(?={_SINGLE}|[^\w\s]\p{{M}})\X"
_WORD = regex.compile(rf"{_SIGN}|{_LETTER}+(?:['’]{_LETTER}+)*", regex.VERSION1)
# Word processors and spreadsheets swap these for one another.
_LOOKALIKES = str.maketrans("‘’“”–—", "''\"\"--")
_CLUSTER = regex.compile(r"\s+|\X")
_INSIDE_A_WORD = regex.compile(r"(?<=\w)\w")
_GAPS = regex.compile("[ ‐-]")
_WORDS_SEARCHED_FOR_A_HINT = 5_000


def words(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def words_under(span: Span, all_words: Sequence[Span]) -> range:
    """Return the positions in `all_words` of the words that the span touches."""
    first = bisect_right(all_words, span.start, key=lambda word: word.end)
    return range(first, bisect_left(all_words, span.end, key=lambda word: word.start))


def find_phrase(text: str, phrase: str) -> list[Span]:
    """Return the phrase's occurrences. Having none is an error, unless the phrase is blank."""
    if (spans := occurrences(text, phrase)) or not phrase.strip():
        return spans
    hint = _hint(text, phrase.strip())
    raise InputError(f'the phrase "{_short(phrase)}" is not in the text. {hint}')


def occurrences(text: str, phrase: str) -> list[Span]:
    """Find every occurrence of a phrase, preferring whole words and then exact matches."""
    if not (phrase := phrase.strip()):
        return []
    exact = [Span(start, start + len(phrase)) for start in _starts(text, phrase)]
    if found := _whole_words(text, exact):
        return found
    loose = _loosely(text, phrase)
    return _whole_words(text, loose) or exact or loose or _retyped(text, phrase)


def _retyped(text: str, phrase: str) -> list[Span]:
    """Find a phrase that was retyped with other hyphens, or with closing punctuation."""
    wanted = _GAPS.sub("", _folded(phrase.rstrip(".,;:!?… "))[0])
    folded, offsets = _folded(text)
    if not wanted or wanted not in (squeezed := _GAPS.sub("", folded)):
        return []
    kept = [at for at, character in enumerate(folded) if character not in " -‐"]
    ends = ((kept[at], kept[at + len(wanted) - 1] + 1) for at in _starts(squeezed, wanted))
    pairs = ((offsets[start], offsets[end]) for start, end in ends)
    spans = [Span(start, end) for start, end in pairs if start is not None and end is not None]
    return _whole_words(text, spans)


def cuts_a_word(text: str, offset: int) -> bool:
    return bool(_INSIDE_A_WORD.match(text, offset))


def _whole_words(text: str, spans: list[Span]) -> list[Span]:
    return [it for it in spans if not (cuts_a_word(text, it.start) or cuts_a_word(text, it.end))]


def _starts(text: str, phrase: str) -> Iterator[int]:
    start = text.find(phrase)
    while start >= 0:
        yield start
        start = text.find(phrase, start + len(phrase))


def _loosely(text: str, phrase: str) -> list[Span]:
    (folded, offsets), (wanted, _) = _folded(text), _folded(phrase)
    pairs = ((offsets[start], offsets[start + len(wanted)]) for start in _starts(folded, wanted))
    return [Span(start, end) for start, end in pairs if start is not None and end is not None]


@lru_cache(maxsize=4)
def _folded(text: str) -> tuple[str, list[int | None]]:
    """Fold case, spacing, quote styles and accents, and map each offset back to the text."""
    parts: list[str] = []
    offsets: list[int | None] = []
    position = 0
    for cluster in _CLUSTER.findall(text):
        part = " " if cluster.isspace() else unicodedata.normalize("NFKD", cluster).casefold()
        parts.append(part)
        offsets += [position, *[None] * (len(part) - 1)]
        position += len(cluster)
    return "".join(parts).translate(_LOOKALIKES), [*offsets, position]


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
