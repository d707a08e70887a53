"""All that a model learns from, gathered in one way for `train`, retrain and the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from marklearn.corpus.loading import merge_and_report, read_labelled, read_unlabelled
from marklearn.corpus.merge import Strategy
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.readers.descriptions import read_colours
from marklearn.corpus.readers.project import TrainingSet, projects_among, read_records, training_set
from marklearn.corpus.record import Document, Label
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError
from marklearn.learners.settings import TrainConfig
from marklearn.model import training
from marklearn.model.teacher import read_teacher, renamed
from marklearn.model.trained import Model
from marklearn.terminal import muted


@dataclass(frozen=True)
class TrainingData:
    # For messages.
    source: str
    # People's merged labels, of every split.
    labelled: Sequence[Document]
    descriptions: Mapping[str, str]
    join_title: bool
    pile: Sequence[Document] = ()
    teacher: Sequence[Document] = ()
    # Documents besides the test split that the teacher's answers must not bring into training.
    held_out: Sequence[Document] = ()
    colours: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_project(
        cls,
        path: Path,
        merge: Strategy = "intersection",
        table: Mapping[str, str] | None = None,
        teacher: Sequence[Document] = (),
    ) -> Self:
        """Take a project's answers, classes and descriptions. `teacher` is from `answers_to`."""
        given = training_set(path, merge)
        described = given.describe(table or {})
        several = next((each for each in teacher if len(each.labels) > 1), None)
        if several and not given.multi_label:
            raise InputError(
                f"{several.origin}: the teacher gives several labels, and {path} takes one a "
                "document. Use a teacher that gives one."
            )
        classes = given.class_list.with_table(table) if table else given.class_list
        answers = [_shaped(each, given.multi_label) for each in teacher]
        answers = renamed(answers, classes.class_of)
        pile = given.pile if described and not teacher else []
        pile = for_several_labels(pile) if given.multi_label else pile
        return cls(str(path), given.documents, described, given.join_title, pile, answers)

    @classmethod
    def read(
        cls,
        paths: Sequence[Path],
        reading: ReadOptions,
        table: Mapping[str, str],
        merge: Strategy = "intersection",
        multi_label: bool = False,
        teacher: Path | None = None,
    ) -> Self:
        """Read files and projects. With descriptions or a teacher, they need hold no labels."""
        answers = answers_to(paths, teacher, reading) if teacher else []
        projects = [training_set(path, merge) for path in projects_among(paths)]
        colours = read_colours(reading.descriptions) if reading.descriptions else {}
        colours = {colour: str(_present(name, projects)) for colour, name in colours.items()}
        if len(paths) == len(projects) == 1 and (projects[0].multi_label or not multi_label):
            data = cls.of_project(paths[0], merge, table, answers)
            if data.labelled or not (teacher or data.descriptions):
                # This says where the annotators disagree, or that there are no answers yet.
                merge_and_report([*read_documents(paths)], merge)
            return replace(data, colours=colours)

        multi_label |= any(isinstance(each.label, tuple) for each in answers)
        labelled, pile = [], []
        if not (table or teacher) or _has_labels(paths, reading):
            labelled = read_labelled(paths, reading, merge, multi_label or None)
            _refuse_a_models_answers(labelled, reading)
        elif not teacher:
            pile = [each for path in paths for each in read_unlabelled(path, reading, [])]
        described = {} if projects else dict(table)
        for project in projects:
            own = project.describe(table).items()
            described |= {name: described.get(name) or text for name, text in own}
        if projects:
            labelled, answers = (
                renamed(each, lambda label: _present(label, projects))
                for each in (labelled, answers)
            )
        answers = [_shaped(each, True) for each in answers] if multi_label else answers
        # What learnt from one column goes on reading one.
        is_joined = all(each.join_title for each in projects) and len(reading.text_columns) != 1
        source = ", ".join(map(str, paths)) or "--descriptions"
        return cls(source, labelled, described, is_joined, pile, answers, colours=colours)

    def learnable(self) -> list[Document]:
        """Return people's training and validation documents, and say what is left out."""
        taught = bool(self.teacher)
        return training.drop_test_and_leaks(self.labelled, self.source, self.descriptions, taught)

    def train(self, config: TrainConfig, encoder: Encoder, **options: Any) -> Model:
        """Train with these descriptions. `options` are `title` and `show` of `training.train`."""
        # A project's descriptions stand in the way of no method.
        data = self if config.method == "auto" else replace(self, descriptions={})
        config = config.model_copy(update={"descriptions": dict(data.descriptions)})
        documents = data.learnable()
        with training.resumable(documents, config, encoder) as checkpoint:
            model = training.train(
                *(documents, config, encoder),
                unlabelled=self.pile,
                teacher=self.teacher,
                held_out=[*self.held_out, *(it for it in self.labelled if it.split == "test")],
                checkpoint=checkpoint,
                **options,
            )
        record = model.training.model_copy(update={"colours": dict(self.colours)})
        return replace(model, training=record, join_title=self.join_title)


def for_several_labels(documents: Sequence[Document]) -> list[Document]:
    """Give each document a tuple of labels. An empty one asks a pile for a multi-label model."""
    return [replace(each, label=each.labels) for each in documents]


def answers_to(
    paths: Sequence[Path], teacher: Path, reading: ReadOptions | None = None
) -> list[Document]:
    """Read a teacher's file, whose rows take their texts and splits from these files, if there."""
    if teacher.exists() and any(path.exists() and path.samefile(teacher) for path in paths):
        raise InputError(
            f"{teacher}: as DATA too, its answers would pass for people's. Name it only as the "
            "teacher."
        )
    projects = projects_among(paths)
    pile = [each for path in projects for each in read_records(path).values()]
    if files := [path for path in paths if path not in projects]:
        with muted():
            pile += read_documents(files, replace(reading or ReadOptions(), only_text=True))
    return read_teacher(teacher, pile)


def _refuse_a_models_answers(labelled: Sequence[Document], reading: ReadOptions) -> None:
    """What `ask` wrote would be scored against as people's labels, and lose its quotes."""
    if (reading.label_column or "label") != "label":
        return
    for each in labelled:
        if (
            each.extra.get("decided_by")
            and "evidence" in each.extra
            and "decision" not in each.extra
        ):
            raise InputError(
                f"{each.origin}: this is a model's answer. Name its file with --teacher. If people "
                'did check these, remove the column "decided_by".'
            )


def _has_labels(paths: Sequence[Path], reading: ReadOptions) -> bool:
    with muted():
        return bool(paths) and any(each.labels for each in read_documents(paths, reading))


def _present(label: Label, projects: Sequence[TrainingSet]) -> Label:
    """Return the name that a label has since its class was renamed or merged."""
    return next(filter(None, (project.class_of(label) for project in projects)), label)


def _shaped(answer: Document, multi_label: bool) -> Document:
    if answer.label is None:
        return answer
    return replace(answer, label=answer.labels) if multi_label else answer.with_single_label()
