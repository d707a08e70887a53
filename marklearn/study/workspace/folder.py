"""A study folder, and where things lie in it."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from marklearn.corpus.classes import descriptions_of
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.descriptions import read_descriptions
from marklearn.corpus.record import Label
from marklearn.corpus.sources.card import Card
from marklearn.corpus.sources.download import mirror_folder
from marklearn.errors import InputError, suggest
from marklearn.files import atomic_file, file_lock, read_json, remove_temp_files
from marklearn.study.method import OWN
from marklearn.study.settings import Settings, read_settings
from marklearn.terminal import note

DOCUMENTS = "documents.jsonl"
WAITING = "Waiting for another run of this study to finish."
_WATCH_MARK = "  # Listed by marklearn."
_WATCHED = re.compile(rf'^ *- (".*"){re.escape(_WATCH_MARK)}\r?\n', re.MULTILINE)
_SCRIPT = re.compile(r"^( *- )stages/(split|train)\.py *(\r?\n)", re.MULTILINE)


@dataclass(frozen=True)
class Study:
    root: Path
    settings: Settings
    # The study that this is DVC's temporary copy of. They share their cells and MLflow runs.
    copy_of: Path | None = None

    @classmethod
    def open(cls, root: Path | str) -> "Study":
        root = Path(root)
        for name in ("params.yaml", "dvc.yaml"):
            if not (root / name).is_file():
                raise InputError(
                    f"{root.resolve()}: not a study folder, since it has no {name}. "
                    "Make one with `marklearn init DIR`."
                )
        return cls(root, read_settings(root / "params.yaml"))

    @property
    def datasets(self) -> list[str]:
        return list(self.settings.fetch.datasets)

    @property
    def state(self) -> Path:
        """The unversioned folder of cells, locks and Prefect's database, which DVC leaves alone."""
        return (self.copy_of or self.root) / ".marklearn"

    @property
    def logs(self) -> Path:
        return self.state / "logs"

    @property
    def secret_file(self) -> Path:
        """Holds the name and password of the study's servers."""
        return self.state / "secret"

    @property
    def report(self) -> Path:
        return self.root / "outputs" / "report"

    def output(self, stage: str, dataset: str) -> Path:
        return self.root / "outputs" / stage / dataset

    def source(self, dataset: str) -> Path:
        given = self.settings.fetch.datasets[dataset]
        if not (self.root / given).exists():
            raise InputError(
                f'{self.root / "params.yaml"}: fetch.datasets.{dataset} names "{given}", and there '
                "is no such file. Give a path from the study folder, to your documents or to a "
                "card such as marklearn/datasets/asrs.toml."
            )
        return self.root / given

    def card(self, dataset: str) -> Card:
        return Card(**read_json(self.output("fetch", dataset) / "card.json"))

    def caveat(self, dataset: str) -> str:
        """Return what every figure is to be read with: the study's caveat, and the corpus's."""
        return f"{self.settings.report.caveat} {self.card(dataset).caveat}".strip()

    def descriptions(self, dataset: str, classes: Sequence[Label]) -> list[str]:
        """Return the classes' descriptions from the dataset's file of them, or else its card."""
        train = self.settings.train
        if not train.use_descriptions:
            return []
        if not (file := train.description_files.get(dataset)):
            return descriptions_of(classes, self.card(dataset).descriptions)
        given, known = read_descriptions(self.root / file), set(map(label_key, classes))
        for label in given:
            if label_key(label) not in known:
                raise InputError(
                    f'{self.root / file}: "{dataset}" has no class "{label}". '
                    f"{suggest(label, map(str, classes))}"
                )
        return descriptions_of(classes, given)

    def predictions_file(self, name: str, dataset: str) -> Path:
        """Return a file of predictions. If only the mirror has it, the study takes a copy."""
        path = self.root / (name := name.replace("{dataset}", dataset))
        if not path.exists() and (mirror := mirror_folder()) and (mirror / name).is_file():
            copy_file(mirror / name, path)
        return path

    def _predictions_files(self, *names: str | None) -> set[str]:
        pairs = product(filter(None, names), self.datasets)
        return {os.path.relpath(self.predictions_file(*pair), self.root) for pair in pairs}

    def watch_own_files(self) -> None:
        """List the files of own methods, descriptions and predictions in dvc.yaml, as inputs.

        DVC cannot derive them from params.yaml. One stays listed for as long as it exists, or DVC
        could restore a run from before it was listed.
        """
        train, path = self.settings.train, self.root / "dvc.yaml"
        modules = [m for name in train.methods if name in OWN for m in OWN[name].modules.values()]
        files = {module.path.relative_to(self.root.resolve()).as_posix() for module in modules}
        text = path.read_bytes().decode()
        files |= {*train.description_files.values(), *map(json.loads, _WATCHED.findall(text))}
        files |= self._predictions_files(*map(train.predictions_for, train.methods))
        of_split = self._predictions_files(self.settings.split.only_in)
        present = sorted(file for file in files | of_split if (self.root / file).exists())

        def listed(line: re.Match[str]) -> str:
            read = [file for file in present if line[2] == "train" or file in of_split]
            added = (f"{line[1]}{json.dumps(file)}{_WATCH_MARK}{line[3]}" for file in read)
            return line[0] + "".join(added)

        changed = _SCRIPT.sub(listed, _WATCHED.sub("", text))
        if present and "train" not in [line[2] for line in _SCRIPT.finditer(text)]:
            note(f"{path}: list {', '.join(present)} among the train stage's deps.")
        elif changed != text:
            with atomic_file(path) as draft:
                draft.write_bytes(changed.encode())

    def summary(self) -> str:
        """Return the finished study's answer, and the path of its report."""
        text = (self.report / "summary.txt").read_text(encoding="utf-8")
        return f"{text}\nReport: {self.report.resolve() / 'report.html'}"

    @contextmanager
    def sole_stage(self) -> Iterator[None]:
        """Wait for any other stage, such as one that outlived its DVC, and drop old temp files."""
        with file_lock(
            self.state / "stage.lock", "Waiting for another stage of this study to finish."
        ):
            outputs = self.root / "outputs"
            for folder in (outputs, *outputs.glob("*/"), *self.state.glob("cells/*/")):
                remove_temp_files(folder)
            yield


def copy_file(source: Path, target: Path) -> None:
    with atomic_file(target) as draft:
        draft.write_bytes(source.read_bytes())
