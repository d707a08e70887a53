"""The methods: from encoded documents to a predictor."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from marklearn.errors import InputError, suggest

if TYPE_CHECKING:
    from marklearn.learners.base import Learner


@dataclass(frozen=True)
class Method:
    title: str
    # Named and not imported, so that listing the methods costs nothing.
    learner: str
    uses_rationales: bool = True


DEFAULT_METHOD = "lwr-rc"
METHODS = {
    "lwr-rc": Method("LwR-RC", "lwr_rc:LWR_RC"),
    "lwr-rc-dvm": Method("LwR-RC, DvM only", "lwr_rc:DVM_ONLY"),
    "lwr-rc-rvm": Method("LwR-RC, RvM only", "lwr_rc:RVM_ONLY"),
    "labels-only": Method("Labels only", "lwr_rc:LABELS_ONLY", uses_rationales=False),
}


def check_method(name: str) -> str:
    if name not in METHODS:
        raise InputError(f'there is no method "{name}". {suggest(str(name), METHODS)}')
    return name


def learner(name: str) -> "Learner":
    return resolve_name(f"{__name__}.{METHODS[check_method(name)].learner}")
