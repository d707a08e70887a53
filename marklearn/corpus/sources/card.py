"""A corpus card: where its files are, their checksums, and who labelled them."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from marklearn.errors import InputError


class PinnedFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Relative to the mirror if there is a `url`, and to the card if not.
    path: str
    url: str | None = None
    sha256: str
    # For a tar archive: patterns, such as "text/*.txt", for the ends of the paths that are used.
    # `sha256` is then a digest of those files alone.
    members: tuple[Annotated[str, Field(pattern=r"^[\w*]")], ...] = ()


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    credit: str = ""
    # Shown beside every figure from this corpus.
    caveat: str = ""
    # The corpus's name in the paper, if the paper has figures for it.
    published_as: str | None = None
    adapter: str = "records"
    files: tuple[PinnedFile, ...] = ()


def read_card(path: Path) -> Card:
    try:
        return Card.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, OSError) as error:
        cause = str(error)
    raise InputError(f"{path}: not a corpus card ({cause}). See marklearn/datasets for examples.")
