"""The model in the loop: refitting it, choosing the next documents, and making suggestions."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from marklearn.annotate.assignments import FIRST_ACTIVE_LOT
from marklearn.annotate.background import Advice, Suggestion
from marklearn.annotate.options import Setup
from marklearn.annotate.summary import answered
from marklearn.corpus.merge import merge
from marklearn.corpus.readers.project import UNDEALT, settings_of, transaction
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import parse_record
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.words import words, words_under
from marklearn.encoders.base import EncodedCorpus, Encoder, encode_documents
from marklearn.errors import InputError
from marklearn.learners.metrics import confidence
from marklearn.learners.selection import most_instructive
from marklearn.model.label_issues import LabelIssue, find_label_issues
from marklearn.model.storage import save_model
from marklearn.model.trained import Model, Prediction
from marklearn.model.training import drop_test_and_leaks, train
from marklearn.project.answers import Highlight
from marklearn.terminal import muted

# They bound the learner's memory, and the time that a ranking takes.
MOST_DOCUMENTS, _MOST_SENTENCES = 2000, 20_000
# Little enough that a refit never waits long for it.
_SLICE_DOCUMENTS, _SLICE_CHARACTERS = 25, 5000
_PAST_EVERY_LOT = 2**63 - 1
# How many choices stand ready, and for how many of them and of the random draws a prediction does.
_RANKED, _PREDICTED = 50, 6
_LATEST_DEALT, _PILE_DOCUMENTS = 500, 50
_HIGHLIGHTS_PER_LABEL, _LEAST_WEIGHT = 3, 0.5
_TOO_FEW = "Label documents of two classes first."


class Candidates:
    """This is the window of encoded documents among which the next ones are chosen."""

    def __init__(self, project: Path, encoder: Encoder, splitter: Splitter) -> None:
        self._project, self._encoder, self._splitter = project, encoder, splitter
        self.corpus: EncodedCorpus | None = None
        self._lot = _PAST_EVERY_LOT

    @property
    def numbers(self) -> list[int]:
        return [int(each.id) for each in self.corpus.documents] if self.corpus else []

    @property
    def is_full(self) -> bool:
        sentences = self.corpus.bounds[-1] if self.corpus else 0
        return len(self.numbers) >= MOST_DOCUMENTS or sentences >= _MOST_SENTENCES

    def encode(self, rows: Sequence[sqlite3.Row]) -> EncodedCorpus:
        documents = [self._splitter.with_sentences(_beginning(row)) for row in rows]
        return encode_documents(self._encoder, documents)

    def grow(self) -> bool:
        """Encode one more slice, and return whether the pile had one."""
        rows = self._next_slice()
        if not rows:
            self._lot = _PAST_EVERY_LOT
            rows = self._next_slice()
        if not rows:
            return False
        added = self.encode(rows)
        if self.corpus:
            parts = [self.corpus.vectors, added.vectors]
            vectors = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
            documents = [*self.corpus.documents, *added.documents]
            added = replace(added, documents=documents, vectors=vectors)
        self.corpus, self._lot = added, rows[-1]["lot"]
        return True

    def move_on(self, dealt: Collection[int]) -> None:
        """Let go of what has been dealt, and make room for documents not yet considered."""
        numbers, oldest = self.numbers, _SLICE_DOCUMENTS if self.is_full else 0
        kept = [index for index in range(oldest, len(numbers)) if numbers[index] not in dealt]
        self.corpus = self.corpus.take(kept) if self.corpus and kept else None

    def _next_slice(self) -> list[sqlite3.Row]:
        query = f"""
            SELECT number, lot, text FROM documents WHERE lot >= ? AND lot < ? AND {UNDEALT}
            AND number NOT IN (SELECT value FROM json_each(?)) ORDER BY lot DESC LIMIT ?
        """
        values = (FIRST_ACTIVE_LOT, self._lot, json.dumps(self.numbers), _SLICE_DOCUMENTS)
        rows, characters = [], 0
        with transaction(self._project) as database:
            for row in database.execute(query, values):
                rows.append(row)
                if (characters := characters + len(row["text"])) >= _SLICE_CHARACTERS:
                    break
        return rows


class ActiveLearner:
    """Learn from a labelling project's answers, and advise its server."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._splitter = setup, Splitter(setup.language)
        self._encoder = setup.open_encoder()
        self._candidates = Candidates(setup.project, self._encoder, self._splitter)
        self._generator = np.random.default_rng(0)
        self._model: Model | None = None
        self._learnt: list[Document] = []
        self._config = setup
        self._doubts: list[LabelIssue] | None = None
        self._obstacle = _TOO_FEW
        # Whether there are candidates left to encode.
        self.is_reading = setup.order == "active"

    def refit(self) -> None:
        """Train as `train` would, on the answers as they stand."""
        with transaction(self._setup.project) as database:
            dealt = {number for (number,) in database.execute("SELECT document FROM turns")}
            settings = settings_of(database)
        self._candidates.move_on(dealt)
        self.is_reading = self._setup.order == "active"
        given = settings["descriptions"]
        described = {label: given.get(label, "") for label in settings["labels"]} if given else {}
        merged = merge(answered(self._setup.project), self._setup.merge).documents
        has_two = len({label for each in merged for label in each.labels}) > 1
        try:
            with muted():
                documents = drop_test_and_leaks(merged, str(self._setup.project), described)
        except InputError as error:
            self._model, self._learnt = None, []
            # The pile's own `split` column can stand in the way of two classes too.
            self._obstacle = str(error) if has_two else _TOO_FEW
            return
        if not self._model or (documents, described) != (self._learnt, self._config.descriptions):
            self._config = self._setup.model_copy(update={"descriptions": described})
            pile = [] if has_two else self._pile()
            self._model = train(documents, self._config, self._encoder, unlabelled=pile)
            self._learnt, self._doubts = documents, None

    def _pile(self) -> list[Document]:
        """Return a few random documents, against which descriptions are measured at first."""
        query = "SELECT number, text FROM documents ORDER BY lot LIMIT ?"
        with transaction(self._setup.project) as database:
            return [*map(_beginning, database.execute(query, (_PILE_DOCUMENTS,)))]

    def read_on(self) -> None:
        self.is_reading = self._candidates.grow() and not self._candidates.is_full

    def save(self) -> int:
        """Write the model, and return the number of documents that it has learnt from."""
        save_model(self._latest_model(), self._setup.model)
        return len(self._learnt)

    def doubts(self) -> dict[int, tuple[float, list[str]]]:
        """Return, by document, each doubted answer's probability and the model's own labels."""
        self._latest_model()
        if self._doubts is None:
            self._doubts = find_label_issues(self._learnt, self._encoder)
        with transaction(self._setup.project) as database:
            query = "SELECT id, document FROM turns JOIN documents ON documents.number = document"
            numbers = dict(database.execute(query).fetchall())
        return {
            numbers[str(each.document.id)]: (each.probability, [str(each.predicted)])
            for each in self._doubts
        }

    def _latest_model(self) -> Model:
        self.refit()
        if not self._model:
            raise InputError(f"There is no model yet. {self._obstacle}")
        return self._model

    def advise(self) -> Advice:
        ranking = self._ranking()
        return Advice(
            learnt=len(self._learnt),
            is_described=bool(self._model and self._config.descriptions),
            candidates=len(self._candidates.numbers),
            is_reading=self.is_reading,
            ranking=ranking,
            suggestions=self._suggestions(ranking[:_PREDICTED]),
        )

    def _ranking(self) -> list[int]:
        if not (corpus := self._candidates.corpus):
            return []
        # Open and skipped documents count too: another like them would teach no more.
        query = """
            SELECT number, text FROM documents
            WHERE number IN (SELECT document FROM turns ORDER BY number DESC LIMIT ?)
        """
        with transaction(self._setup.project) as database:
            rows = database.execute(query, (_LATEST_DEALT,)).fetchall()
        means, numbers = corpus.document_means, self._candidates.numbers
        seen = self._candidates.encode(rows).document_means if rows else means[:0]
        probabilities = self._model.predictor.probabilities(corpus) if self._model else None
        order = most_instructive(means, seen, probabilities, self._generator)
        return [numbers[index] for index in order[:_RANKED]]

    def _suggestions(self, chosen: list[int]) -> dict[int, Suggestion]:
        """Predict the documents that are on a page now, and those that can come next."""
        if not self._model:
            return {}
        query = f"""
            SELECT * FROM documents WHERE number IN (
                SELECT document FROM standing WHERE outcome = 'open'
                UNION SELECT value FROM json_each(?)
                UNION SELECT * FROM (
                    SELECT number FROM documents WHERE {UNDEALT} ORDER BY lot LIMIT ?
                )
            )
        """
        with transaction(self._setup.project) as database:
            rows = database.execute(query, (json.dumps(chosen), _PREDICTED)).fetchall()
        predictions = self._model.predict([*map(_document, rows)], self._encoder, explain=True)
        return {
            row["number"]: _suggestion(self._model, row["text"], prediction)
            for row, prediction in zip(rows, predictions, strict=True)
            if prediction
        }


def _suggestion(model: Model, text: str, prediction: Prediction) -> Suggestion:
    probabilities = prediction.probabilities
    _, indices = model.claims(probabilities[None])
    labels, all_words = [str(model.classes[index]) for index in indices], words(text)
    highlights = []
    for label in labels:
        evidence = [each for each in prediction.evidence if each.get("label", label) == label]
        for each in evidence[:_HIGHLIGHTS_PER_LABEL]:
            under = words_under(Span(each["start"], each["end"]), all_words)
            if under and each["weight"] >= _LEAST_WEIGHT * evidence[0]["weight"]:
                start, end = all_words[under[0]].start, all_words[under[-1]].end
                own = label if model.multi_label else None
                highlights.append(Highlight(start=start, end=end, label=own))
    sure = confidence(probabilities, model.multi_label)
    return Suggestion(labels=labels, confidence=float(sure), highlights=highlights)


def _beginning(row: sqlite3.Row) -> Document:
    return Document(row["number"], row["text"].lstrip()[:_SLICE_CHARACTERS])


def _document(row: sqlite3.Row) -> Document:
    sentences = json.loads(row["fields"]).get("sentences")
    return parse_record({"text": row["text"], "sentences": sentences}, row["id"], row["number"])
