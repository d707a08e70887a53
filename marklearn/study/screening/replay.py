"""The screening study's protocol: each seed's pile and start, and every method's run on it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.sources.card import Card
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError
from marklearn.files import read_json, write_json
from marklearn.screening.ranking import Ranker
from marklearn.screening.simulation import Truth, loss, read_for, recall_after, simulate
from marklearn.study.settings import ScreeningSettings
from marklearn.study.workspace.folder import Study

RESULTS_VERSION = 1


@dataclass(frozen=True)
class Pile:
    """The documents that one seed screens, and the two that every method starts from."""

    texts: list[str]
    truth: Truth
    known: list[int]

    @classmethod
    def draw(
        cls, documents: Sequence[Document], find: Sequence[Label], share: float | None, seed: int
    ) -> "Pile":
        generator, relevant = np.random.default_rng(seed), Truth.of(documents, find).relevant
        if share:
            kept = max(round((~relevant).sum() * share / (1 - share)), 2)
            dropped = set(generator.permutation(np.flatnonzero(relevant))[kept:])
            documents = [each for place, each in enumerate(documents) if place not in dropped]
        truth = Truth.of(documents, find)
        return cls([each.text for each in documents], truth, truth.one_of_each(generator))


@dataclass(frozen=True)
class Outcome:
    """One method's run on one seed's pile."""

    method: str
    seed: int
    documents: int
    # How many documents had been read when each relevant one was found. The first two were known.
    finds: list[int]
    stopped_at: int

    @property
    def loss(self) -> float:
        return loss(np.isin(np.arange(3, self.documents + 1), self.finds))

    @property
    def share_at_stop(self) -> float:
        return self.stopped_at / self.documents

    def curve(self) -> np.ndarray:
        """Return the recall after 0%, 1% and so on of the pile."""
        return self.recall_after(np.arange(101) * self.documents // 100)

    def recall_after(self, read: np.ndarray | int) -> np.ndarray:
        return recall_after(self.finds, read)

    def share_read_for(self, recall: float) -> float:
        return read_for(self.finds, recall) / self.documents


@dataclass(frozen=True)
class Results:
    """All outcomes on one dataset, with the settings that they share."""

    identity: dict[str, object]
    outcomes: list[Outcome]

    @property
    def by_method(self) -> dict[str, list[Outcome]]:
        methods = dict.fromkeys(each.method for each in self.outcomes)
        return {name: [each for each in self.outcomes if each.method == name] for name in methods}

    def write(self, folder: Path) -> None:
        write_json(folder / "results.json", {"version": RESULTS_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Results":
        stored = read_json(path := folder / "results.json")
        if stored["version"] != RESULTS_VERSION:
            raise InputError(f"{path}: a newer marklearn wrote these results. Upgrade marklearn.")
        return cls(stored["identity"], [Outcome(**each) for each in stored["outcomes"]])


def settings_of(study: Study) -> ScreeningSettings:
    if not study.settings.screening:
        raise InputError(f'{study.root / "params.yaml"}: "screening" is missing. Add it.')
    return study.settings.screening


def replay(
    documents: Sequence[Document],
    card: Card,
    dataset: str,
    settings: ScreeningSettings,
    encoder: Encoder,
) -> list[Outcome]:
    """Run each method that the data allows, on each seed."""
    find = Truth.labels(documents, settings.find[dataset])
    criteria = " ".join(card.descriptions.get(str(label), "") for label in find).strip()
    lacking = {
        "criteria": not criteria,
        "highlights": not any(Truth.of(documents, find).highlights),
    }
    if not (methods := [each for each in settings.methods if not lacking.get(each)]):
        raise InputError("it has nothing for screening.methods to use. Add vectors to them.")
    rankers: dict[tuple[bool, str], Ranker] = {}
    outcomes = []
    for seed in settings.seeds:
        pile = Pile.draw(documents, find, share := settings.thin.get(dataset), seed)
        if share:
            rankers.clear()
        for method in methods:
            encodes, query = key = method != "words", criteria * (method == "criteria")
            if key not in rankers:
                rankers[key] = Ranker(pile.texts, Splitter(card.language), query)
                if encodes:
                    rankers[key].encode_all(encoder)
            truth = pile.truth if method == "highlights" else pile.truth.without_highlights()
            run = simulate(rankers[key].rank, truth, pile.known, seed, settings.recall)
            outcomes.append(Outcome(method, seed, len(pile.texts), run.finds, run.stopped_at))
    return outcomes
