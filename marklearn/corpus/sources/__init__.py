"""Datasets for a study: a public corpus described by a card, or a file of the user's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn.corpus.loading import read_records
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.record import Document
from marklearn.corpus.sources import adapters, legal, posts, reviews
from marklearn.corpus.sources.arxiv_api import ArxivClient
from marklearn.corpus.sources.arxiv_corpora import join_standoff, search_categories
from marklearn.corpus.sources.card import Card, PinnedFile, read_card
from marklearn.corpus.sources.download import obtain, unpack
from marklearn.errors import InputError, suggest
from marklearn.terminal import note

# A study's results must not change with an upgrade. `init --data` joins and de-duplicates.
_READING = ReadOptions(join_title=False, deduplicate=False)
# How a card's files become documents. An archive is handed over as a folder.
ADAPTERS: dict[str, Callable[[Sequence[Path]], list[Document]]] = {
    "asrs": adapters.asrs,
    "exploration": posts.exploration,
    "hallmarks": adapters.hallmarks,
    "hatebr": posts.hatebr,
    "imdb": adapters.imdb,
    "imdb-zaidan": adapters.imdb_zaidan,
    "laptop-support": posts.laptop_support,
    "laptop-topics": posts.laptop_topics,
    "nda-provisions": legal.nda_provisions,
    "nda-retention": legal.nda_retention,
    "nda-solicitation": legal.nda_solicitation,
    "privacy-policies": legal.privacy_policies,
    "privacy-segments": legal.privacy_segments,
    "records": lambda paths: read_records(paths, _READING),
    "review": reviews.review,
    "terms-of-service": legal.terms_of_service,
    "tweets": adapters.tweets,
    "yelp-hat": adapters.yelp_hat,
}
# The adapter whose files hold no text, which comes from arXiv.
_STANDOFF = "arxiv-standoff"


def fetch(source: Path, arxiv: ArxivClient | None = None) -> tuple[Card, list[Document]]:
    """The card's caveat gains a remark on whatever the card asks for and could not be had."""
    if source.suffix != ".toml":
        return Card(title=source.name), read_records([source], _READING)
    card = read_card(source)
    if card.adapter not in (known := [*ADAPTERS, _STANDOFF]):
        raise InputError(
            f'{source}: there is no adapter "{card.adapter}". {suggest(card.adapter, known)}'
        )
    with TemporaryDirectory() as scratch:
        paths = [
            _readable(file, source.parent, Path(scratch, str(number)))
            for number, file in enumerate(card.files)
        ]
        if card.arxiv:
            documents, remarks = search_categories(card.arxiv, arxiv or ArxivClient())
        elif card.adapter == _STANDOFF:
            documents, remarks = join_standoff(paths, arxiv or ArxivClient())
        else:
            documents, remarks = ADAPTERS[card.adapter](paths), []
    for remark in remarks:
        note(f"{source}: {remark}")
    caveat = " ".join([card.caveat, *remarks]).strip()
    return card.model_copy(update={"caveat": caveat}), documents


def _readable(file: PinnedFile, card_folder: Path, scratch: Path) -> Path:
    path = obtain(file, card_folder)
    return unpack(path, file.members, scratch) if file.members else path
