"""What one run of the server was asked for. What outlasts it is in the project file."""

from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from marklearn.annotate import Order
from marklearn.corpus.merge import Strategy
from marklearn.learners.settings import TrainConfig

LONGEST_NAME = 80
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)
]


class Setup(TrainConfig):
    project: Path
    model: Path
    annotator: Name
    order: Order
    merge: Strategy = "intersection"
