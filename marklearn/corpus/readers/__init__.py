"""Reading documents from files and folders, in whichever format they are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from marklearn.corpus.readers.formats import FORMATS
from marklearn.corpus.readers.inputs import Input, find_inputs
from marklearn.corpus.readers.label_table import LabelTable
from marklearn.corpus.readers.parsing.source import ReadOptions
from marklearn.corpus.record import Document
from marklearn.corpus.schema import has_id, parse_prediction_input, parse_record, text_id
from marklearn.errors import InputError, describe_system_error
from marklearn.terminal import counted, note

# A document, the position of its input, and whether its record gave an id.
Entry = tuple[Document, int, bool]
__all__ = ["FORMATS", "ReadOptions", "detect_format", "files_read", "read_documents"]


class _Key(NamedTuple):
    """The id and text digest that all annotators' versions of a document share."""

    id: str | None
    text: str


def _resolve_ids(
    inputs: Sequence[Input], read: Callable[[], Iterable[Entry]]
) -> Iterator[Document]:
    """Name annotators after their paths, and make colliding ids distinct. This reads twice."""
    names = [str(each.path) for each in inputs]
    # Which inputs hold each document, under which annotator's name.
    holders: dict[_Key, list[tuple[int, str | None]]] = defaultdict(list)
    for document, position, is_named in read():
        holders[_key(document, is_named)].append((position, document.annotator))
    shared = {key for key, held in holders.items() if _in_several(held) and _is_identifying(key)}
    unnamed = {holder for key in shared for holder in _unnamed(holders[key])}
    collisions = _id_collisions(holders)
    if collisions:
        note(
            f"Found {counted(len(collisions), 'id')} standing for different texts in different "
            f'files, such as "{min(collisions)}". Each gets its file\'s name before it.'
        )

    repeats: Counter[tuple[_Key, int, str | None]] = Counter()
    for document, position, is_named in read():
        key, annotator = _key(document, is_named), document.annotator
        if key.id in collisions:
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


def _key(document: Document, is_named: bool) -> _Key:
    return _Key(str(document.id) if is_named else None, text_id(document.text))


def _is_identifying(key: _Key) -> bool:
    return key != (None, text_id(""))


def _in_several(held: Iterable[tuple[int, str | None]]) -> bool:
    return len({position for position, _ in held}) > 1


def _unnamed(held: list[tuple[int, str | None]]) -> Iterator[tuple[int, str | None]]:
    for position, name in held:
        # Every installation of a tool has a user number 1.
        if name is None or (name.isdigit() and _in_several(it for it in held if it[1] == name)):
            yield position, name


def _id_collisions(holders: dict[_Key, list[tuple[int, str | None]]]) -> set[str]:
    """Return the ids that stand for one text in one input and for another in the next."""
    firsts: dict[str, set[int]] = defaultdict(set)
    for key, held in holders.items():
        if key.id is not None:
            firsts[key.id].add(held[0][0])
    return {id for id, positions in firsts.items() if len(positions) > 1}


def read_documents(paths: Sequence[Path], options: ReadOptions | None = None) -> Iterator[Document]:
    """Stream the documents of files and folders, in order: one for each document and annotator."""
    options = options or ReadOptions()
    with _unreadable_explained():
        inputs = find_inputs(paths, options)
        labels = LabelTable(Path(options.labels), options.encoding) if options.labels else None
        entries = partial(_entries, inputs, labels, options.only_text)
        if len(inputs) > 1 and not options.only_text:
            yield from _resolve_ids(inputs, entries)
        else:
            yield from (document for document, _, _ in entries())


def files_read(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    with _unreadable_explained():
        files = [file.source.path for each in find_inputs(paths, options) for file in each.files]
    return [*files, Path(options.labels)] if options.labels else files


def detect_format(path: Path, options: ReadOptions | None = None) -> str:
    """Return the key in FORMATS of a file, or of most files in a folder."""
    with _unreadable_explained():
        inputs = find_inputs([path], options or ReadOptions())
        counts = Counter(file.format for each in inputs for file in each.files)
    # A file in which nothing was highlighted looks like plain text in any layout.
    return max(counts, key=lambda name: (name != "text", counts[name]))


def _entries(
    inputs: Sequence[Input], labels: LabelTable | None, only_text: bool
) -> Iterator[Entry]:
    number, parse = 0, parse_prediction_input if only_text else parse_record
    for position, each in enumerate(inputs):
        for origin, record in each.records():
            number += 1
            document = parse(record, origin, number)
            yield labels.label(document) if labels else document, position, has_id(record)
    if labels:
        labels.check_used()


@contextmanager
def _unreadable_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{describe_system_error(error)} Check the path, and that you may read it."
        ) from None
