"""check, convert and cache."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from marklearn.cli.options import (
    Data,
    Descriptions,
    Device,
    EncoderName,
    Merge,
    check_output,
    reads_data,
)
from marklearn.corpus.merge import Strategy
from marklearn.terminal import counted, muted, note

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions


@reads_data
def check(
    data: Data,
    reading: "ReadOptions",
    descriptions: Descriptions = None,
    merge: Merge = "intersection",
    encoder: EncoderName = None,
    quick: Annotated[bool, Option("--quick", help="Skip the search for doubtful labels.")] = False,
    device: Device = "auto",
) -> None:
    """Show what was understood of the data, before training."""
    from marklearn.cli import check_overview, check_report
    from marklearn.corpus import merge as merging
    from marklearn.corpus.labels import split_joined, unify_spellings
    from marklearn.corpus.language import note_language
    from marklearn.corpus.loading import read_records
    from marklearn.corpus.read_report import ReadReport
    from marklearn.corpus.readers import detect_format

    given = read_records(data, reading, report := ReadReport())
    records = unify_spellings(split_joined(given))
    merged = merging.merge(records, merge)
    with muted():
        formats = [detect_format(path, reading) for path in data]
    for path, format in zip(data, formats, strict=True):
        print(f"{path}: read as {format}")
    sections = [
        check_overview.overview(records, merged),
        check_report.describe(given, reading, report, formats),
    ]
    print("\n\n".join(filter(None, sections)), flush=True)
    if encoder is None:
        note_language(each.text for each in merged.documents)
    if not quick:
        print(check_overview.doubts(merged.documents, encoder, device))


@reads_data
def convert(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    reading: "ReadOptions",
    descriptions: Descriptions = None,
    to: Annotated[
        Literal["jsonl", "label-studio"] | None,
        Option(help="By default label-studio for a .json file, and jsonl for a .jsonl file."),
    ] = None,
    merge: Annotated[
        Strategy | None,
        Option(help="Merge the annotators. By default each keeps a record."),
    ] = None,
) -> None:
    """Write the data as JSONL, or as Label Studio pre-annotations."""
    from marklearn.corpus.labels import unify_spellings
    from marklearn.corpus.loading import merge_and_report, read_records
    from marklearn.corpus.merge import group_versions
    from marklearn.corpus.readers.tools.label_studio import write_tasks
    from marklearn.corpus.schema import write_jsonl
    from marklearn.errors import InputError

    check_output(output, data, reading)
    kind = to or {".jsonl": "jsonl", ".json": "label-studio"}.get(output.suffix.lower())
    if kind is None:
        raise InputError(
            f"{output}: end the name with .jsonl or .json, or say the format with --to."
        )
    records = unify_spellings(read_records(data, reading), keep_unknown=True)
    group_versions(records)  # Refuses what `check` would refuse in the written file.
    if merge:
        records = merge_and_report(records, merge)
    (write_jsonl if kind == "jsonl" else write_tasks)(output, records)
    note(f"Wrote {counted(len(records), 'record')} to {output} as {kind}.")


def cache(clear: Annotated[bool, Option("--clear", help="Delete it.")] = False) -> None:
    """Show or clear the cache: sentence vectors, replies to `ask`, and training checkpoints."""
    from marklearn.encoders.cache import cache_path, cap_bytes, clear_cache
    from marklearn.learners.finetune.checkpoint import checkpoints_folder
    from marklearn.llm.server import replies_path

    replies, checkpoints = replies_path(), checkpoints_folder()
    if clear:
        clear_cache()
        shutil.rmtree(checkpoints, ignore_errors=True)
        # With the journal that a kill may have left, which quotes the documents too.
        for path in replies.parent.glob(f"{replies.name}*"):
            path.unlink(missing_ok=True)
    size = cache_path().stat().st_size if cache_path().exists() else 0
    print(f"{cache_path()}: {size / 1e6:,.1f} MB of at most {cap_bytes() / 1e6:,.0f} MB")
    if replies.exists():
        print(f"{replies}: {replies.stat().st_size / 1e6:,.1f} MB")
    if size := sum(path.stat().st_size for path in checkpoints.glob("*")):
        print(f"{checkpoints}: {size / 1e6:,.1f} MB")
