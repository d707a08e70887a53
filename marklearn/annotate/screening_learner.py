"""The learner of a screening project: it ranks the whole pile, and marks the likely passages."""

import uuid
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

import numpy as np

from marklearn.annotate.advice import Advice, Suggestion
from marklearn.annotate.options import Setup
from marklearn.annotate.screening import decisions_of, progress_of
from marklearn.annotate.screening_teacher import stored_teacher
from marklearn.corpus.sentences import Splitter
from marklearn.encoders import TFIDF
from marklearn.encoders.base import Encoder
from marklearn.errors import MarklearnError
from marklearn.project import Project
from marklearn.project.answers import Highlight
from marklearn.project.review import Review
from marklearn.screening.ranking import LazyTexts, Ranker

# How many choices stand ready, and for how many of them a passage does.
_RANKED, _MARKED = 200, 6
_LOADING_SECONDS = 0.1


def _stored_texts(path: Path, numbers: list[int]) -> LazyTexts:
    """Return a pile's texts, which stay in the project since they can be many."""

    def read(positions: range) -> list[str]:
        wanted = [numbers[each] for each in positions]
        with Project.open(path) as project:
            texts = project.records.texts(wanted)
        return [texts[number] for number in wanted]

    return LazyTexts(read, len(numbers))


class ScreeningLearner:
    """Rank by words at once, and by sentence vectors too as they are encoded."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._loading: Future[Encoder] | None = None
        self._warning: str | None = None
        self._review: Review | None = None
        self.is_reading = False

    def refit(self) -> None:
        earlier = self._review
        with Project.open(self._setup.project) as project:
            review = Review.of(project, earlier)
        if not earlier or (review.pile.version, review.criteria) != (
            earlier.pile.version,
            earlier.criteria,
        ):
            self._review = None
            vars(self).pop("_ranker", None)  # Or a large pile would be in memory twice.
            with Project.open(self._setup.project) as project:
                teacher = stored_teacher(project, review)
            texts = _stored_texts(self._setup.project, [*review.pile.positions])
            self._ranker = Ranker(texts, Splitter(self._setup.language), review.criteria, teacher)
            self.is_reading = self._setup.encoder != TFIDF and not self._warning
        self._review = review

    def read_on(self) -> None:
        # A first download can take minutes, in which rankings by words must keep coming.
        self._loading = self._loading or ThreadPoolExecutor(1).submit(self._load_encoder)
        if wait([self._loading], _LOADING_SECONDS).not_done:
            return
        try:
            self.is_reading = self._ranker.encode_more(self._loading.result())
        except MarklearnError as error:
            # Words alone rank well, so a missing download must not stop the review.
            self.is_reading, self._warning = False, f"There are no sentence vectors: {error}"

    def _load_encoder(self) -> Encoder:
        encoder = self._setup.open_encoder()
        # Its weights are loaded by the first sentence that the cache lacks.
        encoder.encode([uuid.uuid4().hex], lambda _: None)
        with Project.open(self._setup.project, write=True) as project:
            project.update_settings(encoder=encoder.spec.name)
        return encoder

    def advise(self) -> Advice:
        review = self._review
        assert review
        advice = Advice(
            learnt=len(review.decided),
            candidates=self._ranker.encoded,
            is_reading=self.is_reading,
            warning=self._warning,
        )
        if not review.can_rank:
            return advice
        decisions, documents = decisions_of(review), review.pile.documents
        order = self._ranker.rank(decisions)
        handed_out = {each.number for each in review.screenings}
        ranked = (documents[position].number for position in order)
        advice.ranking = [*islice((it for it in ranked if it not in handed_out), _RANKED)]
        added = order[np.isin(order, progress_of(review, decisions).added)][:_RANKED]
        advice.ranking_of_added = [documents[position].number for position in added]
        shown = [
            it.number for it in review.screenings if any(v.outcome == "open" for v in it.votes)
        ]
        for number in {*shown, *advice.ranking[:_MARKED], *advice.ranking_of_added[:_MARKED]}:
            span = self._ranker.passage(review.pile.positions[number])
            passages = [Highlight(start=span.start, end=span.end)] if span else []
            advice.suggestions[number] = Suggestion(highlights=passages)
        if any(each.highlights for each in review.decided):
            advice.highlighted, advice.moved = self._ranker.highlight_effect()
        return advice
