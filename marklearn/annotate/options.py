"""The options of one run of the server. Those that outlast it are in the project file."""

from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from marklearn.annotate import DEFAULT_ORDER, Order
from marklearn.corpus.merge import Strategy
from marklearn.learners.settings import TrainConfig
from marklearn.project import Goal

LONGEST_NAME = 80
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)
]


class Setup(TrainConfig):
    project: Path
    model: Path
    annotator: Name
    order: Order = DEFAULT_ORDER
    goal: Goal = "annotate"
    # Whether `annotator` was given, and whether the address is meant to be passed round.
    is_named: bool = False
    is_shared: bool = False
    teacher: Path | None = None
    merge: Strategy = "intersection"
