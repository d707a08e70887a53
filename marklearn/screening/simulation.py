"""Replaying a labelled pile through the ranking and the stopping rule that the page runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.labels import label_key
from marklearn.corpus.record import Document, Label, Span
from marklearn.errors import InputError, suggest
from marklearn.screening import DEFAULT_RECALL, Decision, Draw
from marklearn.screening.stopping import Progress

# The page ranks again whenever it can. A simulation does so each time 4% more has been read.
_READ_PER_REFIT = 25
# The bound is looked at after every document, or in a larger pile about this many times.
_MOST_LOOKS = 2500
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
    def recall_at_stop(self) -> float:
        return float(self.relevant[: self.stopped_at].sum() / self.relevant.sum())

    @property
    def loss(self) -> float:
        return loss(self.relevant[self.known :])

    def read_for(self, recall: float) -> int:
        """Return how many documents were read when the true recall reached this."""
        found = np.cumsum(self.relevant)
        return int(np.searchsorted(found, recall * found[-1] - 1e-9)) + 1


def simulate(
    rank: Rank,
    truth: Truth,
    known: Sequence[int],
    seed: int = 0,
    target: float = DEFAULT_RECALL,
    advance: Callable[[int], None] = lambda _: None,
) -> Simulation:
    """Read the whole pile as a reviewer would, starting with the `known` documents.

    Args:
        rank: A `Ranker`'s method of that name.
        seed: Seeds the random draws that the stopping rule asks for.
        advance: Called with the number of documents, as they are read.
    """
    total, decisions, stopped_at = len(truth.relevant), list[Decision](), 0
    unread = np.ones(total, dtype=bool)

    def read(positions: Iterator[int], drawn: Draw) -> None:
        position = int(next(each for each in positions if unread[each]))
        unread[position] = False
        relevant, highlights = bool(truth.relevant[position]), truth.highlights[position]
        decisions.append(Decision(position, relevant, drawn, highlights))
        advance(1)

    for _ in known:
        read(iter(known), "chosen")
    lots, ranking = iter(np.random.default_rng([seed, 1]).permutation(total)), iter(())
    next_refit, next_look, at_random = 0, 0, False
    while (count := len(decisions)) < total:
        if not stopped_at and count >= next_look:
            progress, next_look = (
                Progress(decisions, total, target),
                count + 1 + total // _MOST_LOOKS,
            )
            stopped_at, at_random = count * progress.is_reached, progress.needs_random_draw
        if at_random:
            read(lots, "random")
            next_refit = 0 if decisions[-1].relevant else next_refit
            continue
        if count >= next_refit:
            ranking, next_refit = iter(rank(decisions)), count + 1 + count // _READ_PER_REFIT
        read(ranking, "ranked")
    return Simulation(decisions, stopped_at or total, len(known))


def loss(relevant: np.ndarray) -> float:
    """Return the area above the recall curve: 0 for a perfect order, about 50 for a random one."""
    pairs = relevant.sum() * (~relevant).sum()
    return float(100 * np.cumsum(~relevant)[relevant].sum() / pairs) if pairs else 0.0
