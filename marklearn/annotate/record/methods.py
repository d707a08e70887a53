"""The methods paragraph of a review, with its references."""

from collections import Counter
from collections.abc import Iterator

from marklearn.corpus.record import Document
from marklearn.corpus.statistics import Kappa, kappas
from marklearn.project.review import Review
from marklearn.screening.stopping import CONFIDENCE, Progress, percent
from marklearn.terminal import counted, one_line
from marklearn.version import __version__

PRISMA = (
    "Page MJ, McKenzie JE, Bossuyt PM, et al. The PRISMA 2020 statement: an updated guideline for "
    "reporting systematic reviews. BMJ 2021;372:n71. doi:10.1136/bmj.n71."
)
# By how the paragraph cites each.
_REFERENCES = {
    "Cohen 1960": "Cohen J. A coefficient of agreement for nominal scales. Educational and "
    "Psychological Measurement 1960;20(1):37-46. doi:10.1177/001316446002000104.",
    "Wald 1945": "Wald A. Sequential tests of statistical hypotheses. Annals of Mathematical "
    "Statistics 1945;16(2):117-186. doi:10.1214/aoms/1177731118.",
    "Waudby-Smith and Ramdas 2020": "Waudby-Smith I, Ramdas A. Confidence sequences for sampling "
    "without replacement. Advances in Neural Information Processing Systems 2020;33:20204-20214.",
}
_NUMBERS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
# Nobody screened these here, and the name on them may be the system's or another tool's.
_GIVEN = ("known", "imported")


def methods_paragraph(review: Review, progress: Progress) -> str:
    parts = (_searches(review), _ranking(review), _reviewers(review), _stopping(review, progress))
    return one_line(" ".join(sentence for part in parts for sentence in part))


def references(paragraph: str) -> list[str]:
    return [reference for cited, reference in _REFERENCES.items() if cited in paragraph]


def is_finished(review: Review, progress: Progress) -> bool:
    """Tell whether the rule is met, and a person has decided all that could not be read whole."""
    return progress.is_reached and not review.unread_left


def target(review: Review) -> str:
    return f"{100 * review.recall:g}%"


def agreement(review: Review) -> list[Kappa]:
    """Return the agreement of each pair of reviewers, in their votes before any settlement."""
    return kappas(
        Document(each.number, "", vote.relevant, annotator=vote.annotator)
        for each in review.screenings
        for vote in each.votes
        if vote.relevant is not None and _is_a_reviewers(vote.annotator, vote.drawn)
    )


def _is_a_reviewers(name: str, drawn: str) -> bool:
    """Tell a person's vote from a known paper, and from a file's label that names nobody."""
    return drawn != "known" and name.partition(" (")[0] not in ("imported", "ASReview")


def _searches(review: Review) -> Iterator[str]:
    updates = [each for each in review.searches if each.decided_before]
    searches = "searches" if len(review.searches) > 1 else "search"
    yield f"The {searches} identified {_records(review.identified)}."
    by_time: Counter[int] = Counter()
    for each in updates:
        by_time[each.decided_before] += each.identified
    for decided, count in by_time.items():
        yield f"Of these, {count:,} came from an update after {_records(decided)} had been decided."
    # Records also join late by an upgrade, or with a search that comes before the first decision.
    again = [each for each in review.searches if len({*each.digests}) > 1]
    first = {each.number for each in again if not each.decided_before}
    late = sum(
        it.search in first and it.joined > 0 and not it.is_restored for it in review.pile.documents
    )
    if late:
        yield f"Updated exports added {_records(late)} after screening had begun."
    others = sum(review.left_out.values())
    removed = [counted(review.duplicates, "duplicate")] * bool(review.duplicates)
    removed += [f"{_records(others)} that could not be read"] * bool(others)
    if removed:
        yield f"Removing {' and '.join(removed)} left {_records(review.total)} to screen."
    if not review.duplicates:
        yield "No record was removed as a duplicate."
    if restored := sum(bool(each.is_restored) for each in review.records):
        yield f"A reviewer restored {_records(restored)} that had been marked as duplicate."


def _ranking(review: Review) -> Iterator[str]:
    is_ranked = any(each.drawn in ("active", "added") for each in review.decided)
    encoder, tool = review.settings["encoder"], f"marklearn {__version__}"
    if not is_ranked:
        yield f"Decisions were recorded with {tool}."
    else:
        features = "TF-IDF features" + (f" and sentence vectors of {encoder}" if encoder else "")
        yield (
            f"Records were screened with {tool}, which ranked them by active learning (ridge "
            f"regression on {features}, refitted as decisions were made)."
        )
    for number, (text, decided, _) in enumerate(review.criteria_versions):
        when = f"After {_records(decided)} had been decided" if decided else "Before any decision"
        quoted = f"“{text.strip()}”" + ("" if text.strip().endswith((".", "?", "!")) else ".")
        if not text.strip():
            yield f"{when}, the criteria were withdrawn."
        elif number or decided:
            yield f"{when}, the criteria were {'changed to' if number else 'set to'}: {quoted}"
        else:
            yield f"The criteria were: {quoted}"
    # The ranking learns nothing from highlights in irrelevant records.
    highlighted = sum(bool(each.relevant and each.highlights) for each in review.decided)
    sources = ["the criteria"] * any(each.text for each in review.criteria_versions)
    sources += [f"highlights in {counted(highlighted, 'relevant record')}"] * bool(highlighted)
    if is_ranked and sources:
        yield f"The ranking also learnt from {' and from '.join(sources)}."
    if is_ranked and (teacher := review.settings["teacher"]):
        yield f"Predictions from {teacher} helped to order the records, and decided none."


def _reviewers(review: Review) -> Iterator[str]:
    decided = review.decided
    votes = [[vote for vote in each.votes if vote.relevant is not None] for each in decided]
    screened = [own for each in votes if (own := [it for it in each if it.drawn not in _GIVEN])]
    reviewers = len({vote.annotator.casefold() for each in screened for vote in each})
    if screened:
        who = _NUMBERS[reviewers] if reviewers < len(_NUMBERS) else f"A team of {reviewers}"
        yield f"{who} reviewer{'s' * (reviewers > 1)} screened {_records(len(screened))}."
    if picked := sum(each.drawn == "search" for each in decided):
        yield f"Of these, {picked:,} {_were(picked)} picked by hand."
    given = [each[0].drawn for each in votes if each and all(it.drawn in _GIVEN for it in each)]
    noun = "more record" if screened else "record"
    if known := given.count("known"):
        yield f"The decision on {counted(known, noun)} was known beforehand."
    if imported := given.count("imported"):
        yield f"The decision on {counted(imported, noun)} came from an earlier screening."
    if pairs := agreement(review):
        yield from _agreement(pairs)
        if any(sum(vote.drawn == "imported" for vote in each) > 1 for each in votes):
            yield "This leaves out any disagreement that the earlier screening had resolved."
    # A project of version 2, whose searches have no date, showed a colleague's decision.
    if any(len(each) > 1 for each in screened) and all(each.added for each in review.searches):
        yield "Reviewers were not shown a colleague's decision before giving their own."
    if changed := review.changed_in_sight:
        yield (
            f"The agreement counts {counted(changed, 'decision')} that {_were(changed)} changed "
            "later, when the colleague's could be seen."
        )
    if conflicts := [each for each in review.screenings if each.is_conflict]:
        settled = sum(bool(each.settlement) for each in conflicts)
        left = len(conflicts) - settled
        outcomes = [f"{settled:,} {_were(settled)} settled"] * bool(settled)
        outcomes += [f"{left:,} {_were(left)} left unsettled and counted as relevant"] * bool(left)
        yield f"Of {counted(len(conflicts), 'disagreement')}, {' and '.join(outcomes)}."
    if skipped := sum(each.is_skipped for each in review.screenings):
        yield f"Skipping left {_records(skipped)} undecided."


def _agreement(pairs: list[Kappa]) -> Iterator[str]:
    figures = sorted(each.kappa for each in pairs if each.kappa is not None)
    both = sum(each.documents for each in pairs)
    agreed = sum(round(each.same_share * each.documents) for each in pairs)
    kappa = ""
    if figures:
        span = " to ".join(dict.fromkeys(f"{it:.2f}" for it in (figures[0], figures[-1])))
        kappa = f" (Cohen's kappa {span}; Cohen 1960)"
    if len(pairs) == 1:
        second = f"A second reviewer also decided {_records(both)}"
        yield f"{second}, and agreed with the first on {_number(agreed)}{kappa}."
    else:
        cases = counted(both, "pair")
        yield f"Of {cases} of decisions on the same record, {agreed:,} agreed{kappa}."


def _stopping(review: Review, progress: Progress) -> Iterator[str]:
    read, found, unscreened = progress.read, progress.found, review.total - progress.read
    if not read:
        yield "No record has been screened yet."
        return
    yield (
        f"In all, {read:,} of {_records(review.total)} ({read * 1000 // review.total / 10:g}%) "
        f"{_were(read)} decided, of which {_number(found)} {_were(found)} judged relevant."
    )
    if not unscreened:
        yield "No record was left unscreened."
        return
    is_met = is_finished(review, progress)
    yield (
        f"The stopping rule, a recall of {target(review)} at {CONFIDENCE:.0%} confidence, "
        f"was {'met' if is_met else 'not met'}, with {_records(unscreened)} left unscreened."
    )
    if (tested := review.settings["tested_recall"]) not in (None, review.recall):
        yield f"The target was changed from {100 * tested:g}% after the random draws had begun."
    bound = f"recall was at least {percent(progress.recall_bound)}"
    if found and progress.sampled:
        yield (
            f"The rule rested only on {_records(progress.sampled)} drawn at random from those "
            f"unscreened, of which {_number(progress.sampled_relevant)} proved relevant. By a "
            "sequential likelihood-ratio test for sampling without replacement (Wald 1945; "
            "Waudby-Smith and Ramdas 2020), which holds for any ranking and under repeated "
            f"looks, {bound}."
        )
    elif found:
        yield f"Counting every unscreened record as relevant, {bound}."
    if unread := len(review.unread_left):
        yield f"The unscreened include {_records(unread)} that marklearn could not read whole."


def _records(count: int) -> str:
    return counted(count, "record")


def _number(count: int) -> str:
    return f"{count:,}" if count else "none"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"
