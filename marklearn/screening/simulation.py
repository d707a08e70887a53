"""Replaying a labelled pile through the ranking and the stopping rule that the page runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from marklearn.corpus.labels import label_key
from marklearn.corpus.record import Document, Label, Span
from marklearn.errors import InputError, suggest
from marklearn.screening import DEFAULT_RECALL, Decision, Draw
from marklearn.screening.stopping import Progress

# The page ranks again whenever it can. A simulation does so each time 4% more has been read.
_READ_PER_REFIT = 25
Rank = Callable[[Sequence[Decision]], np.ndarray]


@dataclass(frozen=True)
class Truth:
    """What the simulated reviewer says of each document."""

    relevant: np.ndarray
    highlights: Sequence[tuple[Span, ...]]

    @staticmethod
    def labels(documents: Sequence[Document], names: Sequence[Label]) -> list[Label]:
        """Return the classes that the names are spellings of."""
        classes = {label_key(label): label for each in documents for label in each.labels}
        for name in names:
            if label_key(name) not in classes:
                raise InputError(
                    f'no document has the label "{name}". '
                    f"{suggest(str(name), sorted(map(str, classes.values())))}"
                )
        return [classes[label_key(name)] for name in names]

    @classmethod
    def of(cls, documents: Sequence[Document], find: Sequence[Label]) -> "Truth":
        """A document is relevant if it has any of the labels in `find`."""
        relevant = np.array([any(label in each.labels for label in find) for each in documents])
        if relevant.all() or not relevant.any():
            raise InputError(
                f"{'all' if relevant.any() else 'none'} of the documents are relevant, so there "
                "is nothing to simulate. Give a file with both kinds."
            )
        spans = [
            tuple(span for label in find for span in each.rationales_for(label))
            for each in documents
        ]
        return cls(relevant, spans)

    def without_highlights(self) -> "Truth":
        return Truth(self.relevant, [()] * len(self.relevant))

    def one_of_each(self, generator: np.random.Generator) -> list[int]:
        """Draw a relevant and an irrelevant document, to start from."""
        kinds = (self.relevant, ~self.relevant)
        return [int(generator.choice(np.flatnonzero(kind))) for kind in kinds]


@dataclass(frozen=True)
class Simulation:
    # The whole pile in reading order, which goes on past the stop.
    decisions: list[Decision]
    # How many documents were read when the bound first reached the target.
    stopped_at: int
    # How many of the first were given as known.
    known: int

    @property
    def relevant(self) -> np.ndarray:
        return np.array([each.relevant for each in self.decisions])

    @property
    def finds(self) -> list[int]:
        """How many documents had been read when each relevant one was found."""
        return (np.flatnonzero(self.relevant) + 1).tolist()

    @property
    def recall_at_stop(self) -> float:
        return float(recall_after(self.finds, self.stopped_at))

    @property
    def loss(self) -> float:
        return loss(self.relevant[self.known :])

    def read_for(self, recall: float) -> int:
        return read_for(self.finds, recall)


class Reviewer:
    """Decides each document as the truth has it, in the order that the page would hand them out.

    Args:
        rank: A `Ranker`'s method of that name.
        seed: Seeds the random draws that the stopping rule asks for.
        advance: Called with the number of documents, as they are read.
    """

    def __init__(
        self,
        rank: Rank,
        truth: Truth,
        seed: int = 0,
        target: float = DEFAULT_RECALL,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._rank, self._truth, self._target, self._advance = rank, truth, target, advance
        self._generator = np.random.default_rng([seed, 1])
        self._unread = np.zeros(len(truth.relevant), dtype=bool)
        self._joined = np.zeros(0, dtype=int)
        self._next_refit = 0
        self.decisions: list[Decision] = []

    def add(self, count: int) -> None:
        """Let the truth's next documents join the pile, as a search does."""
        self._unread[len(self._joined) :][:count] = True
        self._joined = np.append(self._joined, np.full(count, len(self.decisions)))
        self._next_refit = 0

    def read(self, position: int, drawn: Draw) -> bool:
        self._unread[position] = False
        relevant = bool(self._truth.relevant[position])
        self.decisions.append(Decision(position, relevant, drawn, self._truth.highlights[position]))
        self._advance(1)
        return relevant

    def read_to_signal(self, most: int | None = None) -> None:
        """Follow the stopping rule until its signal, or until `most` documents are read."""
        while len(self.decisions) != most:
            progress = Progress(self.decisions, self._joined, self._target)
            if (step := progress.next_step) == "stop":
                return
            # Until the next find, the rule's answer is known for this many documents.
            if step == "random":
                lots = self._generator.permutation(np.flatnonzero(self._unread))
                run: Iterator[int] = iter(lots[: progress.sample_size].tolist())
            elif step == "added":
                order = self._rank(self.decisions)
                run = iter(order[np.isin(order, progress.added)].tolist())
            else:
                run = islice(self.ranked(), 1 if len(progress.added) else progress.ranked_left)
            for position in run:
                is_found = self.read(position, "random" if step == "random" else "ranked")
                if is_found or len(self.decisions) == most or self._is_too_few_left(progress):
                    break
            if step != "ranked":
                self._next_refit = 0

    def ranked(self) -> Iterator[int]:
        """Yield the likeliest unread document, again and again."""
        while self._unread.any():
            if (count := len(self.decisions)) >= self._next_refit:
                self._ranking = iter(self._rank(self.decisions))
                self._next_refit = count + 1 + count // _READ_PER_REFIT
            yield int(next(each for each in self._ranking if self._unread[each]))

    def _is_too_few_left(self, progress: Progress) -> bool:
        """Tell whether the target is met even if every unread document is relevant."""
        return progress.found >= self._target * (
            progress.found + progress.total - len(self.decisions)
        )


def simulate(
    rank: Rank,
    truth: Truth,
    known: Sequence[int],
    seed: int = 0,
    target: float = DEFAULT_RECALL,
    advance: Callable[[int], None] = lambda _: None,
) -> Simulation:
    """Read the whole pile as a `Reviewer`, starting with the `known` documents."""
    reviewer = Reviewer(rank, truth, seed, target, advance)
    reviewer.add(len(truth.relevant))
    for position in known:
        reviewer.read(position, "chosen")
    reviewer.read_to_signal()
    stopped_at = len(reviewer.decisions)
    for position in reviewer.ranked():
        reviewer.read(position, "ranked")
    return Simulation(reviewer.decisions, stopped_at, len(known))


def recall_after(finds: Sequence[int], read: np.ndarray | int) -> np.ndarray:
    """Return the share of `Simulation.finds` that is found after so many documents."""
    return np.searchsorted(finds, read, side="right") / np.float64(len(finds))


def read_for(finds: Sequence[int], recall: float) -> int:
    """Return how many documents were read when the true recall reached this."""
    return finds[int(np.ceil(recall * len(finds) - 1e-9)) - 1]


def loss(relevant: np.ndarray) -> float:
    """Return the area above the recall curve: 0 for a perfect order, about 50 for a random one."""
    pairs = relevant.sum() * (~relevant).sum()
    return float(100 * np.cumsum(~relevant)[relevant].sum() / pairs) if pairs else 0.0
