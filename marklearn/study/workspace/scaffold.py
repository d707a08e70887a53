"""Making a study folder: the pipeline's files, in a git and DVC repository of its own."""

import re
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from marklearn.corpus.labels import classes_of
from marklearn.corpus.loading import merge_and_report
from marklearn.corpus.merge import Strategy
from marklearn.corpus.readers.descriptions import read_descriptions
from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.encoders import TFIDF
from marklearn.errors import InputError, MarklearnError, suggest
from marklearn.files import atomic_folder, is_vacant, write_json, write_text
from marklearn.study.protocol.budgets import fitted_budgets
from marklearn.study.protocol.splits import hold_out
from marklearn.study.results import undated
from marklearn.study.settings import MergeSettings, SplitSettings, read_settings
from marklearn.study.workspace.folder import Study, copy_file
from marklearn.study.workspace.presets import PRESETS
from marklearn.study.yaml_files import changed
from marklearn.version import LIBRARY

GIT_IGNORED = (
    "/outputs/",
    "/.marklearn/",
    "/mlflow.db*",
    "/dvc_plots/",
    "__pycache__/",
    "/inbox/",
    "/predictions/",
    "/mlartifacts/",
)
_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
_SMALL_FILES = {
    ".gitignore": "".join(f"{line}\n" for line in GIT_IGNORED),
    ".dvcignore": "__pycache__/\n/.marklearn/\n*.partial\n*.previous\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvc/config": _DVC_CONFIG,
}


def create_study(
    folder: Path,
    preset: str = "sample",
    encoder: str | None = None,
    own: tuple[str, Sequence[Document]] | None = None,
    strategy: Strategy | None = None,
    descriptions: Path | None = None,
) -> None:
    """Make a study folder. `own` is a name and labelled records, to replace the preset's data."""
    if preset not in PRESETS:
        raise InputError(f'there is no preset "{preset}". {suggest(preset, PRESETS)}')
    if own and PRESETS[preset]:
        raise InputError(f'the preset "{preset}" has its own data. Give --preset or --data.')
    if descriptions and not own:
        raise InputError("--descriptions describes the classes of --data. Give that too.")
    if not is_vacant(folder):
        raise InputError(f"{folder}: it exists and is not an empty folder. Choose a new name.")
    changes = PRESETS[preset] | ({"merge.strategy": strategy} if strategy else {})
    if encoder:
        is_local = encoder != TFIDF and Path(encoder).exists()
        group = "screening" if preset == "screening" else "encode"
        changes[f"{group}.encoder"] = str(Path(encoder).resolve()) if is_local else encoder

    with atomic_folder(folder) as draft:
        if own:
            changes |= _add_own_data(draft, *own, strategy or MergeSettings().strategy)
        if descriptions:
            name = next(iter(changes["fetch.datasets"]))
            file = f"data/{name}.descriptions.json"
            rows = read_descriptions(descriptions).items()
            write_json(draft / file, [{"label": k, "description": text} for k, text in rows])
            changes["train.description_files"] = {name: file}
        files = template_files(is_screening=preset == "screening")
        for name, source in files.items():
            copy_file(source, draft / name)
        write_text(draft / "params.yaml", changed(files["params.yaml"], changes))
        for name, text in _SMALL_FILES.items():
            write_text(draft / name, text)
        _commit(draft)


def template_files(is_screening: bool) -> dict[str, Path]:
    """Return the files that a new study folder starts from, by their names in it."""
    # They lie inside the package in a wheel, and beside it in a checkout.
    packaged = LIBRARY / "study" / "template"
    template = packaged if packaged.is_dir() else LIBRARY.parent
    patterns = ("dvc.yaml", "params.yaml", "prefect.yaml", "flows/*.py", "plots/*.json")
    found = (path for pattern in patterns for path in sorted(template.glob(pattern)))
    files = {path.relative_to(template).as_posix(): path for path in found}
    if is_screening:
        # If its graph were called dvc.yaml, DVC would run it as part of a checkout's study.
        own = LIBRARY / "study" / "screening"
        files |= {"dvc.yaml": own / "graph.yaml", "params.yaml": own / "params.yaml"}
        del files["plots/curves.vl.json"]
    return files


def copy_with_overrides(study: Study, overrides: Mapping[str, Any]) -> Path:
    """Make a study inside this one with other values in params.yaml, and return its folder.

    `dvc exp run --temp` would stash and reset the user's files, which other runs may have open.
    """
    copy = study.state / "overridden"
    params = copy / "params.yaml"
    write_text(params, changed(study.root / "params.yaml", _by_key(overrides)))
    try:
        read_settings(params, study.file)
    except InputError as error:
        cause = re.sub(rf"^{re.escape(str(params))}(, line \d+)?: ", "", str(error))
        raise InputError(f"overrides: {cause}") from None
    copy_file(study.root / "dvc.yaml", copy / "dvc.yaml")
    # With the study's cache, DVC restores the stages that the overrides leave as they are.
    shared = "    no_scm = true\n[cache]\n    dir = ../../../.dvc/cache\n"
    write_text(copy / ".dvc" / "config", _DVC_CONFIG + shared)
    return copy


def _by_key(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten `{"train": {"seeds": [0]}}` to `{"train.seeds": [0]}`."""
    values = {}
    for name, value in overrides.items():
        if name.count(".") == 1:
            values[name] = value
        elif "." not in name and isinstance(value, Mapping):
            values |= _by_key({f"{name}.{key}": each for key, each in value.items()})
        else:
            raise InputError(
                f'overrides: "{name}" is not a setting. Name a group and a key, as in train.seeds.'
            )
    return values


def _add_own_data(
    folder: Path, title: str, records: Sequence[Document], strategy: Strategy
) -> dict[str, Any]:
    name = re.sub(r"[^a-z0-9]+", "-", title.lower()).lstrip("-0123456789")[:40].strip("-") or "own"
    documents, _ = hold_out(merge_and_report(records, strategy), SplitSettings(), name)
    pool = [document for document in documents if document.split == "train"]
    if not any(document.rationales for document in pool):
        raise InputError(
            f"{title}: no training document has a highlight, so there is nothing to compare. "
            "`marklearn check` shows what was read, and --merge union keeps every annotator's."
        )
    write_jsonl(folder / "data" / f"{name}.jsonl", records)
    sizes = Counter(label for document in pool for label in document.labels)
    # Where a class has less than half of an even share, never finding it hardly lowers accuracy.
    has_rare_class = 2 * min(sizes.values()) * len(sizes) < sizes.total()
    return {
        "report.measure": "macro_f1" if has_rare_class else "accuracy",
        "fetch.datasets": {name: f"data/{name}.jsonl"},
        "train.methods": ["auto", "auto-plain", "labels-only"],
        "train.budgets": fitted_budgets(len(pool), len(classes_of(pool, title))),
        "report.targets": [0.7, 0.75, 0.8, 0.85, 0.9, 0.95],
    }


def _commit(folder: Path) -> None:
    author = ["-c", "user.name=marklearn", "-c", "user.email=marklearn@localhost"]
    commit = [*author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Start the study"]
    try:
        for arguments in (["init"], ["add", "."], commit):
            subprocess.run(
                ["git", *arguments], cwd=folder, check=True, capture_output=True, env=undated()
            )
    except FileNotFoundError:
        raise MarklearnError("a study needs git, which is not installed. Install it.") from None
    except subprocess.CalledProcessError as error:
        raise MarklearnError(f"git failed: {error.stderr.decode().strip()}") from None
