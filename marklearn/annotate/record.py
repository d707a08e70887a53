"""The record of a screening project: its decisions as a file, and a one-page report."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from marklearn.corpus.account import COPY, DUPLICATE
from marklearn.corpus.readers.citations import RIS_KEY
from marklearn.corpus.readers.project import transaction
from marklearn.files import write_text
from marklearn.outputs.rows import Answer, Row, giving_way, new_row
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import writer_for
from marklearn.pages import template
from marklearn.project import IRRELEVANT, RELEVANT
from marklearn.project.screening import StoredReview, pile_documents, read_review
from marklearn.screening.stopping import CONFIDENCE, Progress, percent
from marklearn.terminal import counted
from marklearn.version import __version__

UNREAD, SKIPPED = "unread", "skipped"
_KEPT_SUFFIXES = {".csv", ".tsv", ".xlsx", ".jsonl"}


def export_suffix(project: Path) -> str:
    """Return the suffix of the input's own format, or that of a table if it cannot be written."""
    with transaction(project) as database:
        query = "SELECT 1 FROM documents WHERE json_type(fields, ?) = 'array'"
        if database.execute(query, (f"$.{RIS_KEY}",)).fetchone():
            return ".ris"
    suffixes = {Path(name).suffix.lower() for name in read_review(project).sources}
    return suffixes.pop() if len(suffixes) == 1 and suffixes <= _KEPT_SUFFIXES else ".csv"


def export_decisions(project: Path, output: Path) -> str:
    """Write every document with its decision, in the input's order, and return a summary."""
    write, review = writer_for(output), read_review(project)
    documents = pile_documents(project)
    decided = {each.number: (place, each) for place, each in enumerate(review.decisions, 1)}
    has_titles = output.suffix.lower() != ".ris" and any(it.title_end for it in documents.values())

    def rows() -> Iterator[Row]:
        for number, document in documents.items():
            place, decision = decided.get(number, (None, None))
            if decision:
                label = RELEVANT if decision.relevant else IRRELEVANT
                row = new_row(document, answer=Answer(label, ", ".join(decision.annotators)))
            else:
                reason = SKIPPED if number in review.skipped else UNREAD
                row = new_row(document, answer=Answer(), reason=reason) | {"decision": reason}
            if has_titles:
                row.setdefault("abstract", document.text[document.title_end :].lstrip())
            spans = decision.highlights if decision else ()
            phrases = dict.fromkeys(document.text[span.start : span.end] for span in spans)
            added = {"read_order": place, "highlighted": " | ".join(phrases) or None}
            yield giving_way(row, added) | added

    classes = [RELEVANT, IRRELEVANT]
    sheet = Sheet(rows, len(documents), classes, False, decided=True, is_predicted=False)
    write(output, sheet)
    return sheet.summary(output)


def write_report(project: Path, output: Path) -> None:
    review = read_review(project)
    progress = progress_of(review)
    # The curve steps up at each find, and runs level to the latest document.
    steps = [(read, n + up) for n, read in enumerate(progress.curve) for up in (0, 1)]
    points = [(0, 0), *steps, (progress.read, progress.found)]
    page = template("review.html").render(
        name=project.stem,
        progress=progress,
        target=_target(review),
        counts=_counts(review, progress),
        curve=[(read / review.total, found / max(progress.found, 1)) for read, found in points],
        assumptions=_assumptions(progress),
        methods=methods_paragraph(review, progress),
    )
    write_text(output, page)


def progress_of(review: StoredReview) -> Progress:
    decisions = [each.at(each.number) for each in review.decisions]
    return Progress(decisions, review.total, review.recall, len(review.skipped))


def methods_paragraph(review: StoredReview, progress: Progress) -> str:
    decisions, encoder = review.decisions, review.settings["encoder"]
    reviewers = {name for each in decisions for name in each.annotators}
    twice = sum(len(each.annotators) > 1 for each in decisions)
    highlighted = sum(bool(each.highlights) for each in decisions)
    picked = sum(each.at(0).drawn == "chosen" for each in decisions)
    unread = review.total - progress.read
    # A sentence with nothing to count stands as 0, and is left out.
    sentences: list[object] = [
        f"Of {counted(review.identified, 'record')} identified, {review.total:,} remained for "
        f"screening, which was done with marklearn {__version__}.",
        "Records were ranked by active learning, with ridge regression on TF-IDF features"
        + (f" and on sentence vectors of {encoder}" if encoder else "")
        + ", refitted as decisions were made.",
        review.criteria and f"The ranking was also given these criteria: “{review.criteria}”",
        picked and f"The reviewers picked or already knew {counted(picked, 'record')}.",
        highlighted and f"It also learnt from highlights in {counted(highlighted, 'record')}.",
        f"{counted(len(reviewers), 'reviewer')} screened {counted(progress.read, 'record')} "
        f"({progress.read / review.total:.1%}) and judged {progress.found:,} relevant.",
        twice
        and f"More than one reviewer screened {counted(twice, 'record')}; a disagreement that was "
        "not settled counted as relevant.",
    ]
    if not unread:
        return " ".join([*map(str, filter(None, sentences)), "No record was left unscreened."])
    test = (
        "the hypergeometric test of Callaghan and Müller-Hansen (2020)"
        if progress.rests_on_ranking
        else "the confidence sequence of Waudby-Smith and Ramdas (2020) on the random draws"
    )
    sentences += [
        progress.sampled
        and f"To check the ranking, {progress.sampled:,} of those screened were drawn at random "
        f"from the unread records, and {progress.sampled_relevant:,} proved relevant.",
        f"The stopping rule, a recall of {_target(review)} at {CONFIDENCE:.0%} confidence, "
        f"was {'met' if progress.is_reached else 'not met'}.",
        progress.found and f"By {test}, recall was at least {percent(progress.recall_bound)}.",
        f"This left {counted(unread, 'record')} unscreened.",
    ]
    return " ".join(map(str, filter(None, sentences)))


def _target(review: StoredReview) -> str:
    return f"{100 * review.recall:g}%"


def _counts(review: StoredReview, progress: Progress) -> list[tuple[str, int, bool]]:
    """Return the rows of the PRISMA table. The flag marks a part of the row above."""
    others = Counter(review.left_out)
    duplicates = others.pop(DUPLICATE, 0) + others.pop(COPY, 0)
    return [
        ("Records identified", review.identified, False),
        *((Path(name).name, count, True) for name, count in review.sources.items()),
        ("Duplicate records removed", duplicates, False),
        ("Records removed for other reasons", others.total(), False),
        *((reason, count, True) for reason, count in others.items()),
        ("Records to screen", review.total, False),
        ("Records screened", progress.read, False),
        ("excluded", progress.read - progress.found, True),
        ("relevant, to be sought for retrieval", progress.found, True),
        ("Records not screened", review.total - progress.read, False),
        *[("skipped by a reviewer", progress.skipped, True)] * bool(progress.skipped),
    ]


def _assumptions(progress: Progress) -> list[str]:
    sentences = [
        "Recall is the share found of the records that the reviewers would call relevant if they "
        "read them all. The bound takes their decisions as right, and says nothing of records that "
        "the search missed."
    ]
    if progress.read == progress.total or not progress.found:
        return sentences
    if progress.rests_on_ranking:
        sentences.append(
            "The bound assumes that the ranking is no worse than random among the unread records. "
            "The random draws check that, but may miss a few relevant records that it ranks last. "
            f"The random draws alone, which need no such assumption, show a recall of at least "
            f"{percent(progress.sample_bound)}."
        )
    else:
        sentences.append(
            "The bound rests on the counts and the random draws alone. It holds for any ranking, "
            "however often it was looked at."
        )
    if progress.skipped:
        sentences.append("Each skipped record is counted as relevant and not found.")
    if progress.estimate is not None:
        sentences.append(
            f"An estimate, not a bound: the rate of finds suggests about {progress.estimate:,.0f} "
            "relevant among the unread records."
        )
    return sentences
