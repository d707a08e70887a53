"""The model in the loop: refitting it, choosing the next documents, and making suggestions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from marklearn.annotate.advice import Advice, Doubts, Suggestion, whole_words
from marklearn.annotate.candidates import Candidates
from marklearn.annotate.disputes import Disputes
from marklearn.annotate.options import Setup
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import parse_record
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.words import words
from marklearn.errors import InputError
from marklearn.learners.metrics import confidence
from marklearn.learners.selection import most_instructive
from marklearn.model.label_issues import label_probabilities
from marklearn.model.profiles import class_profiles
from marklearn.model.storage import save_model
from marklearn.model.trained import Model, Prediction
from marklearn.model.training_data import TrainingData, answers_to
from marklearn.project import Project
from marklearn.project.records import Content
from marklearn.terminal import muted

# How many choices stand ready, and for how many of them and of the random draws a prediction does.
_RANKED, _PREDICTED = 50, 6
_LATEST_ASSIGNED, _EXAMPLES = 500, 3
_HIGHLIGHTS_PER_LABEL, _LEAST_WEIGHT = 3, 0.5
_TOO_FEW = "Label documents of two classes first."


class ActiveLearner:
    """Learn from a labelling project's answers, and advise its server."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._splitter = setup, Splitter(setup.language)
        self._encoder = setup.open_encoder()
        self._candidates = Candidates(setup.project, self._encoder, self._splitter)
        self._generator = np.random.default_rng(0)
        self._model: Model | None = None
        # What the model was trained on, and people's part of that.
        self._data: TrainingData | None = None
        self._learnt: list[Document] = []
        # The documents that are on a page now, and the next random ones.
        self._ahead: list[int] = []
        with muted():
            self._teacher = answers_to([setup.project], setup.teacher) if setup.teacher else []
        self._disputes = Disputes(setup.project, self._teacher)
        self._obstacle = _TOO_FEW
        # Whether there are candidates left to encode.
        self.is_reading = setup.order == "active"

    def refit(self) -> None:
        """Train on the answers as they stand."""
        with Project.open(self._setup.project) as project:
            if project.settings["is_check"]:
                self.is_reading, self._obstacle = False, "A check sample trains none."
                return
            self._candidates.move_on(set(project.assignments.documents()))
            drawn = [number for number, _ in project.records.next_shuffled(_PREDICTED)]
            ahead = project.records.texts([*project.assignments.open_documents(), *drawn])
        self.is_reading = self._setup.order == "active"
        data, texts = self._read(), set(ahead.values())
        # The accuracy would flatter a model that had learnt the teacher's answers to these.
        rest = [each for each in data.teacher if each.text not in texts]
        if _has_two_classes(rest):
            data = replace(data, teacher=rest)
        taught = {each.text for each in data.teacher}
        self._ahead = [number for number, text in ahead.items() if text not in taught]
        if data == self._data:
            return
        try:
            with muted():
                learnt = data.learnable()
        except InputError as error:
            self._model, self._data, self._learnt = None, None, []
            # The pile's own `split` column can stand in the way of two classes too.
            self._obstacle = str(error) if _has_two_classes(data.labelled) else _TOO_FEW
            return
        # Tuning and telling words would slow every refit, so they wait until they are asked for.
        with muted():
            self._model = data.train(
                self._setup.frozen().model_copy(update={"card_examples": 0}), self._encoder
            )
        self._data, self._learnt = data, learnt

    def _read(self) -> TrainingData:
        with muted():
            return TrainingData.of_project(
                self._setup.project, self._setup.merge, teacher=self._teacher
            )

    def read_on(self) -> None:
        self.is_reading = self._candidates.grow() and not self._candidates.is_full

    def save(self) -> int:
        """Write the model that `train` would, and return how many of people's documents it has."""
        model, data = self._latest_model(), self._read()
        if data != self._data or self._setup.card_examples or self._setup.finetune == "auto":
            with muted():
                model = data.train(self._setup, self._encoder)
        save_model(model, self._setup.model)
        return len(self._learnt)

    def describe(self) -> list[dict[str, Any]]:
        """Return each class's label, telling words and example sentences."""
        model = self._latest_model()
        assert self._data
        taught = [each for each in self._data.teacher if each.label is not None]
        documents = [each for each in [*self._learnt, *taught] if each.split in ("train", None)]
        corpus = model.encode(documents or self._data.pile, self._encoder)
        profiles = zip(model.classes, class_profiles(model, corpus, _EXAMPLES), strict=True)
        return [{"label": str(label), **each.model_dump()} for label, each in profiles]

    def doubts(self) -> Doubts:
        """Judge each answer by the model of the fold that left it out."""
        model = self._latest_model()
        if (rows := model.predictor.out_of_fold) is None:
            return {}
        with Project.open(self._setup.project) as project:
            numbers = {each.id: each.number for each in project.records.all()}
        learnt = [each for each in self._learnt if each.split == "train"]
        judged = zip(learnt, label_probabilities(model, learnt), rows, strict=False)
        return {
            numbers[str(document.id)]: (float(probability), _labels(model, row))
            for document, probability, row in judged
            if not np.isnan(probability)
        }

    def _latest_model(self) -> Model:
        self.refit()
        if not self._model:
            raise InputError(f"There is no model yet. {self._obstacle}")
        return self._model

    def advise(self) -> Advice:
        model, data, ranking = self._model, self._data, self._ranking()
        teacher = model.training.teacher if model else None
        if model and data and teacher and self._setup.order == "active":
            disputed = self._disputes.among(data.teacher, model)[:_RANKED]
            ranking = [*dict.fromkeys([*disputed, *ranking])]
        return Advice(
            learnt=len(self._learnt),
            taught=teacher.answers if teacher else 0,
            is_described=bool(data and data.descriptions),
            candidates=len(self._candidates.numbers),
            is_reading=self.is_reading,
            ranking=ranking,
            suggestions=self._suggestions(ranking[:_PREDICTED]),
        )

    def _ranking(self) -> list[int]:
        if not (corpus := self._candidates.corpus):
            return []
        # Open and skipped documents count too: another like them would teach no more.
        with Project.open(self._setup.project) as project:
            texts = project.records.texts(project.assignments.documents()[-_LATEST_ASSIGNED:])
        means, numbers = corpus.document_means, self._candidates.numbers
        seen = self._candidates.encode(texts).document_means if texts else means[:0]
        probabilities = self._model.predictor.probabilities(corpus) if self._model else None
        order = most_instructive(means, seen, probabilities, self._generator)
        return [numbers[index] for index in order[:_RANKED]]

    def _suggestions(self, chosen: list[int]) -> dict[int, Suggestion]:
        """Predict the documents that are on a page now, and those that can come next."""
        if not self._model:
            return {}
        with Project.open(self._setup.project) as project:
            rows = project.records.contents([*self._ahead, *chosen])
        predictions = self._model.predict(
            [*map(_document, rows)], self._encoder, explain=True, read_all=True
        )
        return {
            row.number: _suggestion(self._model, row.text, prediction)
            for row, prediction in zip(rows, predictions, strict=True)
            if prediction
        }


def _has_two_classes(documents: Sequence[Document]) -> bool:
    return len({label for each in documents for label in each.labels}) > 1


def _labels(model: Model, probabilities: np.ndarray) -> list[str]:
    return [str(model.classes[index]) for index in model.claims(probabilities[None])[1]]


def _suggestion(model: Model, text: str, prediction: Prediction) -> Suggestion:
    probabilities = prediction.probabilities
    labels, all_words = _labels(model, probabilities), words(text)
    highlights = []
    for label in labels:
        evidence = [each for each in prediction.evidence if each.get("label", label) == label]
        for each in evidence[:_HIGHLIGHTS_PER_LABEL]:
            if each["weight"] >= _LEAST_WEIGHT * evidence[0]["weight"]:
                span = Span(each["start"], each["end"])
                highlights += whole_words(span, all_words, label if model.multi_label else None)
    sure = confidence(probabilities, model.multi_label)
    return Suggestion(labels=labels, confidence=float(sure), highlights=highlights)


def _document(content: Content) -> Document:
    record = {"text": content.text, "sentences": content.fields.get("sentences")}
    return parse_record(record, content.id, content.number)
