"""simulate and screened."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.options import Data, Merge, named, reads_data, trains
from marklearn.encoders import TFIDF
from marklearn.errors import InputError, error_context
from marklearn.learners.settings import TrainConfig
from marklearn.screening import DEFAULT_RECALL
from marklearn.terminal import counted, note, progress

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

_READ = {"quality", "encoder", "pooling", "prefix", "max_tokens", "language", "device", "seed"}


@reads_data
@trains(without=sorted(TrainConfig.model_fields.keys() - _READ))
def simulate(
    data: Data,
    find: Annotated[
        list[str], Option(metavar="CLASS", help="The relevant documents' label. Repeat it.")
    ],
    reading: "ReadOptions",
    config: TrainConfig,
    criteria: Annotated[str, Option(metavar="TEXT", help="What makes a document relevant.")] = "",
    known: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="A document to read first. Repeat it.",
            show_default="without criteria, one of each kind at random",
        ),
    ] = None,
    recall: Annotated[float, Option(help="The share to find.")] = DEFAULT_RECALL,
    highlights: Annotated[bool, Option(help="Learn from the data's highlights too.")] = True,
    merge: Merge = "intersection",
    as_json: Annotated[bool, Option("--json", help="Print JSON, with the reading order.")] = False,
) -> None:
    """Replay the screening of labelled documents, to see how much reading it would save."""
    import numpy as np

    from marklearn.corpus.loading import read_labelled
    from marklearn.corpus.sentences import Splitter
    from marklearn.learners import single_threaded
    from marklearn.screening import simulation
    from marklearn.screening.ranking import Ranker
    from marklearn.screening.stopping import check_recall

    check_recall(recall)
    documents = read_labelled(data, reading, merge)
    positions = {str(each.id): position for position, each in enumerate(documents)}
    with error_context(named(data)):
        truth = simulation.Truth.of(documents, simulation.Truth.labels(documents, find))
        if unknown := [name for name in known or () if name not in positions]:
            raise InputError(
                f'no labelled document has the id "{unknown[0]}". The first has the id '
                f'"{documents[0].id}", and --id-column names the column of the ids.'
            )
    start = [positions[name] for name in dict.fromkeys(known or ())]
    if not start and not criteria.strip():
        start = truth.one_of_each(np.random.default_rng(config.seed))

    ranker = Ranker([each.text for each in documents], Splitter(config.language), criteria)
    if config.encoder != TFIDF:
        encoder = config.open_encoder()
        with progress("Encoding", len(documents)) as advance:
            ranker.encode_all(encoder, advance)
    truth = truth if highlights else truth.without_highlights()
    with progress("Screening", len(documents)) as advance, single_threaded():
        run = simulation.simulate(ranker.rank, truth, start, config.seed, recall, advance)

    total, relevant, needed = len(documents), int(run.relevant.sum()), run.read_for(recall)
    if as_json:
        figures = {
            "order": [documents[each.position].id for each in run.decisions],
            "stopped_at": run.stopped_at,
            "recall_at_stop": run.recall_at_stop,
            "read_for_recall": needed,
            "loss": run.loss,
            "documents": total,
            "relevant": relevant,
            "known": run.known,
            "found_at": (np.flatnonzero(run.relevant) + 1).tolist(),
        }
        print(json.dumps(figures, ensure_ascii=False))
        return
    print(
        f"{counted(total, 'document')}, {relevant:,} relevant, {run.known:,} known at the start.\n"
        f"{100 * recall:g}% of the relevant ones were found after {needed:,} read "
        f"({needed / total:.0%}).\n"
        f"The stop signal came after {run.stopped_at:,} ({run.stopped_at / total:.0%}), "
        f"with {run.recall_at_stop:.1%} found.\n"
        f"Loss: {run.loss:.1f}. A perfect order has 0, and a random one 50."
    )


def screened(
    project: Annotated[Path, Argument(metavar="PROJECT", help="A project of `screen`.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The decisions: .ris, .csv, .tsv, .xlsx, .jsonl or .html.",
            show_default="NAME-screened, in the input's format",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option(help="The one-page report.", show_default="NAME-report.html")
    ] = None,
) -> None:
    """Export a review's decisions, write its report, and print its methods paragraph."""
    from marklearn.annotate import record
    from marklearn.project.screening import read_review

    if not project.is_file():
        raise InputError(f"{project}: there is no such file. Name the project that `screen` made.")
    review = read_review(project)
    output = output or project.with_name(f"{project.stem}-screened{record.export_suffix(project)}")
    report = report or project.with_name(f"{project.stem}-report.html")
    inputs = {
        path.resolve() for name in review.sources for path in (Path(name), project.parent / name)
    }
    if report.suffix.lower() != ".html" or report.resolve() == output.resolve():
        raise InputError(f"{report}: give the report a name of its own that ends with .html.")
    for path in (output, report):
        if path.resolve() in {project.resolve(), *inputs} or path.is_dir():
            raise InputError(f"{path}: it is a folder or the review's own input. Choose another.")
    note(record.export_decisions(project, output))
    record.write_report(project, report)
    note(f"Wrote the report to {report}.")
    print(record.methods_paragraph(review, record.progress_of(review)))
