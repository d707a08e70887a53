"""What the server does for a screening project: dealing the likeliest document, and the panel."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from marklearn.annotate import assignments
from marklearn.annotate.background import STATE, Advice
from marklearn.annotate.summary import pace
from marklearn.project.screening import StoredReview, review_in
from marklearn.project.settings import store_settings
from marklearn.screening.stopping import Progress


class Screening:
    """Deal documents and report progress. The bound is worked out once for each new answer."""

    def __init__(self) -> None:
        self._latest: tuple[tuple[Any, ...], StoredReview, Progress] | None = None

    def next_turn(
        self, database: sqlite3.Connection, annotator: str, advice: Advice, at_random: bool
    ) -> int | None:
        """Return the annotator's turn. Unless `at_random`, raise NotReady rather than guess."""
        at_random |= bool(advice.fault)
        return assignments.deal(
            database, annotator, lambda: self._pick(database, advice.ranking, at_random)
        )

    def figures(self, database: sqlite3.Connection, annotator: str) -> dict[str, Any]:
        review, progress = self._progress(database)
        shown = ("read", "found", "skipped", "curve", "statement", "is_reached", "estimate")
        return {name: getattr(progress, name) for name in shown} | {
            "documents": review.total,
            "recall": review.recall,
            "criteria": review.criteria,
            "sampling": _is_sampling(review, progress),
            "sample_size": progress.sample_size,
            "sample_bound": progress.sample_bound,
            "sampled": progress.sampled,
            "seconds": pace(database, annotator),
        }

    def _pick(
        self, database: sqlite3.Connection, ranking: Sequence[int], at_random: bool
    ) -> assignments.Pick | None:
        if not (lowest := assignments.random_undealt(database)):
            return None
        review, progress = self._progress(database)
        if _is_sampling(review, progress):
            return lowest["number"], "sample", False
        if review.settings["sampling"]:
            store_settings(database, sampling=False)
        if progress.needs_random_draw:
            return lowest["number"], "random", False
        can_rank = bool(review.criteria or progress.found)
        if can_rank and (best := assignments.best_undealt(database, ranking)):
            return best, "active", False
        if at_random or (not can_rank and progress.sampled):
            return lowest["number"], "random", False
        raise assignments.NotReady("ranking" if can_rank else "start")

    def _progress(self, database: sqlite3.Connection) -> tuple[StoredReview, Progress]:
        answer, _, *rest = database.execute(STATE).fetchone()
        if not (latest := self._latest) or latest[0] != (answer, *rest):
            review = review_in(database)
            decisions = [each.at(each.number) for each in review.decisions]
            progress = Progress(decisions, review.total, review.recall, len(review.skipped))
            latest = self._latest = (answer, *rest), review, progress
        return latest[1:]


def _is_sampling(review: StoredReview, progress: Progress) -> bool:
    """A sample that was asked for goes on until it alone proves the recall."""
    return review.settings["sampling"] and bool(progress.sample_size)
