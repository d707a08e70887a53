"""A corpus card: where its files are, their checksums, and who labelled them."""

import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError, model_validator

from marklearn.errors import InputError

# A fetched card is stored as JSON.
_Day = Annotated[date, PlainSerializer(date.isoformat)]
_Category = Annotated[str, Field(pattern=r"^[a-z-]+(\.[A-Za-z-]+)?$")]


class PinnedFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Relative to the mirror if there is a `url`, and to the card if not.
    path: str
    url: str | None = None
    sha256: str
    # For a tar archive: patterns, such as "text/*.txt", for the ends of the paths that are used.
    # `sha256` is then a digest of those files alone.
    members: tuple[Annotated[str, Field(pattern=r"^[\w*]")], ...] = ()


class ArxivQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    categories: tuple[_Category, ...]
    # Days of submission in UTC, both included.
    since: _Day
    until: _Day
    per_class: int = Field(default=500, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 2 <= len(self.categories) == len(set(self.categories)):
            raise ValueError("name two or more categories, each once")
        # Replies are cached for good, so they must not be of days that are still to come.
        if not self.since <= self.until < date.today():
            raise ValueError("`until` must lie before today, and not before `since`")
        return self


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    credit: str = ""
    # Shown beside every figure from this corpus.
    caveat: str = ""
    # The corpus's name in the paper, if the paper has figures for it.
    published_as: str | None = None
    language: str = "en"
    # A sentence or some keywords for each class, by its label.
    descriptions: dict[str, str] = {}
    adapter: str = "records"
    files: tuple[PinnedFile, ...] = ()
    arxiv: ArxivQuery | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.arxiv and (self.files or self.adapter != "records"):
            raise ValueError("a card with [arxiv] takes neither files nor an adapter")
        return self


def read_card(path: Path) -> Card:
    try:
        return Card.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        place, fault = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        cause = f"{place}: {fault}" if place else fault
    except (ValueError, OSError) as error:
        cause = str(error)
    raise InputError(f"{path}: not a corpus card ({cause}). See marklearn/datasets for examples.")
