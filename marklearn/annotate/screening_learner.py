"""The learner of a screening project: it ranks the whole pile, and marks the likely passages."""

import uuid
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice

from marklearn.annotate.background import Advice, Suggestion
from marklearn.annotate.options import Setup
from marklearn.corpus.readers.project import UNDEALT, transaction
from marklearn.corpus.sentences import Splitter
from marklearn.encoders import TFIDF
from marklearn.encoders.base import Encoder
from marklearn.errors import MarklearnError
from marklearn.project.answers import Highlight
from marklearn.project.screening import review_in
from marklearn.project.settings import store_settings
from marklearn.screening import Decision
from marklearn.screening.ranking import Ranker

# How many choices stand ready, and for how many of them and of the random draws a passage does.
_RANKED, _MARKED = 200, 6
_LOADING_SECONDS = 0.1


class ScreeningLearner:
    """Rank by words at once, and by sentence vectors too as they are encoded."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._loading: Future[Encoder] | None = None
        self._warning: str | None = None
        # What the ranker was built from: the documents' numbers, and the criteria.
        self._numbers: list[int] = []
        self._criteria = ""
        self._decisions: list[Decision] = []
        self.is_reading = False

    def refit(self) -> None:
        with transaction(self._setup.project) as database:
            review = review_in(database)
            numbers = sorted(it for (it,) in database.execute("SELECT number FROM documents"))
            texts = None
            if (numbers, review.criteria) != (self._numbers, self._criteria):
                query = "SELECT text FROM documents ORDER BY number"
                texts = [text for (text,) in database.execute(query)]
        if texts is not None:
            vars(self).pop("_ranker", None)  # Or a large pile would be in memory twice.
            self._ranker = Ranker(texts, Splitter(self._setup.language), review.criteria)
            self._numbers, self._criteria = numbers, review.criteria
            self._positions = {number: position for position, number in enumerate(numbers)}
            self.is_reading = self._setup.encoder != TFIDF and not self._warning
        self._decisions = [each.at(self._positions[each.number]) for each in review.decisions]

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
        with transaction(self._setup.project, write=True) as database:
            store_settings(database, encoder=encoder.spec.name)
        return encoder

    def advise(self) -> Advice:
        advice = Advice(
            learnt=len(self._decisions),
            candidates=self._ranker.encoded,
            is_reading=self.is_reading,
            warning=self._warning,
        )
        if not (self._criteria or any(each.relevant for each in self._decisions)):
            return advice
        order = self._ranker.rank(self._decisions)
        soon = f"""
            SELECT document FROM standing WHERE outcome = 'open'
            UNION SELECT * FROM (SELECT number FROM documents WHERE {UNDEALT} ORDER BY lot LIMIT ?)
        """
        with transaction(self._setup.project) as database:
            dealt = {number for (number,) in database.execute("SELECT document FROM turns")}
            marked = [number for (number,) in database.execute(soon, (_MARKED,))]
        ranked = (self._numbers[position] for position in order)
        advice.ranking = [*islice((number for number in ranked if number not in dealt), _RANKED)]
        for number in self._positions.keys() & {*marked, *advice.ranking[:_MARKED]}:
            span = self._ranker.passage(self._positions[number])
            passages = [Highlight(start=span.start, end=span.end)] if span else []
            advice.suggestions[number] = Suggestion(highlights=passages)
        if any(each.highlights for each in self._decisions):
            advice.highlighted, advice.moved = self._ranker.highlight_effect()
        return advice
