"""A project file as data: its answers, its pile, its random sample and what a model learns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from marklearn.corpus.class_list import ClassList
from marklearn.corpus.merge import Strategy, merge
from marklearn.corpus.read_report import COPY, DUPLICATE
from marklearn.corpus.readers.parsing.shapes import Located, with_extras
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.project.assignments import Assignment, counting
from marklearn.project.file import is_project
from marklearn.project.records import Content

SUFFIX = ".marklearn"
# Why a record is not in the pile of a check sample.
LEARNT = "learnt"
_RECORDS_AT_ONCE = 200
# How many unlabelled documents descriptions are measured against, and how much of each is read.
_PILE_DOCUMENTS, _PILE_CHARACTERS = 50, 5000


def recognises(source: Source) -> bool:
    return is_project(source.start)


def read(source: Source) -> Iterator[Located]:
    """Yield the answers, or for predicting the whole pile."""
    path = source.path
    if source.options.only_text:
        with Project.open(path) as project:
            # A review's copies are the same paper again, and any other pile's are more messages.
            numbers = [it.number for it in project.records.all() if it.left_out != DUPLICATE]
        return (_located(path, each) for each in stream_contents(path, numbers))
    with Project.open(path) as project:
        records = _answered_records(project, _counting(project))
    if not records:
        raise InputError(
            f"{path}: no document has a label yet. Give some with `marklearn annotate`."
        )
    return iter(records)


def projects_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and recognises(Source(path, ReadOptions()))]


def stream_contents(path: Path, numbers: Sequence[int]) -> Iterator[Content]:
    """Yield these records. Short transactions let answers be saved meanwhile."""
    for start in range(0, len(numbers), _RECORDS_AT_ONCE):
        with Project.open(path) as project:
            contents = project.records.contents(numbers[start : start + _RECORDS_AT_ONCE])
        yield from contents


def document_of(path: Path, content: Content) -> Document:
    origin, record = _located(path, content)
    return parse_record(record, origin, content.number)


def read_records(path: Path) -> dict[int, Document]:
    """Return every record by its number, copies too, without answers."""
    with Project.open(path) as project:
        numbers = [each.number for each in project.records.all()]
    return {each.number: document_of(path, each) for each in stream_contents(path, numbers)}


def answered(project: Project, answers: Iterable[Assignment] | None = None) -> list[Document]:
    """Return a document for each of these answers, or else for each one that counts."""
    records = _answered_records(project, _counting(project) if answers is None else answers)
    return [parse_record(record, origin, n) for n, (origin, record) in enumerate(records, 1)]


def origin_of(path: Path, id: str) -> str:
    return f'{path}, document "{id}"'


@dataclass(frozen=True)
class Sample:
    """These are a project's answers, one for each record, so a repeated text has several."""

    # Those that are a uniform random sample of the pile as it came, and the rest.
    drawn: list[Document]
    others: list[Document]
    # The records that the sample lacks, since annotators skipped them or gave no majority.
    skipped: int
    # The repeats that an earlier version counted and did not keep. The sample has none of them.
    unlisted_repeats: int
    # The records that could not be drawn, since the model that is checked has learnt them.
    withheld: list[Document]


def random_sample(path: Path) -> Sample:
    with Project.open(path) as project:
        with_copies = project.settings["goal"] != "screen"
        in_sample = set(project.records.random_sample(with_copies))
        records = [each for each in project.records.all() if with_copies or not each.left_out]
        merged = {str(each.id): each for each in merge(answered(project), "union").documents}
        assignments = project.assignments.by_document()
        unlisted = sum(each.left_out.get(COPY, 0) for each in project.searches.all())
        learnt = project.records.contents(it.number for it in records if it.left_out == LEARNT)
    ids = {each.number: each.id for each in records}
    drawn, others, skipped = list[Document](), list[Document](), 0
    for record in records:
        number, is_drawn = record.copy_of or record.number, record.number in in_sample
        if document := merged.get(ids[number]):
            own = replace(document, id=record.id) if record.copy_of else document
            (drawn if is_drawn else others).append(own)
        elif is_drawn:
            skipped += any(each.outcome != "open" for each in assignments[number])
    return Sample(drawn, others, skipped, unlisted, [document_of(path, it) for it in learnt])


@dataclass(frozen=True)
class TrainingSet:
    """This is all that a model learns from a project, whether the page or `train` makes it."""

    # The merged answers. There may be none.
    documents: list[Document]
    class_list: ClassList
    multi_label: bool
    join_title: bool
    # A few random documents, to measure descriptions against until two classes have answers.
    pile: list[Document]

    @property
    def classes(self) -> list[str]:
        return list(self.class_list.labels)

    @property
    def descriptions(self) -> dict[str, str]:
        """A description for every class, which may be empty, unless none has one."""
        return _every_description(self.class_list)

    def class_of(self, name: object) -> str | None:
        """Return the class that has this name, or had it before it was renamed or merged."""
        return self.class_list.class_of(name)

    def describe(self, table: Mapping[str, str]) -> dict[str, str]:
        """Return `descriptions` as they would be if `annotate` were given this table."""
        return _every_description(self.class_list.with_table(table) if table else self.class_list)


def training_set(path: Path, strategy: Strategy = "intersection") -> TrainingSet:
    with Project.open(path) as project:
        settings, answers = project.settings, answered(project)
        documents = merge([each for each in answers if each.text.strip()], strategy).documents
        has_two = len({label for each in documents for label in each.labels}) > 1
        texts = project.records.texts([] if has_two else project.records.shuffled(_PILE_DOCUMENTS))
    pile = [Document(number, text.lstrip()[:_PILE_CHARACTERS]) for number, text in texts.items()]
    classes = ClassList.of(settings)
    return TrainingSet(documents, classes, settings["multi_label"], settings["join_title"], pile)


def _every_description(classes: ClassList) -> dict[str, str]:
    given = classes.descriptions
    return {label: given.get(label, "") for label in classes.labels} if given else {}


def _counting(project: Project) -> list[Assignment]:
    grouped = project.assignments.by_document().values()
    return sorted(each for own in grouped for each in counting(own))


def _located(path: Path, content: Content) -> Located:
    return origin_of(path, content.id), content.fields | {"text": content.text}


def _answered_records(project: Project, answers: Iterable[Assignment]) -> list[Located]:
    answers, multi_label = list(answers), project.settings.get("multi_label")
    contents = project.records.contents(each.document for each in answers)
    by_number = {each.number: each for each in contents}
    records = []
    for answer in answers:
        content = by_number[answer.document]
        given = content.fields
        # Highlights that came with the document were only where the annotator started from.
        given.pop("rationales", None)
        ours: dict[str, Any] = {
            "text": content.text,
            "label": answer.labels if multi_label else answer.labels[0],
            "rationales": answer.highlights,
            "annotator": answer.author,
            **{name: getattr(answer, name) for name in ("suggestion", "seconds", "drawn")},
        }
        records.append((origin_of(project.path, content.id), with_extras(ours, given)))
    return records
