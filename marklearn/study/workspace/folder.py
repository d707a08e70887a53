"""A study folder, and where things lie in it."""

from dataclasses import dataclass
from pathlib import Path

from marklearn.corpus.sources.card import Card
from marklearn.errors import InputError
from marklearn.files import read_json
from marklearn.study.settings import Settings, read_settings

DOCUMENTS = "documents.jsonl"
WAITING = "Waiting for another run of this study to finish."


@dataclass(frozen=True)
class Study:
    root: Path
    settings: Settings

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
        """What outlives DVC's outputs and is never versioned: cells, locks, Prefect's database."""
        return self.root / ".marklearn"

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
        """The finished study's answer, and where its report is."""
        text = (self.report / "summary.txt").read_text(encoding="utf-8")
        return f"{text}\nReport: {self.report.resolve() / 'report.html'}"
