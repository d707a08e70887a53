"""What each stage does. A step writes its whole output folder, or none of it.

Heavy imports stand inside the steps, since each stage is a process of its own.
"""

from dataclasses import asdict, fields
from itertools import zip_longest
from pathlib import Path
from typing import NoReturn

from marklearn.corpus import merge as merging
from marklearn.corpus import sources
from marklearn.corpus.classes import descriptions_of
from marklearn.corpus.labels import classes_of, labelled_records
from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.statistics import Agreement, agreement, corpus_statistics, kept_by_strategy
from marklearn.encoders import DEFAULT_ENCODER
from marklearn.files import atomic_folder, write_csv, write_json
from marklearn.study.protocol.splits import hold_out
from marklearn.study.workspace.folder import DOCUMENTS, Study, copy_file
from marklearn.terminal import counted, note


def fetch(study: Study, dataset: str) -> None:
    source = study.source(dataset)
    card, records = sources.fetch(source)
    records = labelled_records(records, str(source))
    # Checked here, where a message can still name the rows of the user's own file.
    classes_of(records, str(source))
    merging.group_versions(records)
    with atomic_folder(study.output("fetch", dataset)) as output:
        write_jsonl(output / DOCUMENTS, records)
        write_json(output / "card.json", card.model_dump())


def merge(study: Study, dataset: str) -> None:
    records = _documents(study, "fetch", dataset)
    merged = merging.merge(records, study.settings.merge.strategy)
    table = [asdict(row) for row in agreement(records)]
    conflicts = [conflict.describe() for conflict in merged.conflicts]
    summary = {"agreement": table, "conflicts": conflicts, "strategies": kept_by_strategy(records)}
    columns = [*(field.name for field in fields(Agreement)), "caveat"]
    caveat = {"caveat": study.card(dataset).caveat}
    with atomic_folder(study.output("merge", dataset)) as output:
        write_jsonl(output / DOCUMENTS, merged.documents)
        write_csv(output / "agreement.csv", columns, [row | caveat for row in table])
        write_csv(output / "conflicts.csv", ["id", "labels", "outcome"], conflicts)
        write_json(output / "summary.json", summary)
        write_json(output / "descriptions.json", _class_table(study, dataset, records))
        _pass_card_on(study, dataset, output)
    if conflicts:
        listing = study.output("merge", dataset) / "conflicts.csv"
        note(f"{dataset}: {merged.describe_conflicts()} See {listing}.")
    if merged.emptied:
        note(f"{dataset}: {merged.describe_emptied()}")


def split(study: Study, dataset: str) -> None:
    from marklearn.study.answers import answered_only, answers_by_method
    from marklearn.study.protocol.plan import Plan

    settings = study.settings.split
    documents, leaks = hold_out(_documents(study, "merge", dataset), settings, dataset)
    documents = answered_only(study, dataset, documents)
    # The train stage checks again. Here the message comes before minutes of encoding.
    plan = Plan.checked(study.settings, documents, dataset)
    study.descriptions(dataset, classes_of(documents, dataset))
    answers_by_method(study, dataset, documents, plan)
    language = study.card(dataset).language
    splitter = Splitter(
        settings.language if language == "en" else language, settings.max_characters
    )
    documents = [splitter.with_sentences(document) for document in documents]
    left_out = [each.id for each in leaks]
    summary = {"statistics": corpus_statistics(documents), "leaks": left_out, "pool": plan.pool}
    with atomic_folder(study.output("split", dataset)) as output:
        write_jsonl(output / DOCUMENTS, documents)
        write_json(output / "summary.json", summary)
        _pass_card_on(study, dataset, output)
    if leaks:
        note(
            f"{dataset}: left out {counted(len(leaks), 'document')} with a held-out copy or group."
        )


def encode(study: Study, dataset: str) -> None:
    from marklearn.encoders.base import EncoderSpec, encode_documents, save_vectors, unencoded
    from marklearn.encoders.loading import encoder_spec, open_encoder

    settings, language = study.settings.encode, study.card(dataset).language
    if settings.encoder == DEFAULT_ENCODER != (fitting := encoder_spec(language=language).name):
        note(f'{dataset}: its card\'s language is "{language}", so {fitting} encodes it.')
        settings = settings.model_copy(update={"encoder": fitting, "revision": None})
    spec = EncoderSpec(
        study.encoder(settings.encoder), **settings.model_dump(exclude={"encoder", "device"})
    )
    encoder = open_encoder(spec, settings.device)
    documents = _documents(study, "split", dataset)
    if study.settings.train.needs_vectors:
        corpus = encode_documents(encoder, documents, f"Encoding {dataset}")
    else:
        corpus = unencoded(encoder, documents)
    with atomic_folder(study.output("encode", dataset)) as output:
        save_vectors(output / "vectors.safetensors", corpus.vectors)
        write_json(output / "encoder.json", asdict(encoder.spec))


def train(
    study: Study, dataset: str, cluster: str | None = None, workers: int | None = None
) -> None:
    """Train the cells that the store lacks, and collect all of them into one results file."""
    from marklearn.study.execution.distributed import train_on_workers
    from marklearn.study.execution.grid import Grid
    from marklearn.study.execution.store import adopt_cells

    grid = Grid(study, dataset)
    if grid.plan.dropped:
        note(f"{dataset}: {grid.plan.describe_dropped()}")
    if grid.missing():
        adopt_cells(study, dataset)
    missing = grid.missing()
    reused = len(grid.cells) - len(missing)
    note(f"{dataset}: training {counted(len(missing), 'cell')}, reusing {reused}.")
    train_on_workers(grid, missing, cluster, workers)
    if left := grid.missing():
        grid.runner().run(left)
    with atomic_folder(study.output("train", dataset)) as output:
        grid.results().write(output)


def report(study: Study) -> None:
    with atomic_folder(study.report) as output:
        if study.settings.screening:
            from marklearn.study.screening import tables

            tables.write_report(study, output)
        else:
            from marklearn.study.report import write_report

            write_report(study, output)
    # Git ignores the outputs, and can compare this copy.
    copy_file(study.report / "metrics.json", study.root / "metrics.json")


def track(study: Study) -> None:
    """Log the results that MLflow lacks."""
    if study.settings.screening:
        from marklearn.study import screening

        screening.log_results(study)
    else:
        from marklearn.study import tracking

        tracking.log_results(study)


def dataset_stage() -> NoReturn:
    """An older folder's scripts begin with this call, so it says what to do in their place."""
    raise SystemExit("error: an earlier marklearn made this study. `marklearn study` upgrades it.")


def _class_table(study: Study, dataset: str, records: list[Document]) -> list[dict[str, object]]:
    """Return the classes and the card's descriptions, for `marklearn ask`."""
    classes = classes_of(records, dataset)
    pairs = zip_longest(classes, descriptions_of(classes, study.card(dataset).descriptions))
    return [{"label": label, "description": text or ""} for label, text in pairs]


def _pass_card_on(study: Study, dataset: str, output: Path) -> None:
    """Copy what later stages read of the card, since DVC shows them only this stage's output."""
    card = study.card(dataset).model_dump(include={"language", "descriptions"})
    write_json(output / "card.json", card)


def _documents(study: Study, stage: str, dataset: str) -> list[Document]:
    return list(read_documents([study.output(stage, dataset) / DOCUMENTS]))
