"""What counts as a word when highlights are compared."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import regex

from marklearn.corpus.record import Span

# Scripts written without spaces, and symbols such as emoji, count one word a character.
_SINGLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}]"
_LETTER = rf"[\w--{_SINGLE}]"
_WORD = regex.compile(rf"(?={_SINGLE})\X|{_LETTER}+(?:['’]{_LETTER}+)*", regex.VERSION1)


def words(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def words_under(span: Span, all_words: Sequence[Span]) -> range:
    """The positions in `all_words` of the words that the span touches."""
    first = bisect_right(all_words, span.start, key=lambda word: word.end)
    return range(first, bisect_left(all_words, span.end, key=lambda word: word.start))
