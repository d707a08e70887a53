"""calibrate and count."""

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.options import Data, Device, ModelFolder, check_output, reads_data
from marklearn.errors import InputError
from marklearn.terminal import counted, muted, note, one_line, table

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions
    from marklearn.corpus.record import Document
    from marklearn.model.calibration import Calibration
    from marklearn.model.counts import PileCounts

_wrapped = partial(fill, width=100, break_on_hyphens=False)


@reads_data
def calibrate(
    model: ModelFolder,
    reading: "ReadOptions",
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA...", help="A labelled random sample that the model has not learnt."),
    ] = None,
    precision: Annotated[
        float, Option(help="The share of right labels among those that go through.")
    ] = 0.95,
    confidence: Annotated[float, Option(help="How sure that promise must be.")] = 0.95,
    clear: Annotated[bool, Option("--clear", help="Remove the model's threshold.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    device: Device = "auto",
) -> None:
    """Store the threshold above which labels can go through unread."""
    from marklearn.model import calibration
    from marklearn.model.storage import load_model, save_model

    for flag, share in (("--precision", precision), ("--confidence", confidence)):
        if not 0.5 <= share < 1:
            raise InputError(
                f"{flag} is {share:g}. Give a share from 0.5 to below 1, such as 0.95."
            )
    if clear == bool(data):
        raise InputError("give either labelled documents to calibrate on, or --clear.")
    loaded = load_model(model)
    if not data:
        save_model(replace(loaded, threshold=None), model)
        return
    reading = replace(reading, join_title=loaded.join_title)
    sample, _ = _read_sample(data, reading, loaded.multi_label)
    if tests := sum(each.split == "test" for each in sample):
        note(f"Left out {counted(tests, 'document')} of the test split, which sets no threshold.")
    sample = [each for each in sample if each.split != "test"]
    found = calibration.calibrate(
        loaded, sample, loaded.open_encoder(device), precision, confidence
    )
    save_model(found.model, model)
    print(json.dumps(vars(found.model.threshold), indent=2) if as_json else _promise_text(found))
    note(f"Stored the threshold in {model}. Log the model again if it is served.")


@reads_data
def count(
    model: ModelFolder,
    pile: Data,
    reading: "ReadOptions",
    checked: Annotated[
        Path | None, Option(metavar="FILE", help="A labelled random sample of the pile.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Count by its values, or by month for dates.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file to write.")] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A .png, .svg or .pdf file.", show_default="counts.png with --by"
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    device: Device = "auto",
) -> None:
    """Estimate how many documents belong to each class, with intervals."""
    from marklearn.corpus.readers.project import projects_among
    from marklearn.model.counts import count_pile
    from marklearn.model.storage import load_model
    from marklearn.outputs import counts as formats

    plot = plot or (Path("counts.png") if by else None)
    for path, suffixes in ((output, (".csv",)), (plot, formats.PLOT_SUFFIXES)):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: end its name in {' or '.join(suffixes)}.")
        if path:
            check_output(path, [*pile, *filter(None, [checked])], reading)
    loaded = load_model(model)
    reading = replace(reading, join_title=loaded.join_title)
    # The format and the sheet that the user names are the pile's.
    own = replace(reading, format=None, sheet=None)
    sample, others = _read_sample([checked] if checked else [], own, loaded.multi_label)
    if checked and not sample:
        raise InputError(
            f"{checked}: it has no random draws yet. Label some with `annotate --order random`."
        )
    is_project = bool(checked and projects_among([checked]))
    passes = iter((muted, nullcontext))

    def documents() -> Iterator["Document"]:
        with next(passes)():
            yield from _countable(pile, reading, is_project)

    encoder = loaded.open_encoder(device, cached=False)
    counts = count_pile(loaded, encoder, documents, sample, others, by)
    for path, write in ((output, formats.write_table), (plot, formats.write_plot)):
        if path:
            write(counts, path)
            note(f"Wrote {path}.")
    if as_json:
        note(_wrapped(counts.basis))
        print(json.dumps(formats.as_json(counts), indent=2, ensure_ascii=False))
    else:
        print(_counts_text(counts, by))


def _read_sample(
    paths: Sequence[Path], reading: "ReadOptions", multi_label: bool
) -> tuple[list["Document"], list["Document"]]:
    """Return the labelled documents that are a random sample, and a project's other answers."""
    from marklearn.corpus.loading import read_labelled
    from marklearn.corpus.readers import project

    sample: list[Document] = []
    others: list[Document] = []
    projects = project.projects_among(paths)
    if files := [path for path in paths if path not in projects]:
        sample = read_labelled(files, reading, "union", multi_label)
    for path in projects:
        drawn = {record["text"] for _, record in project.random_sample(path)}
        answers = read_labelled([path], reading, "union", multi_label)
        own = [each for each in answers if each.text in drawn]
        sample, others = sample + own, others + [each for each in answers if each.text not in drawn]
        note(f"{path}: {len(own):,} of its {counted(len(answers), 'answer')} are random draws.")
        if skipped := project.skipped_in_sample(path):
            note(f"warning: {skipped:,} more were skipped, which may bias the sample. Answer them.")
    return sample, others


def _countable(
    paths: Sequence[Path], reading: "ReadOptions", distinct: bool
) -> Iterator["Document"]:
    """Yield the documents with a text: only distinct ones, if the sample was drawn from those."""
    from marklearn.corpus.account import COPY, NO_TEXT, Account
    from marklearn.corpus.readers import read_documents
    from marklearn.model.trained import text_hashes

    account, seen = Account(), set()
    for document in read_documents(paths, replace(reading, only_text=True, labels=None), account):
        digest = text_hashes([document])[0] if distinct else None
        if not document.text.strip():
            account.leave_out(document.origin, NO_TEXT)
        elif distinct and digest in seen:
            account.leave_out(document.origin, COPY)
        else:
            seen.add(digest)
            yield document
    account.report()


def _promise_text(found: "Calibration") -> str:
    from marklearn.corpus.statistics import wilson_interval

    threshold = found.model.threshold
    assert threshold
    through, total = threshold.let_through, threshold.documents
    low, high = wilson_interval(through, total)
    lines = [
        threshold.promise(),
        f"It lets through {through / total:.0%} of such documents ({low:.0%} to {high:.0%}): here "
        f"{through:,} of {total:,}, with {counted(through - threshold.right, 'error')}. It set "
        f"aside {found.is_novel.sum():,} as unlike any class.",
    ]
    given = found.predicted & found.is_let_through[:, None]
    missed = found.y_onehot & ~found.predicted & found.is_let_through[:, None]
    columns = [
        flags.sum(axis=0) for flags in (found.y_onehot, given, given & found.y_onehot, missed)
    ]
    rows = [*zip(found.model.classes, *columns, strict=True)]
    weak = [
        f'"{one_line(name)}"'
        for name, _, labelled, right, lost in rows
        if right < threshold.precision * max(labelled, right + lost)
    ]
    caveat = "The promise is for all classes together."
    if weak:
        caveat += f" Taken alone, {', '.join(weak)} fell short of it here."
    heads = ("Class", "Documents", "Let through as it", "Rightly", "Let through as another")
    return "\n".join(
        [*(_wrapped(each) for each in lines), "", table(heads, rows), "", _wrapped(caveat)]
    )


def _counts_text(counts: "PileCounts", by: str | None) -> str:
    from marklearn.outputs.counts import as_rows

    rows = [
        [
            f"{row['group']}",
            row["class"],
            f"{row['estimate']:,}",
            "–" if row["low"] is None else f"{row['low']:,}–{row['high']:,}",
            *(f"{row[key]:,}" for key in ("tally", "documents", "checked")),
        ]
        for row in as_rows(counts)
    ]
    heads = [by, "Class", "Estimate", "95% interval", "Model's tally", "Of documents", "Checked"]
    first = 0 if by else 1
    return f"{table(heads[first:], [row[first:] for row in rows])}\n\n{_wrapped(counts.basis)}"
