"""What the server does for a review: choosing each reviewer's next record, and her panel."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from marklearn.annotate.advice import Advice
from marklearn.annotate.assignments import NotReady, Pick, assign_next, known_as
from marklearn.annotate.summary import pace
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.citations import describe, doi_key
from marklearn.corpus.record import Span
from marklearn.errors import InputError
from marklearn.project import IRRELEVANT, RELEVANT, Project
from marklearn.project.answers import Answer
from marklearn.project.review import Review, Screening
from marklearn.screening import IRRELEVANT_LABELS, Decision, Draw
from marklearn.screening.stopping import Progress

_CHOSEN_BY_SERVER = ("active", "added", "random", "sample")
_SHOWN = ("read", "found", "curve", "statement", "estimate", "ranked_left", "passed_over")
_HOLDING_LISTED, _TITLE = 20, 120


def decisions_of(review: Review) -> list[Decision]:
    """Return a decision for each record handed out, as the ranking and the rule take it."""
    positions = review.pile.positions
    return [
        Decision(
            positions[each.number],
            each.relevant,
            _draw(each),
            tuple(Span(*span) for span in each.highlights),
        )
        for each in review.screenings
    ]


def progress_of(review: Review, decisions: Sequence[Decision] = ()) -> Progress:
    """Return the review's progress. `decisions` are its own, if the caller has them already."""
    tested = review.settings["tested_recall"]
    return Progress(decisions or decisions_of(review), review.pile.joined, review.recall, tested)


def _draw(screening: Screening) -> Draw:
    if screening.is_random:
        return "random"
    return "ranked" if screening.drawn in _CHOSEN_BY_SERVER else "chosen"


class Screener:
    """Hand out a review's records and report progress, which is worked out once for each change."""

    def __init__(self, generator: random.Random | None = None) -> None:
        self._generator = generator or random.SystemRandom()
        self._latest: tuple[object, Review, Progress] | None = None

    def next_assignment(
        self, project: Project, annotator: str, advice: Advice, at_random: bool
    ) -> int | None:
        """Return her assignment. Unless `at_random`, raise NotReady rather than guess."""
        at_random |= bool(advice.fault)
        return assign_next(
            project, annotator, lambda: self._pick(project, annotator, advice, at_random)
        )

    def figures(self, project: Project, annotator: str) -> dict[str, Any]:
        review, progress = self._progress(project)
        mine, unread = _own_progress(review, annotator), len(review.unread_left)
        is_reached = progress.is_reached and not unread
        step = "waiting" if progress.is_reached and unread else progress.next_step
        return {name: getattr(progress, name) for name in _SHOWN} | {
            "documents": review.total,
            "recall": review.recall,
            "criteria": review.criteria,
            "is_reached": is_reached,
            "next_step": step,
            "sample_size": progress.sample_size if step == "random" else None,
            "sampled": progress.sampled,
            "added": len(progress.added),
            "unread": unread,
            "skipped": sum(each.is_skipped for each in review.screenings),
            "conflicts": sum(it.is_conflict and not it.settlement for it in review.screenings),
            "removed": review.duplicates,
            "mine": mine,
            "holding": [] if is_reached else _holding(project, review, annotator),
            "seconds": pace(project, annotator),
        }

    def _pick(
        self, project: Project, annotator: str, advice: Advice, at_random: bool
    ) -> Pick | None:
        review, progress = self._progress(project)
        step, handed_out = progress.next_step, {each.number for each in review.screenings}
        if step not in ("ranked", "added"):
            # The ranking knows too little of these, and a sample must not clear them unseen.
            for record in review.pile.unread:
                if record.number not in handed_out:
                    return Pick(record.number, "unread")
        if step in ("waiting", "stop") and (
            left := _left_to_her(project, review, progress, annotator)
        ):
            return Pick(left, "overlap")
        if step == "waiting" or len(handed_out) == review.total:
            return None

        if step == "added":
            added = [review.pile.documents[position].number for position in progress.added]
            best = project.assignments.first_unassigned(advice.ranking_of_added)
            return Pick(best if best in set(added) else added[0], "added")
        if step != "random":
            if review.can_rank and (best := project.assignments.first_unassigned(advice.ranking)):
                return Pick(best, "active")
            if not (at_random or (not review.can_rank and progress.sampled)):
                raise NotReady("ranking" if review.can_rank else "start")
        # A fresh draw, since a stored order would favour the records of a later search.
        rest = [number for number in review.pile.positions if number not in handed_out]
        return Pick(self._generator.choice(rest), "random")

    def _progress(self, project: Project) -> tuple[Review, Progress]:
        state, latest = project.state, self._latest
        if not latest or latest[0] != state:
            review = Review.of(project, latest[1] if latest else None)
            latest = self._latest = state, review, progress_of(review)
        return latest[1:]


def _left_to_her(
    project: Project, review: Review, progress: Progress, annotator: str
) -> int | None:
    """Return an undecided record that holds up the signal. Her own skips come last, in turn."""
    undecided = [each for each in review.screenings if each.relevant is None]
    holding = [each.number for each in (review.unread_left if progress.is_reached else undecided)]
    skipped = {
        each.document: each.revision or 0
        for each in project.assignments.of_annotator(annotator, "skipped")
    }
    holding += [it.number for it in review.screenings if it.waits_for(annotator)]
    return min(holding, key=lambda number: skipped.get(number, 0), default=None)


def _own_progress(review: Review, annotator: str) -> dict[str, Any]:
    """Return the reviewer's own figures, which give away no colleague's decision."""
    votes = [vote for each in review.screenings if (vote := each.vote_of(annotator))]
    given = [vote.relevant for vote in votes if vote.relevant is not None]
    return {
        "read": len(given),
        "found": sum(given),
        "skipped": sum(vote.outcome == "skipped" for vote in votes),
        "curve": [read for read, is_relevant in enumerate(given, 1) if is_relevant],
        "waiting": sum(each.waits_for(annotator) for each in review.screenings),
    }


def _holding(project: Project, review: Review, annotator: str) -> list[dict[str, Any]]:
    """List the undecided records, but for the one that the reviewer has before her."""
    current = [each.document for each in project.assignments.of_annotator(annotator, "open")[:1]]
    undecided = [it for it in review.screenings if it.relevant is None and [it.number] != current]
    rows = []
    for each in undecided[:_HOLDING_LISTED]:
        content = project.records.content(each.number)
        why = "skipped" if each.is_skipped else "open"
        rows.append(
            {
                "number": each.number,
                "id": each.id,
                "title": content.text[: content.fields.get("title_end") or _TITLE][:_TITLE],
                "why": why,
                "annotator": next(vote.annotator for vote in each.votes if vote.outcome == why),
            }
        )
    return rows


def add_known(path: Path, wanted: Sequence[str], annotator: str) -> None:
    """Record papers, named by id or DOI, as relevant unless the pile labels them otherwise."""
    if not wanted:
        return
    with Project.open(path, write=True) as project:
        assignments, annotator = project.assignments, known_as(project, annotator)
        for name, documents in _find(project, wanted).items():
            if any(each.revision for it in documents for each in assignments.of_document(it)):
                continue
            if len(documents) != 1:
                raise InputError(f"--known: {_why_not_found(project, name, documents)}")
            (document,) = documents
            given = project.records.content(document).fields.get("input_label")
            label = IRRELEVANT if label_key(given) in IRRELEVANT_LABELS else RELEVANT
            is_shared = project.settings["overlap"] == 1
            number = assignments.assign(document, annotator, "known", shared=is_shared)
            assignments.save(number, Answer(outcome="labelled", labels=[label]))


def _find(project: Project, wanted: Sequence[str]) -> dict[str, set[int]]:
    """Return the documents with each id or DOI. A removed copy stands for the one that was kept."""
    records = project.records.all()
    kept = {each.number: each.copy_of or each.number for each in records}
    by_id = {each.id: kept[each.number] for each in records}
    by_doi = {doi_key(name): set[int]() for name in wanted if name not in by_id and doi_key(name)}
    # A DOI's prefix stands in a record however the rest is written, which spares parsing most.
    prefixes = re.compile("|".join(re.escape(doi.partition("/")[0]) for doi in by_doi))
    for content in project.records.stream([*kept] if by_doi else []):
        if prefixes.search(content.fields_json):
            doi = doi_key(describe(content.fields).get("doi", ""))
            by_doi.get(doi, set()).add(kept[content.number])
    return {
        name: {by_id[name]} if name in by_id else by_doi.get(doi_key(name), set())
        for name in wanted
    }


def _why_not_found(project: Project, name: str, documents: set[int]) -> str:
    if documents:
        ids = ", ".join(f'"{each.id}"' for each in project.records.contents(documents)[:5])
        return f'{len(documents):,} papers have the DOI "{name}", such as {ids}. Give one\'s id.'
    first = project.records.content(project.records.pile()[0]).id
    return (
        f'no document has the id or DOI "{name}". The first has the id "{first}". '
        "Leave the flag out, and find the document by the page's search."
    )
