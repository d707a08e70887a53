"""Hashes of what DVC cannot see: the library's code, and the files that params.yaml names.

The code is declared here, as paths in the library. Tests check each list against the imports.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from marklearn.files import atomic_folder, file_digest, json_digest, write_json
from marklearn.study.method_table import METHODS
from marklearn.study.own_methods import OWN
from marklearn.study.workspace.folder import Study
from marklearn.version import LIBRARY

_EVERY_STAGE = (
    "corpus",
    "encoders/__init__.py",
    "files.py",
    "learners/__init__.py",
    "learners/settings.py",
    "project",
    "study/*.py",
    "study/protocol",
    "study/workspace/folder.py",
)
_REPLAY = ("study/screening/__init__.py", "study/screening/replay.py")
STAGE_CODE = {
    "fetch": _EVERY_STAGE,
    "merge": _EVERY_STAGE,
    "split": _EVERY_STAGE,
    "encode": (*_EVERY_STAGE, "encoders"),
    "train": (*_EVERY_STAGE, "encoders", "learners", "study/execution"),
    "screen": (*_EVERY_STAGE, "encoders", "learners", "screening", *_REPLAY),
    "report": ("*",),
}
# A cell also depends on the package of its method's learner.
_EVERY_CELL = (
    "corpus/*.py",
    "encoders",
    "files.py",
    "learners/*.py",
    "learners/finetune",
    "learners/lwr_rc",
    "study/execution/runner.py",
    "study/method_table.py",
    "study/protocol/budgets.py",
    "study/protocol/cells.py",
    "study/protocol/predictions.py",
    "study/protocol/rationale_sampling.py",
    "study/protocol/selection.py",
    "study/results.py",
)


def write_fingerprints(study: Study) -> None:
    """Write a file for each stage, which changes when that stage's code or inputs do."""
    code = {stage: code_digest(paths) for stage, paths in STAGE_CODE.items()}
    with atomic_folder(study.root / "outputs" / "fingerprint") as output:
        write_json(output / "report.json", {"code": code["report"]})
        for dataset in study.datasets:
            for stage, inputs in _inputs(study, dataset).items():
                write_json(output / dataset / f"{stage}.json", {"code": code[stage], **inputs})


def method_code(method: str) -> Sequence[str]:
    """Return the library's paths that a method's cells run. A folder's own may call anything."""
    if method in OWN:
        return ["*"]
    package = METHODS[method].learner.replace(":", ".").partition(".")[0]
    return [*_EVERY_CELL, f"learners/{package}"] if package else _EVERY_CELL


def method_digest(method: str) -> str:
    own = OWN[method].digests() if method in OWN else {}
    return json_digest([code_digest(method_code(method)), own])


def code_files(patterns: Iterable[str]) -> set[Path]:
    """Return the library's modules and page templates at or under these paths."""
    # Only a wheel has the template inside the package, and both must give the same digest.
    template = LIBRARY / "study" / "template"
    return {
        file
        for pattern in patterns
        for path in LIBRARY.glob(pattern)
        for file in _files(path)
        if file.suffix in (".py", ".html") and not file.is_relative_to(template)
    }


def code_digest(patterns: Iterable[str]) -> str:
    return _digest(LIBRARY, code_files(patterns))


def _inputs(study: Study, dataset: str) -> dict[str, dict[str, object]]:
    """Return what each of the dataset's stages reads, besides code, settings and other outputs."""
    settings, train = study.settings, study.settings.train
    common: dict[str, dict[str, object]] = {
        "fetch": {"data": _input_digest(study.source(dataset))},
        "merge": {},
    }
    if settings.screening:
        return common | {"screen": {"encoder": _encoder_digest(study, settings.screening.encoder)}}

    def predictions(name: str | None) -> str | None:
        return _input_digest(study.predictions_file(name, dataset)) if name else None

    files = set(filter(None, map(train.predictions_for, train.methods)))
    descriptions = train.description_files.get(dataset)
    return common | {
        "split": {"only_in": predictions(settings.split.only_in)},
        "encode": {
            "encoder": _encoder_digest(study, settings.encode.encoder),
            "needs_vectors": train.needs_vectors,
        },
        "train": {
            "descriptions": descriptions and _input_digest(study.file(descriptions)),
            "own_methods": {name: method_digest(name) for name in train.methods if name in OWN},
            "predictions": {name: predictions(name) for name in sorted(files)},
        },
    }


def _encoder_digest(study: Study, name: str | None) -> str | None:
    """Hash an encoder that is a local file or folder. One on the Hub has `encode.revision`."""
    return _input_digest(study.file(name)) if name else None


def _input_digest(path: Path) -> str | None:
    """Hash a file or a folder. If it is missing, the stage that reads it says so."""
    return _digest(path, _files(path)) if path.exists() else None


def _files(path: Path) -> list[Path]:
    # A model's folder is often a clone, with all of its history.
    found = (each for each in path.rglob("*") if ".git" not in each.relative_to(path).parts)
    return [each for each in [path, *found] if each.is_file()]


def _digest(folder: Path, files: Iterable[Path]) -> str:
    return json_digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})
