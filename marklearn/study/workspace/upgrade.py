"""Bringing a study folder of an earlier layout up to date. No other module knows those layouts.

Layouts 1 and 2 state no version. They ran a script for each stage, and linked to the library.
"""

import hashlib
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from marklearn.errors import InputError
from marklearn.files import atomic_folder, file_lock, write_text
from marklearn.study.settings import LAYOUT_VERSION
from marklearn.study.workspace.folder import STATE, WAITING, Study, copy_file
from marklearn.study.workspace.scaffold import GIT_IGNORED, template_files
from marklearn.study.yaml_files import changed, read_yaml
from marklearn.terminal import note

# What an absent key meant in those layouts, and a key of a group that dvc.yaml needs.
_OLD_DEFAULTS: dict[str, Any] = {
    "split.group_near_copies": False,
    "train.validation_ratio": 0,
    "experiments.selection": [],
}
# The start of the SHA-256 of each file as earlier versions wrote it.
_GENERATED = {
    "dvc.yaml": "4631868e97 590752e318 6bc2affb55 90661609a3 a81a7a8722 bd0a250bc6 eec504754e",
    "flows/classify.py": "dc3eee10f8",
    "flows/retrain.py": "3bc621f03f c45d6bd5c4 d3637a7985 ec18bc402b f2f0f5cd75",
    "flows/study.py": "6dbd306194 82c2c6743c",
    "stages/curves.vl.json": "8e51c6d7a7 a4751ab8da de49bd7314",
    "stages/encode.py": "95a0c3c8bd",
    "stages/fetch.py": "3ee21b9e21",
    "stages/merge.py": "b1d22d81bf",
    "stages/report.py": "aaa2c1b6d2",
    "stages/screening/report.py": "ce6732e13b",
    "stages/screening/screen.py": "5917baa382",
    "stages/split.py": "32a6a5fb0c",
    "stages/train.py": "d47f170352",
}
# Lines that earlier versions added to dvc.yaml as they ran.
_LISTED = re.compile(rb"^.*  # Listed by marklearn\.\n", re.MULTILINE)
_KEPT = "outputs/before-upgrade"


def require_current(study: Study) -> None:
    if study.settings.layout_version != LAYOUT_VERSION:
        raise InputError(
            f"{study.root.resolve()}: an earlier marklearn made this study. "
            "Run `marklearn study` in it once, which upgrades it."
        )


def upgrade(folder: Path) -> None:
    """Replace an older folder's generated files. It can be repeated until it has finished."""
    params = folder / "params.yaml"
    if not (params.is_file() and (folder / "dvc.yaml").is_file()) or not _is_old(params):
        return
    with file_lock(folder / STATE / "run.lock", WAITING):
        if not _is_old(params):
            return
        templates = template_files(is_screening="screening" in read_yaml(params))
        edited = [name for name in _GENERATED if _is_edited(folder, name, templates)]
        _refuse_edits_that_cannot_run(folder, edited, templates)
        _keep_results(folder)
        for name, template in templates.items():
            if name not in edited and (name in _GENERATED or not (folder / name).exists()):
                copy_file(template, folder / name)
        _remove_scripts_and_link(folder, edited)
        _complete_gitignore(folder / ".gitignore")
        # Last, since it states the version.
        _write_out_old_defaults(folder)
    note(f"Upgraded the study's files in {folder.resolve()}. `git status` shows them: commit them.")
    for name in edited:
        unused = " The study reads it only if dvc.yaml names it." * name.startswith("stages/")
        note(f"{folder / name}: you have edited it, so it is left as it is.{unused}")


def _is_old(params: Path) -> bool:
    # Opening the study says what is wrong with any other file.
    return isinstance(values := read_yaml(params), dict) and "layout_version" not in values


def _is_edited(folder: Path, name: str, templates: dict[str, Path]) -> bool:
    if not (folder / name).is_file():
        return False
    content = (folder / name).read_bytes().replace(b"\r\n", b"\n")
    if name in templates and content == templates[name].read_bytes():
        return False
    return hashlib.sha256(_LISTED.sub(b"", content)).hexdigest()[:10] not in _GENERATED[name]


def _refuse_edits_that_cannot_run(
    folder: Path, edited: list[str], templates: dict[str, Path]
) -> None:
    """Stop, with nothing changed, at an edited graph, script or flow that has the earlier form."""
    graph = [name for name in edited if re.fullmatch(r"dvc\.yaml|stages/.*\.py", name)]
    blocked = {}
    if graph and b"marklearn stage" not in (folder / "dvc.yaml").read_bytes():
        blocked["dvc.yaml"] = graph
    if (flow := "flows/study.py") in edited and b".uses_network" in (folder / flow).read_bytes():
        blocked[flow] = [flow]
    for name in blocked:
        copy_file(templates[name], folder / f"{name}.new")
    if blocked:
        steps = [f"{', '.join(old)} to {name}.new" for name, old in blocked.items()]
        raise InputError(
            f"{folder.resolve()}: an earlier marklearn made this study, and you have edited files "
            f"that this one cannot run. They are left as they are. Carry your edits from "
            f"{' and from '.join(steps)}, drop the .new from its name, and run the command again."
        )


def _keep_results(folder: Path) -> None:
    """Copy the results and the report, since the next run replaces them with those of new code."""
    names = ("outputs/train", "outputs/screen", "outputs/report", "dvc.lock", "metrics.json")
    found = [folder / name for name in names if (folder / name).exists()]
    if not found or (folder / _KEPT).exists():
        return
    with atomic_folder(folder / _KEPT) as kept:
        for path in found:
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, kept / path.name)
    note(f"The study's earlier results are kept in {folder / _KEPT}.")


def _remove_scripts_and_link(folder: Path, edited: list[str]) -> None:
    graph = (folder / "dvc.yaml").read_bytes()
    for name in _GENERATED:
        if name.startswith("stages/") and name not in edited and name.encode() not in graph:
            (folder / name).unlink(missing_ok=True)
    for name in ("stages/screening", "stages"):
        with suppress(OSError):
            (folder / name).rmdir()
    if (link := folder / "marklearn").is_symlink():
        link.unlink()
    elif (link / ".copied").exists():
        # It stood in for the link, where none could be made.
        shutil.rmtree(link)


def _complete_gitignore(path: Path) -> None:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if lacking := [line for line in GIT_IGNORED if line not in lines]:
        write_text(path, "\n".join([*lines, *lacking, ""]))


def _write_out_old_defaults(folder: Path) -> None:
    params, state = folder / "params.yaml", folder / STATE
    # A run with overrides that was killed has left them in the file.
    with suppress(FileNotFoundError):
        if params.read_bytes() == (state / "params.overridden.yaml").read_bytes():
            copy_file(state / "params.original.yaml", params)
    values = read_yaml(params)
    lacking = {
        name: value
        for name, value in _OLD_DEFAULTS.items()
        for group, key in [name.split(".")]
        if isinstance(given := values.get(group, {}), dict) and key not in given
    }
    text = changed(params, {} if "screening" in values else lacking)
    write_text(params, f"{text}\nlayout_version: {LAYOUT_VERSION}  # Of this folder. Leave it.\n")
