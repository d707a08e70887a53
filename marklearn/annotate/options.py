"""What one run of the server was asked for. What outlasts it is in the project file."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from marklearn.annotate import Order
from marklearn.corpus.merge import Strategy
from marklearn.encoders.loading import Quality

LONGEST_NAME = 80
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)
]


class Setup(BaseModel, frozen=True):
    project: Path
    model: Path
    annotator: Name
    order: Order
    quality: Quality | None = None
    encoder: str | None = None
    device: str = "auto"
    language: str = "en"
    merge: Strategy = "intersection"
