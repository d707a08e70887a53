"""What the stages found about one dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from marklearn.corpus.sources.card import Card
from marklearn.errors import InputError
from marklearn.files import read_json
from marklearn.study.method_table import METHODS, is_file_baseline
from marklearn.study.protocol.plan import Plan
from marklearn.study.protocol.predictions import Tested
from marklearn.study.protocol.statistics import Curve, Gain, gains
from marklearn.study.report.published import PUBLISHED, Published
from marklearn.study.results import Cell, CellResult, Results
from marklearn.study.settings import Settings
from marklearn.study.workspace.folder import Study

Pair = tuple[str, str]


@dataclass(frozen=True)
class Group:
    """Methods that share a figure and a table. A method's twin is always in its group."""

    # Of its figure's files.
    name: str
    title: str
    methods: Sequence[str]
    published: Published | None


@dataclass(frozen=True)
class Findings:
    name: str
    settings: Settings
    card: Card
    results: Results
    statistics: Sequence[Mapping[str, Any]]
    leaks: Sequence[str]
    agreement: Sequence[Mapping[str, Any]]
    conflicts: Sequence[Mapping[str, Any]]
    strategies: Sequence[Mapping[str, Any]] = ()
    # The smallest of the folds' pools. Older studies have only the one of `statistics`.
    pool: int | None = None

    @classmethod
    def read(cls, study: Study, dataset: str) -> "Findings":
        return cls(
            name=dataset,
            settings=study.settings,
            card=study.card(dataset).model_copy(update={"caveat": study.caveat(dataset)}),
            results=Results.read(study.output("train", dataset)),
            **read_json(study.output("split", dataset) / "summary.json"),
            **read_json(study.output("merge", dataset) / "summary.json"),
        )

    @property
    def published(self) -> Published | None:
        """The paper's figures for this corpus, which are accuracies."""
        return None if self.is_macro else PUBLISHED.get(self.card.published_as or "")

    @property
    def short_title(self) -> str:
        return self.card.published_as or self.name

    @property
    def mark(self) -> str:
        """The caveat's opening words, such as "Model-labelled", if a colon sets them apart."""
        lead, colon, _ = self.card.caveat.partition(":")
        return lead if colon and len(lead.split()) <= 3 else ""

    @property
    def is_macro(self) -> bool:
        return self.settings.report.measure == "macro_f1"

    @property
    def measure(self) -> str:
        return self.measure_key.replace("_f1", "-F1")

    @property
    def measure_key(self) -> str:
        """The measure as it is spelt in the names of columns and metrics."""
        return "macro_f1" if self.is_macro else self.accuracy_key

    @property
    def accuracy_key(self) -> str:
        return "micro_f1" if self.results.multi_label else "accuracy"

    @cached_property
    def tested(self) -> Tested | None:
        return Tested(**self.results.tested) if self.results.tested else None

    @property
    def test_size(self) -> int:
        """The documents that were tested, in all the folds that the seeds cover."""
        return len(self.tested.ids) if self.tested else self.size("test")

    def size(self, split: str) -> int:
        return sum(row["documents"] for row in self.statistics if row["split"] == split)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.settings, self.pool or self.size("train"))

    @cached_property
    def curves(self) -> dict[str, Curve]:
        return {method: self.curve(method) for method in self.settings.train.methods}

    def curve(self, method: str, order: str | None = None, on_validation: bool = False) -> Curve:
        budgets, seeds = self.plan.budgets, self.settings.train.seeds
        rows = [[Cell(method, budget, seed, order=order) for seed in seeds] for budget in budgets]
        if on_validation:
            field = f"validation_{self.settings.report.measure}"
            return Curve(budgets, np.array([self.values(row, field) for row in rows], dtype=float))
        return self.curve_of(budgets, rows)

    def curve_of(self, places: Sequence[float], rows: Sequence[Sequence[Cell]]) -> Curve:
        """Return the test scores of a row of cells for each place, with a cell for each seed."""
        scores = np.array([self.values(row, self.settings.report.measure) for row in rows])
        if not self.tested:
            return Curve(places, scores)
        seeds, is_macro = self.settings.train.seeds, self.is_macro
        predictions = (zip(seeds, self.values(row, "predictions"), strict=True) for row in rows)
        jackknife = np.array([self.tested.jackknife(row, is_macro) for row in predictions])
        return Curve(places, scores, jackknife, self.tested.effective_size(is_macro))

    def values(self, cells: Iterable[Cell], field: str) -> np.ndarray:
        try:
            return np.array([getattr(self._by_cell[cell], field) for cell in cells])
        except KeyError:
            raise InputError(
                f'the results for "{self.name}" are older than params.yaml. Run the whole study.'
            ) from None

    @cached_property
    def _by_cell(self) -> dict[Cell, CellResult]:
        return {
            Cell(**{each.name: getattr(result, each.name) for each in fields(Cell)}): result
            for result in [*self.results.cells, *self.results.experiments]
        }

    @property
    def learners(self) -> list[str]:
        return [name for name in self.curves if not is_file_baseline(name)]

    @property
    def files(self) -> list[str]:
        """The baselines that are files of predictions."""
        return [name for name in self.curves if is_file_baseline(name)]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Each method that uses highlights, with its twin. The first is the headline's.

        If no twin was trained, the first method without highlights stands in.
        """
        highlighted = self.plan.highlighted_methods
        twins = [(name, twin) for name in highlighted if (twin := self.settings.train.twin(name))]
        plain = [name for name in self.learners if name not in highlighted]
        stand_in = [(highlighted[0], plain[0])] if highlighted and plain else []
        return [pair for pair in twins if pair[1] in self.curves] or stand_in

    @cached_property
    def gains(self) -> dict[Pair, list[Gain]]:
        """The gains of each method over its twin and over each baseline."""
        baselines = self.settings.report.baselines
        others = [(name, base) for base in baselines for name in self.curves if name != base]
        curves, alpha = self.curves, self.settings.report.alpha
        return {(a, b): gains(curves[a], curves[b], alpha) for a, b in [*self.pairs, *others]}

    @property
    def groups(self) -> list[Group]:
        on_sentences = [name for name in self.learners if METHODS[name].reads == "sentences"]
        on_words = [name for name in self.learners if name not in on_sentences]
        groups = [
            Group("curves", "over sentence vectors", on_sentences, self.published),
            Group("word_curves", "over bags of words", on_words, None),
        ]
        groups = [group for group in groups if group.methods] or groups[:1]
        return [replace(group, methods=[*group.methods, *self.files]) for group in groups]
