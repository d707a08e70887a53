"""Telling, of several inputs, which are annotators of the same documents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from marklearn.corpus.readers.inputs import Input
from marklearn.corpus.record import Document
from marklearn.corpus.schema import text_id
from marklearn.progress import counted, note

# A document, the position of its input, and whether its record gave an id.
Entry = tuple[Document, int, bool]


class _Key(NamedTuple):
    """Equal for the versions of one document."""

    id: str | None
    text: str


def told_apart(inputs: Sequence[Input], read: Callable[[], Iterable[Entry]]) -> Iterator[Document]:
    """Name annotators after their paths, and part ids that collide by accident. Reads twice."""
    names = [str(each.path) for each in inputs]
    # Which inputs hold each document, under which annotator's name.
    holders: dict[_Key, list[tuple[int, str | None]]] = defaultdict(list)
    for document, position, has_id in read():
        holders[_key(document, has_id)].append((position, document.annotator))
    shared = {key for key, held in holders.items() if _in_several(held) and _names_one(key)}
    unnamed = {holder for key in shared for holder in _unnamed(holders[key])}
    accidents = _accidents(holders)
    if accidents:
        note(
            f"Found {counted(len(accidents), 'id')} standing for different texts in different "
            f'files, such as "{min(accidents)}". Each gets its file\'s name before it.'
        )

    repeats: Counter[tuple[_Key, int, str | None]] = Counter()
    for document, position, has_id in read():
        key, annotator = _key(document, has_id), document.annotator
        if key.id in accidents:
            document = replace(document, id=f"{names[holders[key][0][0]]}:{key.id}")
        elif key.id is None and key in shared:
            # A text that one annotator has twice is two documents.
            repeats[key, position, annotator] += 1
            count = repeats[key, position, annotator]
            document = replace(document, id=key.text + (f"-{count}" if count > 1 else ""))
        if (position, annotator) in unnamed:
            name = names[position] + (f":{annotator}" if annotator else "")
            document = replace(document, annotator=name)
        yield document


def _key(document: Document, has_id: bool) -> _Key:
    return _Key(str(document.id) if has_id else None, text_id(document.text))


def _names_one(key: _Key) -> bool:
    return key != (None, text_id(""))


def _in_several(held: Iterable[tuple[int, str | None]]) -> bool:
    return len({position for position, _ in held}) > 1


def _unnamed(held: list[tuple[int, str | None]]) -> Iterator[tuple[int, str | None]]:
    for position, name in held:
        # Every installation of a tool has a user number 1.
        if name is None or (name.isdigit() and _in_several(it for it in held if it[1] == name)):
            yield position, name


def _accidents(holders: dict[_Key, list[tuple[int, str | None]]]) -> set[str]:
    """The ids that stand for one text in one input and for another in the next."""
    firsts: dict[str, set[int]] = defaultdict(set)
    for key, held in holders.items():
        if key.id is not None:
            firsts[key.id].add(held[0][0])
    return {id for id, positions in firsts.items() if len(positions) > 1}
