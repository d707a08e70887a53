"""Other forms of a task, to show whether a learner leans on what the suite's tasks share.

Most of those have one large class without highlights, and whole sentences highlighted.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from marklearn.corpus.record import Document, Label, Span
from marklearn.corpus.words import words, words_under
from marklearn.encoders.base import EncodedCorpus
from marklearn.study.protocol.budgets import shuffled

FORMS = AS_IT_IS, EVEN, SHORT = "as it is", "even classes", "short highlights"
PHRASE_WORDS = 4


def in_form(
    form: str, pool: EncodedCorpus, held_out: EncodedCorpus, seed: int
) -> tuple[EncodedCorpus, EncodedCorpus]:
    """Return the training pool and the held-out documents in one of FORMS."""
    if form == EVEN:
        return even(pool, seed), even(held_out, seed)
    return (short(pool) if form == SHORT else pool), held_out


def even(corpus: EncodedCorpus, seed: int) -> EncodedCorpus:
    """Keep as many documents of each class as the smallest has. Multi-label tasks stay whole."""
    documents = corpus.documents
    if isinstance(documents[0].label, tuple):
        return corpus
    sizes, order = Counter(each.label for each in documents), shuffled(documents, f"even {seed}")
    by_class = ([index for index in order if documents[index].label == label] for label in sizes)
    return corpus.take(sorted(i for own in by_class for i in own[: min(sizes.values())]))


def short(pool: EncodedCorpus) -> EncodedCorpus:
    """Cut a document's highlights to one phrase for each of its labels.

    As a person would, it takes the most telling one: that whose words, where they occur in the
    pool, are most often highlighted for the label.
    """
    occurs = Counter(word for each in pool.documents for word in set(_words(each.text)[1]))
    marked: Counter[tuple[Label, str]] = Counter()
    for each in pool.documents:
        texts = _words(each.text)[1]
        marked.update({(c, texts[i]) for c in each.labels for own in _under(each, c) for i in own})

    def cut(document: Document, label: Label) -> Iterator[Span]:
        places, texts = _words(document.text)
        spans = _under(document, label)
        rates = {i: marked[label, texts[i]] / (occurs[texts[i]] + 2) for own in spans for i in own}
        phrases = [own[at : at + PHRASE_WORDS] for own in spans for at in range(len(own))]
        if best := max(phrases, key=lambda own: sum(map(rates.__getitem__, own)), default=None):
            yield Span(places[best[0]].start, places[best[-1]].end, label)

    documents = [
        replace(each, rationales=tuple(span for label in each.labels for span in cut(each, label)))
        for each in pool.documents
    ]
    return replace(pool, documents=documents)


def _under(document: Document, label: Label) -> list[range]:
    """Return the positions of the words under each of the label's highlights."""
    return [words_under(span, _words(document.text)[0]) for span in document.rationales_for(label)]


@lru_cache(maxsize=2000)
def _words(text: str) -> tuple[list[Span], list[str]]:
    places = words(text)
    return places, [text[word.start : word.end].casefold() for word in places]
