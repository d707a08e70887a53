"""A review: the facts of a screening project, and the counts that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from marklearn.errors import InputError
from marklearn.project import RELEVANT, Project
from marklearn.project.assignments import Assignment
from marklearn.project.file import Criteria
from marklearn.project.records import Record
from marklearn.project.searches import Search


@dataclass(frozen=True)
class Vote:
    """This is what one person says of a record, or has yet to."""

    annotator: str
    # None unless the outcome is "labelled". The others are "skipped" and "open".
    relevant: bool | None
    outcome: str
    drawn: str
    highlights: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        relevant = assignment.labels == [RELEVANT] if assignment.is_labelled else None
        spans = tuple((each["start"], each["end"]) for each in assignment.highlights)
        return cls(assignment.author, relevant, assignment.outcome, assignment.drawn, spans)


@dataclass(frozen=True)
class Screening:
    """This is a record that was handed out, with every vote on it."""

    number: int
    id: str
    # How it was first drawn, in the words of the `assignments` table.
    drawn: str
    # Whether that was a random draw from the whole unread pile as it then was.
    is_random: bool
    # Whether every reviewer is to screen it.
    is_shared: bool
    votes: tuple[Vote, ...]
    settlement: Vote | None

    @cached_property
    def deciding(self) -> tuple[Vote, ...]:
        """The votes that decide it: its settlement, or else all that are given."""
        given = tuple(each for each in self.votes if each.relevant is not None)
        return (self.settlement,) if self.settlement else given

    @cached_property
    def relevant(self) -> bool | None:
        """The decision: relevant if any reviewer says so, until it is settled."""
        return any(each.relevant for each in self.deciding) if self.deciding else None

    @property
    def highlights(self) -> tuple[tuple[int, int], ...]:
        agreeing = (each for each in self.deciding if each.relevant == self.relevant)
        return tuple(span for each in agreeing for span in each.highlights)

    @property
    def is_conflict(self) -> bool:
        """Whether the reviewers disagree. Settling does not change that."""
        return {True, False} <= {each.relevant for each in self.votes}

    @property
    def is_skipped(self) -> bool:
        return self.relevant is None and any(each.outcome == "skipped" for each in self.votes)

    def vote_of(self, annotator: str) -> Vote | None:
        return next((each for each in self.votes if each.annotator == annotator), None)

    def waits_for(self, annotator: str) -> bool:
        """Tell whether a colleague has decided it, and this reviewer is still to."""
        vote = self.vote_of(annotator)
        is_due = self.is_shared or (vote is not None and vote.outcome == "open")
        has_voted = vote is not None and vote.relevant is not None
        return is_due and not has_voted and self.relevant is not None and not self.settlement


@dataclass(frozen=True)
class Pile:
    """This is the part of a review that changes only when records come or are restored."""

    version: int
    searches: Sequence[Search]
    # Every record in the order of the input, copies too.
    records: Sequence[Record]
    # The records that had been handed out by then, in that order.
    handed_out: Sequence[int]

    @cached_property
    def documents(self) -> list[Record]:
        """The records to screen. A record's place here is its position for the ranking."""
        return [each for each in self.records if not each.left_out]

    @cached_property
    def positions(self) -> dict[int, int]:
        return {each.number: position for position, each in enumerate(self.documents)}

    @cached_property
    def joined(self) -> list[int]:
        """For each record to screen, how many of them had been handed out when it joined."""
        # One that was handed out may since have proved to be a copy.
        counts = [*accumulate((each in self.positions for each in self.handed_out), initial=0)]
        return [counts[min(each.joined, len(self.handed_out))] for each in self.documents]

    @cached_property
    def unread(self) -> list[Record]:
        """The records to screen that marklearn could not read whole."""
        return [each for each in self.documents if each.unread]


@dataclass(frozen=True)
class Review:
    """This is all that a project holds of a review, but for what the records say."""

    pile: Pile
    # In the order in which the records were first handed out.
    screenings: Sequence[Screening]
    criteria_versions: Sequence[Criteria]
    settings: dict[str, Any]
    # How many votes were changed when a colleague's could be seen.
    changed_in_sight: int

    @classmethod
    def of(cls, project: Project, earlier: "Review | None" = None) -> Self:
        """Read the review. An earlier reading spares that of a pile which has not changed."""
        settings = project.settings
        if earlier and earlier.pile.version == settings["pile_version"]:
            pile = earlier.pile
        else:
            facts = project.searches.all(), project.records.all(), project.assignments.documents()
            pile = Pile(settings["pile_version"], *facts)
        screenings = [
            _screening(pile.documents[pile.positions[number]], own, settings["last_shuffled"])
            for number, own in project.assignments.by_document().items()
        ]
        changed = project.assignments.count_changed_in_sight()
        return cls(pile, screenings, project.criteria_versions, settings, changed)

    @property
    def searches(self) -> Sequence[Search]:
        return self.pile.searches

    @property
    def records(self) -> Sequence[Record]:
        return self.pile.records

    @property
    def criteria(self) -> str:
        return self.criteria_versions[-1].text if self.criteria_versions else ""

    @property
    def recall(self) -> float:
        return self.settings["recall"]

    @cached_property
    def decided(self) -> list[Screening]:
        return [each for each in self.screenings if each.relevant is not None]

    @property
    def can_rank(self) -> bool:
        """Whether there is anything to rank by: criteria, a teacher or a relevant record."""
        has_find = any(each.relevant for each in self.decided)
        return bool(self.criteria or self.settings["teacher"] or has_find)

    @property
    def unread_left(self) -> list[Record]:
        """The records that could not be read whole, and that no person has decided yet."""
        decided = {each.number for each in self.decided}
        return [each for each in self.pile.unread if each.number not in decided]

    @property
    def total(self) -> int:
        """The number of records to screen."""
        return len(self.pile.documents)

    @property
    def left_out(self) -> dict[str, int]:
        """By reason, the number of rows that gave no record, such as bad rows."""
        return dict(sum((Counter(each.left_out) for each in self.searches), Counter()))

    @cached_property
    def identified(self) -> int:
        listed = sum(each.identified for each in self.searches if each.is_listed)
        unlisted = [each for each in self.searches if not each.is_listed]
        # A review of version 2 may hold records of a file that it no longer counted.
        least = sum(each.search is None for each in self.records)
        least += sum(count for each in unlisted for count in each.left_out.values())
        return listed + max(sum(each.identified for each in unlisted), least)

    @property
    def duplicates(self) -> int:
        return self.identified - self.total - sum(self.left_out.values())


def read_review(path: Path) -> Review:
    with Project.open(path) as project:
        if project.settings.get("goal") != "screen":
            raise InputError(f"{path}: it is not a project of `marklearn screen`. Name one.")
        return Review.of(project)


def _screening(record: Record, assignments: Sequence[Assignment], last_shuffled: int) -> Screening:
    first = assignments[0]
    settlements = (Vote.of(each) for each in assignments if each.settles and each.is_labelled)
    return Screening(
        number=record.number,
        id=record.id,
        drawn=first.drawn,
        # Version 2 did not store when records came, so its draws may have missed later ones.
        is_random=first.drawn == "random" and first.number > last_shuffled,
        is_shared=any(each.shared for each in assignments),
        votes=tuple(Vote.of(each) for each in assignments if not each.settles),
        settlement=next(settlements, None),
    )
