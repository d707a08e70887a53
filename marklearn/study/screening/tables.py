"""The screening study's report: losses, paired tests and recall curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from marklearn.files import write_csv, write_json, write_text
from marklearn.pages import template
from marklearn.study.protocol.statistics import holm, paired_t_test
from marklearn.study.report.formatting import BLANK, Table, number, p_value
from marklearn.study.screening.replay import Outcome, Results, settings_of
from marklearn.study.settings import ScreeningSettings
from marklearn.study.workspace.folder import Study
from marklearn.terminal import table

ByMethod = Mapping[str, Sequence[Outcome]]
# Each method is tested against the one that lacks only what it adds.
_BASELINES = {"vectors": "words", "criteria": "vectors", "highlights": "vectors"}
_COLOURS = {
    "words": "#888888",
    "vectors": "#0072b2",
    "criteria": "#e69f00",
    "highlights": "#009e73",
}


def write_report(study: Study, output: Path) -> None:
    settings = settings_of(study)
    results = {
        name: Results.read(study.output("screen", name)).by_method for name in study.datasets
    }
    losses, tests = _losses(results, settings), _tests(results, settings.alpha)
    datasets = [
        (name, study.card(name), _lines(own), _stops(own, settings.recall))
        for name, own in results.items()
    ]
    page = template("screening_study.html").render(
        losses=losses, tests=tests, datasets=datasets, settings=settings.model_dump_json(indent=2)
    )
    write_text(output / "report.html", page)
    write_text(
        output / "summary.txt", f"{table(losses.columns, losses.rows)}\n\n{losses.caption}\n"
    )
    for name, each in {"losses": losses, "tests": tests}.items():
        rows = [dict(zip(each.columns, row, strict=True)) for row in each.rows]
        write_csv(output / f"{name}.csv", list(each.columns), rows)
    metrics = {
        name: {method: {"loss": float(_loss(runs).mean())} for method, runs in own.items()}
        for name, own in results.items()
    }
    write_json(output / "metrics.json", metrics)


def _loss(runs: Sequence[Outcome]) -> np.ndarray:
    return np.array([each.loss for each in runs])


def _losses(results: Mapping[str, ByMethod], settings: ScreeningSettings) -> Table:
    def cell(runs: Sequence[Outcome]) -> str:
        losses = _loss(runs)
        error = f" ± {losses.std(ddof=1) / len(runs) ** 0.5:.1f}" if len(runs) > 1 else ""
        return f"{losses.mean():.1f}{error}"

    rows = [
        [name, *(cell(own[method]) if method in own else BLANK for method in settings.methods)]
        for name, own in results.items()
    ]
    caption = (
        "Loss is the area above the recall curve: 0 for a perfect order, and 50 for a random one. "
        "Means over the seeds, with their standard errors. The criteria are the cards' "
        "descriptions, which are model-written in marklearn's own cards."
    )
    return Table(["Dataset", *settings.methods], rows, caption)


def _tests(results: Mapping[str, ByMethod], alpha: float) -> Table:
    pairs = [
        (name, method, baseline, _loss(own[method]), _loss(own[baseline]))
        for name, own in results.items()
        for method, baseline in _BASELINES.items()
        if method in own and baseline in own
    ]
    tests = [paired_t_test(ours, theirs, "less") for *_, ours, theirs in pairs]
    rows = [
        [*names, f"{(ours - theirs).mean():+z.1f}", number(t, "z.2f")]
        + [p_value(each, alpha) for each in (p, adjusted)]
        for (*names, ours, theirs), (t, p), adjusted in zip(
            pairs, tests, holm([p for _, p in tests]), strict=True
        )
    ]
    caption = (
        "One-tailed t-tests, paired by seed, of whether the method has the lower loss. A test is "
        "undefined with one seed, or with the same difference on all. Holm’s adjustment is over "
        "the whole table. Seeds share their documents, so a test speaks of this pile alone."
    )
    return Table(["Dataset", "Method", "Against", "Loss", "t", "p", "p, Holm"], rows, caption)


def _stops(own: ByMethod, recall: float) -> Table:
    rows = [
        [
            method,
            f"{np.mean([each.share_read_for(recall) for each in runs]):.0%}",
            f"{np.mean([each.share_at_stop for each in runs]):.0%}",
            f"{min(float(each.recall_after(each.stopped_at)) for each in runs):.1%}",
        ]
        for method, runs in own.items()
    ]
    first = next(iter(own.values()))[0]
    columns = ["Method", f"Read for {recall:.0%} recall", "Read at the stop", "Least recall there"]
    return Table(columns, rows, f"{len(first.finds):,} relevant of {first.documents:,} documents.")


def _lines(own: ByMethod) -> list[tuple[str, str, list[tuple[float, float]]]]:
    curves = {method: np.mean([it.curve() for it in runs], axis=0) for method, runs in own.items()}
    return [
        (method, _COLOURS[method], [(step / 100, recall) for step, recall in enumerate(curve)])
        for method, curve in curves.items()
    ]
