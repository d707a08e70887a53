"""A review's report: one page with its flow diagram, its bound and its methods."""

from pathlib import Path

from marklearn.annotate.record import methods
from marklearn.annotate.record.flow import Flow
from marklearn.annotate.screening import progress_of
from marklearn.corpus.statistics import KAPPA_COLUMNS
from marklearn.files import write_text
from marklearn.pages import template
from marklearn.project.review import Review, read_review
from marklearn.screening.stopping import Progress
from marklearn.terminal import counted


def write_report(path: Path, output: Path) -> None:
    review = read_review(path)
    progress = progress_of(review)
    # The curve steps up at each find, and runs level to the latest document.
    steps = [(read, n + up) for n, read in enumerate(progress.curve) for up in (0, 1)]
    points = [(0, 0), *steps, (progress.read, progress.found)]
    picture = Flow.of(review, progress).drawn("svg").decode()
    paragraph = methods.methods_paragraph(review, progress)
    page = template("review.html").render(
        name=path.stem,
        progress=progress,
        is_finished=methods.is_finished(review, progress),
        target=methods.target(review),
        # Without the XML prolog. matplotlib has escaped its text.
        flow=picture[picture.index("<svg") :],
        curve=[(read / review.total, found / max(progress.found, 1)) for read, found in points],
        agreement=[KAPPA_COLUMNS, *(each.formatted() for each in methods.agreement(review))],
        assumptions=_assumptions(review, progress),
        methods=paragraph,
        references=methods.references(paragraph),
    )
    write_text(output, page)


def _assumptions(review: Review, progress: Progress) -> list[str]:
    sentences = [
        "Recall is the share found of the records that the reviewers would call relevant if they "
        "read them all. The bound takes their decisions as right, and says nothing of records that "
        "the search missed."
    ]
    if progress.read == progress.total or not progress.found:
        return sentences
    sentences.append(
        "It rests on the counts and the random draws alone. "
        "It holds for any ranking, however often it was looked at."
    )
    if holding := progress.passed_over or len(review.unread_left):
        sentences.append(f"A decision on {counted(holding, 'record')} holds up the signal.")
    if progress.estimate is not None:
        sentences.append(
            f"An estimate, not a bound: the rate of finds suggests about {progress.estimate:,.0f} "
            "relevant among the unread records."
        )
    return sentences
