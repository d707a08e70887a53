"""What the stages found about one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marklearn.corpus.sources.card import Card
from marklearn.errors import InputError
from marklearn.files import read_json
from marklearn.study.folder import Study
from marklearn.study.published import PUBLISHED, Published
from marklearn.study.results import Results
from marklearn.study.settings import Settings
from marklearn.study.statistics import Curve, Gain, gains


@dataclass(frozen=True)
class Findings:
    name: str
    settings: Settings
    card: Card
    results: Results
    curves: Mapping[str, Curve]
    # By method and baseline.
    gains: Mapping[tuple[str, str], Sequence[Gain]]
    statistics: Sequence[Mapping[str, Any]]
    leaks: Sequence[str]
    agreement: Sequence[Mapping[str, Any]]
    conflicts: Sequence[Mapping[str, Any]]

    @property
    def published(self) -> Published | None:
        return PUBLISHED.get(self.card.published_as or "")

    @property
    def short_title(self) -> str:
        return self.card.published_as or self.name

    def size(self, split: str) -> int:
        return next(row["documents"] for row in self.statistics if row["split"] == split)

    @classmethod
    def read(cls, study: Study, dataset: str) -> "Findings":
        results = Results.read(study.output("train", dataset))
        curves = _curves(results, study.settings)
        return cls(
            name=dataset,
            settings=study.settings,
            card=Card(**read_json(study.output("fetch", dataset) / "card.json")),
            results=results,
            curves=curves,
            gains={
                (method, baseline): gains(curves[method], curves[baseline])
                for baseline in study.settings.report.baselines
                for method in curves
                if method != baseline
            },
            **read_json(study.output("split", dataset) / "summary.json"),
            **read_json(study.output("merge", dataset) / "summary.json"),
        )


def _curves(results: Results, settings: Settings) -> dict[str, Curve]:
    accuracy = {(cell.method, cell.budget, cell.seed): cell.accuracy for cell in results.cells}
    budgets, seeds = settings.train.budgets, settings.train.seeds
    try:
        return {
            method: Curve(
                budgets, np.array([[accuracy[method, b, s] for s in seeds] for b in budgets])
            )
            for method in settings.train.methods
        }
    except KeyError:
        raise InputError(
            f'the results for "{results.dataset}" are older than params.yaml. Run the whole study.'
        ) from None
