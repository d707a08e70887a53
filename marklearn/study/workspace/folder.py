"""A study folder, and where things lie in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from marklearn.corpus.sources.card import Card
from marklearn.errors import InputError
from marklearn.files import atomic_file, file_lock, read_json, remove_temp_files
from marklearn.study.settings import Settings, read_settings

DOCUMENTS = "documents.jsonl"
WAITING = "Waiting for another run of this study to finish."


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
