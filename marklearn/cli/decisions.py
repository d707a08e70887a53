"""calibrate and count."""

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.audited import (
    AsJson,
    Audited,
    NoneClass,
    is_model,
    open_source,
    read_checked,
    reading_for,
)
from marklearn.cli.options import Descriptions, Device, check_output, reads_data
from marklearn.errors import InputError, suggest
from marklearn.terminal import counted, muted, note, wrapped

if TYPE_CHECKING:
    from marklearn.cli.audited import Source
    from marklearn.corpus.checked import Checked
    from marklearn.corpus.readers import ReadOptions
    from marklearn.corpus.record import Document


@reads_data
def calibrate(
    model: Audited,
    reading: "ReadOptions",
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA...", help="A labelled random sample that the model has not learnt."),
    ] = None,
    precision: Annotated[
        float, Option(help="The share of right labels among those that go through.")
    ] = 0.95,
    confidence: Annotated[float, Option(help="How sure that promise must be.")] = 0.95,
    by_class: Annotated[
        bool, Option("--by-class", help="Promise it for each class that goes through.")
    ] = False,
    none: NoneClass = None,
    descriptions: Descriptions = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write a file's predictions again, under the threshold."),
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Remove the model's threshold.")] = False,
    as_json: AsJson = False,
    device: Device = "auto",
) -> None:
    """Find the threshold above which labels can go through unread."""
    from marklearn.model.calibration import Goal, calibrate_file, calibrate_model
    from marklearn.model.storage import model_stamp, save_model
    from marklearn.model.trained import Model
    from marklearn.outputs import calibration as formats
    from marklearn.outputs.writers import writer_for

    for flag, share in (("--precision", precision), ("--confidence", confidence)):
        if not 0.5 <= share < 1:
            raise InputError(
                f"{flag} is {share:g}. Give a share from 0.5 to below 1, such as 0.95."
            )
    if clear == bool(data):
        raise InputError("give either labelled documents to calibrate on, or --clear.")
    # Taken first, so that a model that is trained meanwhile is never replaced by this one.
    stamp = model_stamp(model) if is_model(model) else None
    # A model is stored again, with its classes' own names.
    source = open_source(model, reading, None if is_model(model) else none)
    if output and isinstance(source, Model):
        raise InputError(
            "-o is for a file of predictions. A model keeps its threshold for predict."
        )
    if not data:
        if not isinstance(source, Model):
            raise InputError(f"{model}: --clear is for a model. A file stores no threshold.")
        save_model(replace(source, threshold=None), model, unless_changed_from=stamp)
        return
    if output:
        writer_for(output)
        _check_output(output, source, data, reading)
    goal = Goal(precision, confidence, by_class, _none_classes(source, none))
    checked = _without_tests(read_checked(data, reading, [source]))

    if isinstance(source, Model):
        calibrated, found = calibrate_model(source, checked, source.open_encoder(device), goal)
        done = f"Stored the threshold in {model}. Log the model again if it is served."
        if found.threshold:
            save_model(calibrated, model, unless_changed_from=stamp)
    else:
        found = calibrate_file(source, checked, goal)
        done = "To write the predictions under this threshold, pass -o FILE."
        if found.threshold and output:
            done = formats.write_routed(source, found.threshold, output)
    shown = json.dumps(formats.as_json(found), indent=2) if as_json else formats.as_text(found)
    print(shown, end="\n" * bool(shown), flush=True)
    if not found.threshold:
        raise InputError(formats.refusal(found))
    note(done)


@reads_data
def count(
    model: Audited,
    reading: "ReadOptions",
    pile: Annotated[
        list[Path] | None,
        Argument(metavar="PILE...", help="The documents. A file of predictions needs none."),
    ] = None,
    checked: Annotated[
        Path | None, Option(metavar="FILE", help="A labelled random sample of the pile.")
    ] = None,
    labelled: Annotated[
        Path | None,
        Option(metavar="FILE", help="The training documents, which a check sample leaves out."),
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Count by its values, or by month for dates.")
    ] = None,
    none: NoneClass = None,
    descriptions: Descriptions = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file to write.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf file.")] = None,
    as_json: AsJson = False,
    device: Device = "auto",
) -> None:
    """Count the documents of each class. With a checked sample, the counts have intervals."""
    from marklearn.corpus.checked import Checked
    from marklearn.model.counts import count_file, count_with_model
    from marklearn.model.trained import Model
    from marklearn.outputs import counts as formats

    source = open_source(model, reading, none)
    if isinstance(source, Model) and not pile:
        raise InputError(f"{model}: name the pile to count after it, or a file of its predictions.")
    if labelled and not checked:
        raise InputError("--labelled completes a check sample. Name that with --checked.")
    for path, suffixes in ((output, (".csv",)), (plot, formats.PLOT_SUFFIXES)):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: end its name in {' or '.join(suffixes)}.")
        if path:
            _check_output(
                path, source, [*(pile or ()), *filter(None, [checked, labelled])], reading
            )
    reading = reading_for([source], reading)
    # The format and the sheet that the user names are the pile's.
    own = replace(reading, format=None, sheet=None)
    sample = read_checked([checked], own, [source]) if checked else Checked()
    if labelled:
        sample.others.extend(read_checked([labelled], own, [source], "union").documents)
    passes = iter((muted, nullcontext))

    def documents() -> Iterator["Document"]:
        with next(passes)():
            yield from _countable(pile or [], reading)

    if isinstance(source, Model):
        encoder = source.open_encoder(device, cached=False)
        counts = count_with_model(source, encoder, documents, sample, by)
    else:
        counts = count_file(source, [*_countable(pile, reading)] if pile else None, sample, by)
    for path, write in ((output, formats.write_table), (plot, formats.write_plot)):
        if path:
            write(counts, path)
            note(f"Wrote {path}.")
    if as_json:
        note(wrapped(formats.basis(counts)))
        print(json.dumps(formats.as_json(counts), indent=2, ensure_ascii=False))
    else:
        print(formats.as_text(counts, by))


def _check_output(
    output: Path, source: "Source", data: Sequence[Path], reading: "ReadOptions"
) -> None:
    check_output(output, data, reading)
    path = getattr(source, "path", None)
    if path and output.exists() and (output.samefile(path) or output.parent.samefile(path)):
        raise InputError(f"{output}: the output would replace its own input. Choose another.")


def _none_classes(source: "Source", name: str | None) -> tuple[str, ...]:
    """Return the class that the flag names, and any that is called "none of these" outright."""
    from marklearn.corpus.labels import class_position, label_key
    from marklearn.corpus.reasons import NONE_OF_THESE

    if name and class_position(name, source.classes) is None:
        raise InputError(
            f'--none: there is no class "{name}". {suggest(name, map(str, source.classes))}'
        )
    keys = {NONE_OF_THESE, *([label_key(name)] if name else [])}
    return tuple(str(each) for each in source.classes if label_key(each) in keys)


def _without_tests(checked: "Checked") -> "Checked":
    documents, doubled = (
        [each for each in own if each.split != "test"]
        for own in (checked.documents, checked.doubled)
    )
    if not documents:
        raise InputError("these are all of the test split, which sets no threshold. Check others.")
    if tests := len(checked.documents) - len(documents):
        note(f"Left out {counted(tests, 'document')} of the test split, which sets no threshold.")
    return replace(checked, documents=documents, doubled=doubled)


def _countable(paths: Sequence[Path], reading: "ReadOptions") -> Iterator["Document"]:
    from marklearn.corpus.read_report import NO_TEXT, ReadReport
    from marklearn.corpus.readers import read_documents

    report = ReadReport()
    for document in read_documents(paths, replace(reading, only_text=True, labels=None), report):
        if document.text.strip() or document.unread:
            yield document
        else:
            report.leave_out(document.origin, NO_TEXT)
    report.show()
