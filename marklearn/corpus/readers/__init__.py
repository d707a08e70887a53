"""Reading documents from files and folders, in whichever format they are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from marklearn.corpus.read_report import DUPLICATE, ReadReport
from marklearn.corpus.readers.citations.duplicates import find_duplicates
from marklearn.corpus.readers.citations.exports import EXPORT_FORMATS
from marklearn.corpus.readers.descriptions import read_colours, read_descriptions
from marklearn.corpus.readers.formats import FORMATS
from marklearn.corpus.readers.inputs import Input, Item, find_inputs
from marklearn.corpus.readers.label_table import LabelTable
from marklearn.corpus.readers.legend import Legend
from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.decoding import readable
from marklearn.corpus.readers.parsing.source import ReadOptions
from marklearn.corpus.reasons import UNREADABLE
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
    names = [readable(str(each.path)) for each in inputs]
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


def read_documents(
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    report: ReadReport | None = None,
    in_memory: bool = False,
) -> Iterator[Document]:
    """Stream the documents of files and folders, in order: one for each document and annotator.

    What is left out goes into `report`, and is reported when the stream ends. Bad rows are then
    listed in one InputError, unless the options say to skip them. With `in_memory` the files are
    parsed once, where finding duplicates and ids would take several passes.
    """
    options, report = options or ReadOptions(), report or ReadReport()
    with _unreadable_explained():
        inputs = find_inputs(paths, options, report)
        labels = LabelTable(Path(options.labels), options.encoding) if options.labels else None
        legend = _legend(inputs, labels, options)
        entries: Callable[[], Iterable[Entry]]
        entries = partial(_entries, inputs, labels, legend, options, report)
        if in_memory:
            entries = list(entries()).__iter__
        read = [each for each in inputs if not each.is_stray]
        if options.deduplicate or (options.deduplicate is None and _are_exports(read, options)):
            duplicates = find_duplicates((each[:2] for each in entries()), not options.only_text)
            entries = partial(_without, duplicates, entries, report)
        if len(read) > 1 and not options.only_text:
            yield from _resolve_ids(inputs, entries)
        else:
            yield from (document for document, _, _ in entries())
    report.show()
    if not options.only_text:
        legend.note_unused(report)


def files_read(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    with _unreadable_explained():
        inputs = find_inputs(paths, options, ReadReport())
    files = [file.source.path for each in inputs for file in each.files if not file.refusal]
    return [*filter(Path.exists, files), *options.tables]


def detect_format(path: Path, options: ReadOptions | None = None) -> str:
    """Return the key in FORMATS of a file, or of most files in a folder."""
    counts: Counter[str] = Counter()
    with _unreadable_explained():
        for each in find_inputs([path], options or ReadOptions(), ReadReport()):
            for file in each.files:
                with suppress(*(InputError, OSError) if each.is_lenient else ()):
                    counts[file.format] += 1
    # A file in which nothing was highlighted looks like plain text in any layout.
    return max(counts, key=lambda name: (name != "text", counts[name]), default="text")


def parse_item(
    item: Item, number: int, options: ReadOptions, report: ReadReport, legend: Legend | None = None
) -> Document | None:
    """Check the `number`th record of a reading. A bad one goes into the report instead."""
    origin, record, original = item
    if original:
        record = (legend or Legend()).labelled(record, origin, report)
    try:
        if not options.only_text:
            return parse_record(record, origin, number)
        document = parse_prediction_input(record, origin, number)
        return replace(document, original=original) if original else document
    except InputError as error:
        cause = str(error).removeprefix(f"{origin}: ")
    if original:
        report.leave_out(origin, UNREADABLE, cause)
        row = {name: record.get(name) for name in ("id", "label", "split")}
        unreadable = Item(origin, row | {"text": "", UNREADABLE: cause})
        return parse_item(unreadable, number, options, report)
    with suppress(InputError):
        parse_record(record | {"rationales": None}, origin, number)
        report.advice = "To read no rationales at all, pass --rationales-column none."
    report.reject(origin, cause, options.skip_bad_rows)
    return None


def _legend(inputs: Sequence[Input], labels: LabelTable | None, options: ReadOptions) -> Legend:
    """Return the legend of the classes that the folders and the tables name."""
    if options.only_text:
        return Legend()
    folders = {file.fields.get("label") or "" for each in inputs for file in each.files}
    classes = [*sorted(folders), *sorted(labels.classes if labels else (), key=str)]
    if not options.descriptions:
        return Legend({}, classes, options.highlight_labels)
    table = Path(options.descriptions)
    return Legend(read_colours(table), [*classes, *read_descriptions(table)], True)


def _entries(
    inputs: Sequence[Input],
    labels: LabelTable | None,
    legend: Legend,
    options: ReadOptions,
    report: ReadReport,
) -> Iterator[Entry]:
    items = ((position, it) for position, each in enumerate(inputs) for it in each.items(report))
    for number, (position, item) in enumerate(items, start=1):
        if document := parse_item(item, number, options, report, legend):
            report.has_good_row |= bool(document.text or not document.unread)
            if document.unread and document.text.strip():
                report.add_partly_read(document.origin, document.unread)
            elif document.unread:
                report.leave_out(document.origin, UNREADABLE, document.unread)
            yield labels.label(document) if labels else document, position, has_id(item.record)
    report.raise_errors()
    if labels:
        labels.check_used()


def _are_exports(inputs: Sequence[Input], options: ReadOptions) -> bool:
    """Tell whether there are several inputs, and one is a literature search: RIS, or has DOIs."""
    for file in (each.files[0] for each in inputs if len(inputs) > 1):
        # An error is for the reading itself to report.
        with suppress(InputError, OSError):
            if file.format in EXPORT_FORMATS:
                return True
            # What was stored before titles were joined reads its tables as it did.
            is_table = options.join_title and file.format in ("csv", "tsv", "xlsx")
            first = next(file.items(), None) if is_table else None
            if first and columns.first_named(columns.DOIS, first.record):
                return True
    return False


def _without(
    duplicates: dict[int, str], read: Callable[[], Iterable[Entry]], report: ReadReport
) -> Iterator[Entry]:
    for number, entry in enumerate(read()):
        if number in duplicates:
            report.leave_out(entry[0].origin, DUPLICATE, f"a duplicate of {duplicates[number]}")
        else:
            yield entry


@contextmanager
def _unreadable_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{describe_system_error(error)} Check the path, and that you may read it."
        ) from None
