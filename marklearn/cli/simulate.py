"""The `simulate` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from marklearn.cli.options import Data, Merge, named, reads_data, trains
from marklearn.encoders import TFIDF
from marklearn.errors import InputError, error_context
from marklearn.learners.settings import TrainConfig
from marklearn.screening import DEFAULT_RECALL
from marklearn.terminal import counted, progress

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
            show_default="without criteria or a teacher, one of each kind at random",
        ),
    ] = None,
    teacher: Annotated[
        Path | None, Option(metavar="ANSWERS", help="Predictions that give the first order.")
    ] = None,
    recall: Annotated[float, Option(help="The share to find.")] = DEFAULT_RECALL,
    highlights: Annotated[bool, Option(help="Learn from the data's highlights too.")] = True,
    merge: Merge = "intersection",
    as_json: Annotated[bool, Option("--json", help="Print JSON, with the reading order.")] = False,
) -> None:
    """Replay the screening of labelled documents, to see how much reading it would save."""
    import numpy as np

    from marklearn.corpus.language import note_language
    from marklearn.corpus.loading import read_labelled
    from marklearn.corpus.predictions import read_predictions
    from marklearn.corpus.sentences import Splitter
    from marklearn.learners import single_threaded
    from marklearn.screening import simulation
    from marklearn.screening.ranking import Ranker
    from marklearn.screening.stopping import check_recall
    from marklearn.screening.teacher import Teacher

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
    if not (start or criteria.strip() or teacher):
        start = truth.one_of_each(np.random.default_rng(config.seed))

    texts = [each.text for each in documents]
    if config.language == "en" and not config.encoder:
        note_language(texts)
    answers = Teacher.of(read_predictions(teacher), documents, find) if teacher else None
    ranker = Ranker(texts, Splitter(config.language), criteria, answers)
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
            "found_at": run.finds,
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
