"""Datasets for a study: a public corpus described by a card, or a file of the user's."""

from collections.abc import Callable, Sequence
from pathlib import Path

from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.sources import low_shot
from marklearn.corpus.sources.card import Card, read_card
from marklearn.corpus.sources.download import obtain
from marklearn.errors import InputError, suggest

# How a card's files become documents.
ADAPTERS: dict[str, Callable[[Sequence[Path]], list[Document]]] = {
    "asrs": low_shot.asrs,
    "imdb": low_shot.imdb,
    "records": lambda paths: list(read_documents(paths)),
}


def fetch(source: Path) -> tuple[Card, list[Document]]:
    if source.suffix != ".toml":
        return Card(title=source.name), list(read_documents([source]))
    card = read_card(source)
    if card.adapter not in ADAPTERS:
        raise InputError(
            f'{source}: there is no adapter "{card.adapter}". {suggest(card.adapter, ADAPTERS)}'
        )
    return card, ADAPTERS[card.adapter]([obtain(file, source.parent) for file in card.files])
