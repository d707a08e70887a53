"""Which words a model may keep: none that one document alone has, such as a name or a PIN."""

from collections import Counter
from collections.abc import Iterable, Sequence

from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.record import Document
from marklearn.corpus.words import words, words_under
from marklearn.encoders.terms import folded

# A text and its copy are one document. What stands in more copies than that is a form letter.
_MOST_COPIES = 2


def words_of(text: str) -> list[str]:
    return [folded(text[word.start : word.end]) for word in words(text)]


def shared_words(documents: Sequence[Document]) -> set[str]:
    """Return the words that several documents have."""
    first_group: dict[str, int] = {}
    shared, holders = set(), Counter[str]()
    for document, group in zip(documents, near_copy_groups(documents).tolist(), strict=True):
        holders.update(own := set(words_of(document.text)))
        shared |= {word for word in own if first_group.setdefault(word, group) != group}
    return shared | {word for word, count in holders.items() if count > _MOST_COPIES}


def highlighted_words(documents: Iterable[Document]) -> set[str]:
    found = set()
    for document in (each for each in documents if each.rationales):
        places = words(document.text)
        under = (places[i] for span in document.rationales for i in words_under(span, places))
        found |= {folded(document.text[word.start : word.end]) for word in under}
    return found
