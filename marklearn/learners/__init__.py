"""The methods: from encoded documents to a predictor."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from marklearn.encoders import TFIDF
from marklearn.errors import InputError, suggest

if TYPE_CHECKING:
    import numpy as np

    from marklearn.encoders.base import EncoderSpec
    from marklearn.learners.base import Learner, Predictor, Task


FINE_TUNING = (
    "finetune",
    "epochs",
    "max_tuning_steps",
    "encoder_learning_rate",
    "batch_documents",
    "warmup",
    "decay",
    "clip_norm",
    "validation_ratio",
    "max_sentences",
    "gradient_checkpointing",
)


@dataclass(frozen=True)
class Method:
    """A row of the table of methods: where its learner is, and what that learner needs."""

    title: str
    # Named and not imported, so that listing the methods costs nothing.
    learner: str
    # The same learner without highlights. None for a method that uses none itself.
    twin: str | None = None
    # The encoder's sentence vectors, the text's own terms, or static word vectors.
    reads: Literal["sentences", "terms", "words"] = "sentences"
    # Whether `finetune` applies to it.
    tunes: bool = False
    uses_validation: bool = True
    # Whether it reads static word vectors beside what `reads` names.
    adds_words: bool = False
    reads_descriptions: bool = False
    reads_teacher: bool = False
    # The fields of LearnerSettings that it reads, besides those of FINE_TUNING.
    settings: tuple[str, ...] = ()

    @property
    def uses_rationales(self) -> bool:
        return self.twin is not None

    @property
    def uses_word_vectors(self) -> bool:
        return self.reads == "words" or self.adds_words

    def encoder_spec(self, wanted: "EncoderSpec") -> "EncoderSpec":
        """Return the cheapest encoder that gives this method what it reads."""
        if self.reads == "terms":
            return replace(wanted, name=TFIDF)
        return replace(wanted, pooling="static") if self.reads == "words" else wanted


# In active selection one document in this many is random all the same, to estimate accuracy on.
SCORED_EVERY = 4
DEFAULT_METHOD, DEFAULT_TUNING_METHOD = "auto", "lwr-rc"
_HEAD = ("lambdas", "learning_rate", "l2", "max_steps")
_ranking = partial(Method, twin="labels-only", tunes=True, settings=_HEAD)
METHODS = {
    "lwr-rc": _ranking("LwR-RC", "lwr_rc:LWR_RC"),
    "lwr-rc-dvm": _ranking("LwR-RC, DvM only", "lwr_rc:DVM_ONLY"),
    "lwr-rc-rvm": _ranking("LwR-RC, RvM only", "lwr_rc:RVM_ONLY"),
    "labels-only": _ranking("Labels only", "lwr_rc:LABELS_ONLY", twin=None),
    "rb-wavg": Method("RB-WAVG", "rb_wavg:RB_WAVG", "labels-only", tunes=True),
    "ra-svm": Method("RA-SVM", "baselines.ra_svm:RA_SVM", "svm", reads="terms"),
    "svm": Method("SVM", "baselines.ra_svm:SVM", reads="terms"),
    "ra-lr": Method("RA-LR", "baselines.ra_lr:RA_LR", "lr", reads="terms"),
    "lr": Method("LR", "baselines.ra_lr:LR", reads="terms"),
    "rb-bow-proto": Method(
        "RB-BOW-PROTO", "baselines.bow_proto:RB_BOW_PROTO", "bow-proto", reads="words"
    ),
    "bow-proto": Method("BOW-PROTO", "baselines.bow_proto:BOW_PROTO", reads="words"),
    "auto": Method(
        "Auto",
        "auto:AUTO",
        "labels-only",
        uses_validation=False,
        adds_words=True,
        reads_descriptions=True,
        reads_teacher=True,
    ),
}


def check_method(name: str) -> str:
    if name not in METHODS:
        raise InputError(f'there is no method "{name}". {suggest(str(name), METHODS)}')
    return name


def method_or_default(name: str | None, is_tuned: bool) -> str:
    if name is None:
        return DEFAULT_TUNING_METHOD if is_tuned else DEFAULT_METHOD
    if not METHODS[check_method(name)].tunes and is_tuned:
        tuning = ", ".join(each for each, method in METHODS.items() if method.tunes)
        raise InputError(f'the method "{name}" fine-tunes no encoder. These do: {tuning}.')
    return name


def single_threaded() -> AbstractContextManager[object]:
    """Hold the numerical libraries to one thread, from now until the context is left.

    NumPy and SciPy have a pool of threads each, and on small products they fight for the cores.
    """
    # It brings a BLAS of its own, and the limit reaches only what is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def fit(method: "str | Learner", task: "Task") -> "Predictor":
    """Train a learner, or the one that the table of methods has under this name."""
    return _learner(method, task.multi_label).fit(task)


def restore(
    method: str,
    tensors: "Mapping[str, np.ndarray]",
    fitted_params: Mapping[str, float],
    multi_label: bool,
) -> "Predictor":
    return _learner(method, multi_label).restore(tensors, fitted_params)


def _learner(method: "str | Learner", multi_label: bool) -> "Learner":
    from marklearn.learners.one_vs_rest import OneVsRest

    learner: Learner = (
        resolve_name(f"{__name__}.{METHODS[check_method(method)].learner}")
        if isinstance(method, str)
        else method
    )
    return OneVsRest(learner) if multi_label and not learner.learns_multi_label else learner
