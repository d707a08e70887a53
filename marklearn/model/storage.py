"""A model on disk: model.json, its weights, its card, and perhaps its encoder."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import numpy as safetensors

from marklearn.corpus.sentences import Splitter
from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.files import atomic_file, atomic_folder, is_vacant, read_json, write_json, write_text
from marklearn.learners import METHODS, restore
from marklearn.learners.base import strip_prefix
from marklearn.learners.highlighter import Highlighter
from marklearn.model.card import model_card
from marklearn.model.novelty import Novelty
from marklearn.model.thresholds import Threshold
from marklearn.model.trained import Model, OutOfFold, TrainingRecord
from marklearn.terminal import note

# Version 2 added int8 encoders and more views to auto. Version 3 added descriptions, joined titles,
# published pooling, cross-validation's findings and thresholds. Earlier ones read as they stand.
MODEL_VERSION = 3
MANIFEST = "model.json"
_FORMAT = "marklearn-model"


class _Manifest(BaseModel):
    format: str = _FORMAT
    version: int = MODEL_VERSION
    method: str
    classes: list[Any] = Field(min_length=2)
    multi_label: bool = False
    splitter: Splitter
    encoder: EncoderSpec
    # Both are named by their content, so a new model's never overwrite the old one's.
    weights: str = Field(pattern=r"^weights-[0-9a-f]{16}\.safetensors$")
    bundle: str | None = Field(pattern=r"^encoder-[0-9a-f]{16}$")
    chosen: dict[str, int | float]
    training: TrainingRecord
    join_title: bool = False
    threshold: Threshold | None = None
    # The hash of README.md as it was written, which shows whether someone has edited it.
    card: str | None = None


def check_destination(folder: Path) -> None:
    if not is_vacant(folder) and _stored_manifest(folder) is None:
        raise InputError(f"{folder}: it exists and is not a model. Choose another name.")


def save_model(model: Model, folder: Path, bundle: bool = False) -> None:
    """Replacing model.json is the one step that changes the model. Other files there are kept."""
    check_destination(folder)
    for label in model.classes:
        if not isinstance(label, str | int | float):
            raise InputError(
                f"the label {label!r} cannot be stored as JSON. Train with strings or numbers."
            )
    if len(set(map(str, model.classes))) < len(model.classes):
        raise InputError(f"two of the labels {model.classes} are written alike. Rename one.")
    if previous := _stored_manifest(folder):
        _keep_edited_card(folder)
        manifest = _write(model, folder, bundle)
        if previous.get("threshold") and not model.threshold:
            note(f"{folder} no longer has a threshold. `marklearn calibrate` sets a new one.")
        for stale in folder.iterdir():
            is_replaced = stale.name in (previous.get("weights"), previous.get("bundle"))
            if is_replaced and stale.name not in (manifest.weights, manifest.bundle):
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
    else:
        with atomic_folder(folder) as draft:
            _write(model, draft, bundle)


def load_model(folder: Path) -> Model:
    manifest = _read_manifest(folder)
    for name in filter(None, (manifest.weights, manifest.bundle)):
        if not (folder / name).exists():
            raise InputError(f"{folder / name}: it is missing. Copy the whole model folder again.")
    stored = (folder / manifest.weights).read_bytes()
    if _weights_name(stored) != manifest.weights:
        raise InputError(f"{folder / manifest.weights}: it is damaged. Copy the model again.")
    tensors = safetensors.load(stored)
    learnt, highlighter = strip_prefix("predictor.", tensors), strip_prefix("highlighter.", tensors)
    out_of_fold, novelty = strip_prefix("out_of_fold.", tensors), strip_prefix("novelty.", tensors)
    return Model(
        method=manifest.method,
        classes=manifest.classes,
        multi_label=manifest.multi_label,
        splitter=manifest.splitter,
        encoder_spec=manifest.encoder,
        predictor=restore(manifest.method, learnt, manifest.chosen, manifest.multi_label),
        highlighter=Highlighter.restore(highlighter) if highlighter else None,
        training=manifest.training,
        seen=tensors["seen"],
        sketches=tensors.get("sketches"),
        out_of_fold=OutOfFold(**out_of_fold) if out_of_fold else None,
        novelty=Novelty(**novelty) if novelty else None,
        threshold=manifest.threshold,
        join_title=manifest.join_title,
        bundle=folder.resolve() / manifest.bundle if manifest.bundle else None,
    )


def _keep_edited_card(folder: Path) -> None:
    card = folder / "README.md"
    with suppress(InputError, FileNotFoundError):
        text, written = card.read_bytes(), _read_manifest(folder).card
        if written is None:
            previous = load_model(folder)
            written = _card_hash(model_card(previous, bool(previous.bundle)).encode())
        if _card_hash(text) != written:
            kept = folder / f"README-{_card_hash(text)}.md"
            kept.write_bytes(text)
            note(f"The previous model's card had been edited. It is kept as {kept}.")


def _card_hash(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:8]


def _write(model: Model, folder: Path, bundle: bool) -> _Manifest:
    parts = {
        "predictor.": model.predictor.tensors(),
        "highlighter.": model.highlighter.tensors() if model.highlighter else {},
        "out_of_fold.": model.out_of_fold._asdict() if model.out_of_fold else {},
        "novelty.": vars(model.novelty) if model.novelty else {},
        "": {"seen": model.seen, "sketches": model.sketches},
    }
    tensors = {
        prefix + name: np.ascontiguousarray(tensor)
        for prefix, part in parts.items()
        for name, tensor in part.items()
        if tensor is not None
    }
    weights = safetensors.save(tensors)
    with atomic_file(folder / _weights_name(weights)) as draft:
        draft.write_bytes(weights)
    bundled = _write_bundle(model, folder) if bundle or model.bundle else None
    card = model_card(model, is_bundled=bool(bundled))
    manifest = _Manifest(
        method=model.method,
        classes=list(model.classes),
        multi_label=model.multi_label,
        splitter=model.splitter,
        encoder=model.encoder_spec,
        weights=_weights_name(weights),
        bundle=bundled,
        card=_card_hash(card.encode()),
        chosen=dict(model.predictor.fitted_params),
        training=model.training,
        join_title=model.join_title,
        threshold=model.threshold,
    )
    training = model.training.model_dump(exclude_unset=True)
    write_json(folder / MANIFEST, manifest.model_dump() | {"training": training})
    write_text(folder / "README.md", card)
    return manifest


def _write_bundle(model: Model, folder: Path) -> str | None:
    if model.encoder_spec.name == TFIDF:
        return None
    name = f"encoder-{hashlib.sha256(str(asdict(model.encoder_spec)).encode()).hexdigest()[:16]}"
    if not (folder / name).exists():
        with atomic_folder(folder / name) as draft:
            if model.bundle:
                shutil.copytree(model.bundle, draft, dirs_exist_ok=True)
            else:
                pretrained: Any = open_encoder(model.encoder_spec, "cpu", cached=False)
                pretrained.save(draft)
                # safetensors writes for the owner alone, and a server may run as another user.
                for file in draft.glob("*.safetensors"):
                    file.chmod(draft.stat().st_mode & 0o666)
    return name


def _stored_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        stored = read_json(folder / MANIFEST)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return stored if isinstance(stored, dict) and stored.get("format") == _FORMAT else None


def _read_manifest(folder: Path) -> _Manifest:
    stored, path = _stored_manifest(folder), folder / MANIFEST
    if stored is None:
        cause = f"its {MANIFEST} is missing or damaged" if folder.is_dir() else "no such folder"
        raise InputError(f"{folder}: not a model ({cause}). `marklearn train` makes one.")
    if stored.get("version") not in range(1, MODEL_VERSION + 1):
        raise InputError(
            f"{path}: the model is of version {stored.get('version')}, and this marklearn reads "
            f"up to {MODEL_VERSION}. Upgrade marklearn."
        )
    try:
        manifest = _Manifest.model_validate(stored)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise InputError(f'{path}: "{key}" is damaged. Copy the model again.') from None
    if len(manifest.classes) != len(manifest.training.documents_by_class):
        raise InputError(f'{path}: "classes" is damaged. Copy the model again.')
    if manifest.method not in METHODS:
        raise InputError(f'{path}: this marklearn has no method "{manifest.method}". Upgrade it.')
    return manifest


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
