"""Making a study folder: the pipeline's files, in a git and DVC repository of its own."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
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
from marklearn.files import atomic_file, atomic_folder, is_vacant, write_json, write_text
from marklearn.study.protocol.budgets import fitted_budgets
from marklearn.study.protocol.splits import hold_out
from marklearn.study.results import undated
from marklearn.study.settings import MergeSettings, SplitSettings
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.presets import PRESETS
from marklearn.study.yaml_files import changed
from marklearn.version import LIBRARY

_IGNORED_OF_SERVICE = b"/inbox/\n/predictions/\n/mlartifacts/\n"
_SMALL_FILES = {
    ".gitignore": "/outputs/\n/.marklearn/\n/mlflow.db*\n/dvc_plots/\n__pycache__/\n",
    ".dvcignore": "__pycache__/\n/.marklearn/\n*.partial\n*.previous\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
}
_COPY_MARK = ".copied"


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
        template = _template()
        graph, params = template / "dvc.yaml", template / "params.yaml"
        # A preset may bring its own graph, which DVC would run here if it were called dvc.yaml.
        if (stages := template / "stages" / preset).is_dir():
            graph, params = stages / "graph.yaml", stages / "params.yaml"
        unused = shutil.ignore_patterns("__*__", "*.yaml", *PRESETS.keys() - {preset})
        shutil.copyfile(graph, draft / "dvc.yaml")
        shutil.copytree(template / "stages", draft / "stages", ignore=unused)
        write_text(draft / "params.yaml", changed(params, changes))
        for name, text in _SMALL_FILES.items():
            write_text(draft / name, text)
        add_missing_files(draft)
        link_library(draft)
        if descriptions:
            Study.open(draft).watch_own_files()
        _commit(draft)


def add_missing_files(folder: Path) -> list[str]:
    """Add the flows and prefect.yaml that the folder lacks, as an older one does, and name them."""
    template = _template()
    names = [f"flows/{path.name}" for path in sorted(template.glob("flows/*.py"))]
    missing = [name for name in [*names, "prefect.yaml"] if not (folder / name).exists()]
    ignored = folder / ".gitignore"
    if "prefect.yaml" in missing and ignored.is_file():
        text = ignored.read_bytes()
        if _IGNORED_OF_SERVICE not in text:
            with atomic_file(ignored) as draft:
                draft.write_bytes(text.rstrip(b"\n") + b"\n" + _IGNORED_OF_SERVICE)
    for name in missing:
        write_text(folder / name, (template / name).read_text(encoding="utf-8"))
    return missing


def link_library(folder: Path) -> None:
    """Let DVC see the installed library, so that a change to its code makes stages stale."""
    link = folder / "marklearn"
    if link.resolve() == LIBRARY.resolve():
        return
    if (link / _COPY_MARK).exists():
        shutil.rmtree(link)
    elif link.is_symlink():
        link.unlink()
    elif link.exists():
        raise InputError(
            f"{link}: this is not the marklearn that is running ({LIBRARY}). "
            "Use the environment that it is installed in, or remove it."
        )
    try:
        link.symlink_to(LIBRARY, target_is_directory=True)
    except OSError:
        # Not every file system or account may make links.
        shutil.copytree(LIBRARY, link, ignore=shutil.ignore_patterns("__pycache__"))
        (link / _COPY_MARK).touch()


def _template() -> Path:
    """Return the template's folder: inside the package in a wheel, beside it in a checkout."""
    packaged = LIBRARY / "study" / "template"
    return packaged if packaged.is_dir() else LIBRARY.parent


def _add_own_data(
    folder: Path, title: str, records: Sequence[Document], strategy: Strategy
) -> dict[str, Any]:
    name = re.sub(r"[^a-z0-9]+", "-", title.lower()).lstrip("-0123456789")[:40].strip("-") or "own"
    documents, _ = hold_out(
        merge_and_report(records, strategy), SplitSettings(group_near_copies=True), name
    )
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
