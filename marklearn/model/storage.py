"""A model on disk: model.json, its weights, its card, and perhaps its encoder."""

import hashlib
import shutil
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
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
from marklearn.files import (
    atomic_file,
    atomic_folder,
    cache_folder,
    file_lock,
    is_vacant,
    json_digest,
    read_json,
    write_json,
    write_text,
)
from marklearn.learners import METHODS, restore
from marklearn.learners.base import strip_prefix
from marklearn.learners.highlighter import Highlighter
from marklearn.model.card import model_card, still_quoted, updated_card
from marklearn.model.fingerprints import Fingerprints
from marklearn.model.novelty import Novelty
from marklearn.model.record import OutOfFold, TrainingRecord
from marklearn.model.thresholds import Threshold
from marklearn.model.trained import Model
from marklearn.terminal import note

# Version 2 added int8 encoders and more views to auto. Version 3 added descriptions, joined titles,
# published pooling, cross-validation's findings and thresholds. Version 4 added teachers and
# promises by class, and has fingerprints for hashes and sketches. Version 5 added auto's tuned
# layer, and version 6 sets it beside the whole encoder. Earlier ones read as they stand.
MODEL_VERSION = 6
MANIFEST = "model.json"
_FORMAT, _CARD = "marklearn-model", "README.md"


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


def model_stamp(folder: Path) -> str:
    """Return a value that changes whenever the model in the folder does."""
    return json_digest(_stored_manifest(folder))


def save_model(
    model: Model, folder: Path, bundle: bool = False, unless_changed_from: str | None = None
) -> None:
    """Replacing model.json is the one step that changes the model. Other files there are kept.

    `unless_changed_from` is the `model_stamp` from before the model was loaded from this folder.
    """
    check_destination(folder)
    for label in model.classes:
        if not isinstance(label, str | int | float):
            raise InputError(
                f"the label {label!r} cannot be stored as JSON. Train with strings or numbers."
            )
    if len(set(map(str, model.classes))) < len(model.classes):
        raise InputError(f"two of the labels {model.classes} are written alike. Rename one.")
    lock = cache_folder() / "locks" / f"model-{json_digest(str(folder.resolve()))[:16]}.lock"
    with ExitStack() as stack:
        # Like the vectors, a model does not need the cache to be writable.
        with suppress(OSError):
            stack.enter_context(file_lock(lock, f"Waiting for another command to save {folder}."))
        if unless_changed_from not in (None, model_stamp(folder)):
            raise InputError(
                f"{folder}: it was trained again meanwhile, and the new model is kept. "
                "Run the command again."
            )
        _replace(model, folder, bundle)


def _replace(model: Model, folder: Path, bundle: bool) -> None:
    if previous := _stored_manifest(folder):
        _keep_edited_card(folder, model.edited_card)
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
    """Open a model. What someone has deleted from its card is gone from the model too."""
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
    fingerprints = strip_prefix("fingerprints.", tensors)
    model = Model(
        method=manifest.method,
        classes=manifest.classes,
        multi_label=manifest.multi_label,
        splitter=manifest.splitter,
        encoder_spec=manifest.encoder,
        predictor=restore(manifest.method, learnt, manifest.chosen, manifest.multi_label),
        highlighter=Highlighter.restore(highlighter) if highlighter else None,
        training=manifest.training,
        fingerprints=Fingerprints(**fingerprints) if fingerprints else None,
        seen=tensors.get("seen"),
        sketches=tensors.get("sketches"),
        out_of_fold=OutOfFold(**out_of_fold) if out_of_fold else None,
        novelty=Novelty(**novelty) if novelty else None,
        threshold=manifest.threshold,
        join_title=manifest.join_title,
        bundle=folder.resolve() / manifest.bundle if manifest.bundle else None,
    )
    path = folder / _CARD
    card = path.read_bytes() if path.is_file() else b""
    if _card_hash(card) == (manifest.card or _card_hash(_card_of(model))):
        return model
    text = card.decode(errors="replace")
    if profiles := model.training.profiles:
        training = model.training.model_copy(update={"profiles": still_quoted(profiles, text)})
        model = replace(model, training=training)
    return replace(model, edited_card=text)


def _card_of(model: Model) -> bytes:
    return model_card(model, bool(model.bundle)).encode()


def _keep_edited_card(folder: Path, successor: str | None) -> None:
    with suppress(InputError):
        if (text := load_model(folder).edited_card) and text != successor:
            kept = folder / f"README-{_card_hash(text.encode())}.md"
            shutil.copyfile(folder / _CARD, kept)
            note(f"The previous model's card had been edited. It is kept as {kept}.")


def _card_hash(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:8]


def _write(model: Model, folder: Path, bundle: bool) -> _Manifest:
    parts = {
        "predictor.": model.predictor.tensors(),
        "highlighter.": model.highlighter.tensors() if model.highlighter else {},
        "out_of_fold.": model.out_of_fold._asdict() if model.out_of_fold else {},
        "novelty.": vars(model.novelty) if model.novelty else {},
        "fingerprints.": vars(model.fingerprints) if model.fingerprints else {},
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
    if model.edited_card != "":
        own = model.edited_card
        write_text(folder / _CARD, updated_card(model, own) if own else card)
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
