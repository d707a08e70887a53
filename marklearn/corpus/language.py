"""Noticing texts that are not English, which the default encoder reads at chance."""

from collections.abc import Iterable
from itertools import islice

import regex

from marklearn.terminal import note

# English has one of these in about every six words, and other languages hardly any.
_COMMON = {"the", "and", "of", "with", "that", "this", "it", "you", "my", "not", "have", "from"}
_LEAST_SHARE = 0.01
# Fewer words, or texts that are only headings, may well lack them.
_LEAST_WORDS, _LEAST_WORDS_A_TEXT = 300, 10


def note_language(texts: Iterable[str]) -> None:
    """Name --language in a note, if the first texts do not look like English."""
    sample = [text[:2000] for text in islice(texts, 300)]
    joined = " ".join(sample).lower()
    words = regex.findall(r"\p{L}+", joined)
    is_other_script = 2 * len(regex.findall(r"\p{Latin}", joined)) < sum(map(len, words))
    is_prose = len(words) >= max(_LEAST_WORDS, _LEAST_WORDS_A_TEXT * len(sample))
    lacks_english = sum(word in _COMMON for word in words) < _LEAST_SHARE * len(words)
    if is_other_script or (is_prose and lacks_english):
        note(
            "The texts do not look like English, which is all that the default encoder reads. "
            "Train with --language and their code, such as de or zh."
        )
