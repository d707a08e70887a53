"""Which cells the settings ask of one dataset. The train stage and the report both follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.study.method_table import METHODS
from marklearn.study.protocol.budgets import smallest_pool
from marklearn.study.protocol.rationale_sampling import matching_documents
from marklearn.study.results import Cell
from marklearn.study.settings import Settings

ORDERS = ("active", "random")


@dataclass(frozen=True)
class Plan:
    settings: Settings
    # The number of documents there are to train on.
    pool: int

    @classmethod
    def checked(cls, settings: Settings, documents: Sequence[Document], dataset: str) -> "Plan":
        plan, budgets = cls(settings, smallest_pool(documents)), settings.train.budgets
        if not plan.budgets or (plan.dropped and not settings.train.drop_large_budgets):
            other_way = ", or set train.drop_large_budgets to true" if plan.budgets else ""
            raise InputError(
                f'params.yaml: train.budgets asks for {budgets[-1]} documents, and "{dataset}" has '
                f"{plan.pool} to train on. Keep the budgets at {plan.pool} or below{other_way}."
            )
        classes = {label for document in documents for label in document.labels}
        # A document with several labels may bring them all.
        if budgets[0] < len(classes) and not isinstance(documents[0].label, tuple):
            raise InputError(
                f'params.yaml: train.budgets starts at {budgets[0]}, and "{dataset}" has '
                f"{len(classes)} classes. Start at one document a class or more."
            )
        return plan

    @property
    def budgets(self) -> list[int]:
        return [budget for budget in self.settings.train.budgets if budget <= self.pool]

    @property
    def dropped(self) -> list[int]:
        return [budget for budget in self.settings.train.budgets if budget > self.pool]

    def describe_dropped(self) -> str:
        listed = ", ".join(map(str, self.dropped))
        return f"The pool has {self.pool:,} documents, so these budgets are left out: {listed}."

    @property
    def highlighted_methods(self) -> list[str]:
        return [name for name in self.settings.train.methods if METHODS[name].uses_rationales]

    @property
    def partial_points(self) -> dict[int, list[int]]:
        """For each budget T, the numbers R of documents that keep their rationales, from 0 to T."""
        wanted = self.settings.experiments
        return {
            budget: [0, *(count for count in wanted.highlighted if 0 < count < budget), budget]
            for budget in (self._at(wanted.highlighted_at) if wanted.highlighted else [])
        }

    @property
    def lazy_points(self) -> list[tuple[int, float]]:
        wanted = self.settings.experiments
        return list(product(self._at(wanted.lazy_at), wanted.lazy_shares))

    def curve_cells(self) -> list[Cell]:
        # Seed by seed, so that the time remaining is a fair guess from early on.
        grid = product(self.settings.train.seeds, self.budgets, self.settings.train.methods)
        return [Cell(method, budget, seed) for seed, budget, method in grid]

    def experiment_cells(self) -> list[Cell]:
        """List the experiments' cells once each, without those that the curves have."""
        cells = (cell for seed in self.settings.train.seeds for cell in self._experiments(seed))
        return [cell for cell in dict.fromkeys(cells) if cell.variant]

    def partial_cell(self, method: str, budget: int, seed: int, highlighted: int) -> Cell:
        """Return the cell with so many highlighted: the twin's for none, the method's for all."""
        if highlighted == 0:
            return Cell(self.settings.train.twin(method) or method, budget, seed)
        return Cell(method, budget, seed, highlighted=highlighted if highlighted < budget else None)

    def lazy_cell(self, method: str, budget: int, seed: int, share: float) -> Cell:
        highlighted = matching_documents(budget, share)
        if highlighted in (0, budget):
            return self.partial_cell(method, budget, seed, highlighted)
        return Cell(method, budget, seed, lazy_share=share)

    def _experiments(self, seed: int) -> Iterator[Cell]:
        for method in self.highlighted_methods:
            for budget, counts in self.partial_points.items():
                yield from (self.partial_cell(method, budget, seed, count) for count in counts)
            for budget, share in self.lazy_points:
                yield self.lazy_cell(method, budget, seed, share)
                yield self.partial_cell(method, budget, seed, matching_documents(budget, share))
        selected = product(self.settings.experiments.selection, self.budgets, ORDERS)
        yield from (Cell(method, budget, seed, order=order) for method, budget, order in selected)

    def _at(self, budgets: Sequence[int] | None) -> list[int]:
        return self.budgets[-1:] if budgets is None else [b for b in budgets if b <= self.pool]
