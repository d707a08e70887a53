"""A study folder, and where things lie in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from marklearn.corpus.classes import descriptions_of
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.descriptions import read_descriptions
from marklearn.corpus.record import Label
from marklearn.corpus.sources.card import Card
from marklearn.corpus.sources.download import mirror_folder
from marklearn.encoders import TFIDF
from marklearn.errors import InputError, suggest
from marklearn.files import atomic_file, file_lock, read_json, remove_temp_files
from marklearn.study.settings import Settings, read_settings
from marklearn.version import LIBRARY

DOCUMENTS = "documents.jsonl"
WAITING = "Waiting for another run of this study to finish."
STATE = ".marklearn"
# In params.yaml, this folder stands for that of the installed library.
_CARDS = Path("marklearn", "datasets")


@dataclass(frozen=True)
class Study:
    root: Path
    settings: Settings
    # The root, unless this is a copy for `dvc exp run --temp` or for overrides. A copy shares the
    # cells and the MLflow runs of its original, and reads there the files that it lacks.
    home: Path

    @classmethod
    def open(cls, root: Path | str) -> "Study":
        root = Path(root)
        for name in ("params.yaml", "dvc.yaml"):
            if not (root / name).is_file():
                raise InputError(
                    f"{root.resolve()}: not a study folder, since it has no {name}. "
                    "Make one with `marklearn init DIR`."
                )
        # Both kinds of copy lie in a hidden folder of the original.
        around = (each.parent for each in root.resolve().parents if each.name in (".dvc", STATE))
        home = next((each for each in around if (each / "dvc.yaml").is_file()), root)
        return cls(root, read_settings(root / "params.yaml", partial(_file, root, home)), home)

    @property
    def datasets(self) -> list[str]:
        return list(self.settings.fetch.datasets)

    @property
    def state(self) -> Path:
        """The unversioned folder of cells, locks and Prefect's database, which DVC leaves alone."""
        return self.home / STATE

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

    def file(self, name: str) -> Path:
        """Return the path of a file or folder that params.yaml names."""
        return _file(self.root, self.home, name)

    def encoder(self, name: str) -> str:
        """Return an encoder's name, or the path of a local one."""
        return str(self.file(name)) if name != TFIDF and self.file(name).exists() else name

    def source(self, dataset: str) -> Path:
        path = self.file(given := self.settings.fetch.datasets[dataset])
        if not path.exists() and Path(given).parent == _CARDS:
            path = LIBRARY.parent / given
        if not path.exists():
            raise InputError(
                f'{self.root / "params.yaml"}: fetch.datasets.{dataset} names "{given}", and there '
                "is no such file. Give a path from the study folder, to your documents or to a "
                "card such as marklearn/datasets/asrs.toml."
            )
        return path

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
        given, known = read_descriptions(self.file(file)), set(map(label_key, classes))
        for label in given:
            if label_key(label) not in known:
                raise InputError(
                    f'{self.file(file)}: "{dataset}" has no class "{label}". '
                    f"{suggest(label, map(str, classes))}"
                )
        return descriptions_of(classes, given)

    def predictions_file(self, name: str, dataset: str) -> Path:
        """Return a file of predictions. If only the mirror has it, the study takes a copy."""
        path = self.file(name := name.replace("{dataset}", dataset))
        if not path.exists() and (mirror := mirror_folder()) and (mirror / name).is_file():
            copy_file(mirror / name, path)
        return path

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


def _file(root: Path, home: Path, name: str) -> Path:
    return root / name if (root / name).exists() else home / name


def copy_file(source: Path, target: Path) -> None:
    with atomic_file(target) as draft:
        draft.write_bytes(source.read_bytes())
