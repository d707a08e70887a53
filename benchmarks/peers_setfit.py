"""The SetFit package at its defaults, on our default encoder. It saves and reports nothing."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from marklearn.corpus.record import Document
from marklearn.encoders import DEFAULT_ENCODER, hub
from marklearn.errors import MarklearnError

if find_spec("setfit") is None:
    raise MarklearnError("SetFit is not installed. Install it with `pip install -e '.[bench]'`.")
# Read when the Hub's library is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
from datasets import Dataset
from sentence_transformers import SentenceTransformer
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import TrainerCallback

_LIBRARIES = ("setfit", "sentence-transformers", "transformers", "torch", "scikit-learn")
# A GPU's float32 products then use its tensor cores.
torch.backends.cuda.matmul.allow_tf32 = True


def _body() -> SentenceTransformer:
    return SentenceTransformer(
        DEFAULT_ENCODER,
        revision=hub.resolve_revision(DEFAULT_ENCODER, None),
        model_kwargs={"use_safetensors": True},
    )


def train(
    documents: Sequence[Document],
    callbacks: Sequence[TrainerCallback] = (),
    **changes: int,
) -> Trainer:
    """`changes` are to SetFit's default training arguments."""
    # What `from_pretrained` builds, without its search of the Hub for a pickled head.
    model = SetFitModel(_body(), LogisticRegression())
    data = Dataset.from_dict({"text": _texts(documents), "label": _labels(documents)})
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        arguments = TrainingArguments(scratch, save_strategy="no", report_to="none", **changes)
        trainer = Trainer(model, arguments, data, callbacks=list(callbacks))
        trainer.train()
    return trainer


def scores(
    training: Sequence[Document], test: Sequence[Document], seed: int, max_steps: int
) -> dict[str, Any]:
    trainer = train(training, seed=seed, max_steps=max_steps)
    known, unseen = (trainer.model.encode(_texts(each)) for each in (training, test))
    # E5's vectors differ so little that the default head's penalty can leave it only its bias.
    standardised = make_pipeline(StandardScaler(), LogisticRegression())
    heads = {
        "default": trainer.model.model_head,
        "standardised": standardised.fit(known, _labels(training)),
    }
    device = trainer.model.device.type
    return {
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
        "precision": "tf32" if device == "cuda" else "float32",
        "steps": trainer.st_trainer.state.global_step,
        "accuracy": {name: head.score(unseen, _labels(test)) for name, head in heads.items()},
    }


def provenance() -> dict[str, Any]:
    defaults = TrainingArguments(report_to="none")
    return {
        "encoder": DEFAULT_ENCODER,
        "revision": hub.resolve_revision(DEFAULT_ENCODER, None),
        "prefix": hub.trained_prefix(DEFAULT_ENCODER),
        "max_tokens": _body().max_seq_length,
        "versions": {name: version(name) for name in _LIBRARIES},
        "sampling": defaults.sampling_strategy,
        "loss": defaults.loss.__name__,
        "batch_pairs": defaults.embedding_batch_size,
        "learning_rate": defaults.body_embedding_learning_rate,
        "epochs": defaults.embedding_num_epochs,
    }


def _texts(documents: Sequence[Document]) -> list[str]:
    return [hub.trained_prefix(DEFAULT_ENCODER) + each.text for each in documents]


def _labels(documents: Sequence[Document]) -> list[str]:
    return [str(each.label) for each in documents]
