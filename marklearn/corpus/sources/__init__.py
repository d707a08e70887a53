"""Datasets for a study: a public corpus described by a card, or a file of the user's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.sources import hallmarks, low_shot, tweets, yelp_hat, zaidan
from marklearn.corpus.sources.archive import unpack
from marklearn.corpus.sources.card import Card, read_card
from marklearn.corpus.sources.download import obtain
from marklearn.errors import InputError, suggest

# How a card's files become documents. An archive is handed over as a folder.
ADAPTERS: dict[str, Callable[[Sequence[Path]], list[Document]]] = {
    "asrs": low_shot.asrs,
    "hallmarks": hallmarks.hallmarks,
    "imdb": low_shot.imdb,
    "imdb-zaidan": zaidan.imdb_zaidan,
    "records": lambda paths: list(read_documents(paths)),
    "tweets": tweets.tweets,
    "yelp-hat": yelp_hat.yelp_hat,
}


def fetch(source: Path) -> tuple[Card, list[Document]]:
    if source.suffix != ".toml":
        return Card(title=source.name), list(read_documents([source]))
    card = read_card(source)
    if card.adapter not in ADAPTERS:
        raise InputError(
            f'{source}: there is no adapter "{card.adapter}". {suggest(card.adapter, ADAPTERS)}'
        )
    with TemporaryDirectory() as scratch:
        paths = []
        for number, file in enumerate(card.files):
            path = obtain(file, source.parent)
            folder = Path(scratch, str(number))
            paths.append(unpack(path, file.members, folder) if file.members else path)
        return card, ADAPTERS[card.adapter](paths)
