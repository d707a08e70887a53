"""Compare screening with ASReview at its defaults, on the piles of the `screening` study.

ASReview runs in an environment of its own. With --cache, an interrupted benchmark goes on where it
stopped. Empty that folder after a change to the ranking.
"""

import argparse
import json
import os
import subprocess
import time
import tomllib
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from stopping import buscar_stop

from marklearn.corpus import sources
from marklearn.corpus.labels import labelled_records
from marklearn.corpus.merge import merge
from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.sources.card import Card
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.files import read_json, write_json
from marklearn.screening.ranking import Ranker
from marklearn.screening.simulation import Reviewer, simulate
from marklearn.screening.teacher import Teacher
from marklearn.study.protocol.statistics import paired_t_test
from marklearn.study.screening.replay import Outcome, Pile, replay
from marklearn.study.settings import ScreeningSettings, read_settings
from marklearn.terminal import note, table

ROOT = Path(__file__).parents[1]
STUDY = read_settings(ROOT / "marklearn" / "study" / "screening" / "params.yaml")
SETTINGS = ScreeningSettings.model_validate(STUDY.screening)
GROUPS = tomllib.loads((ROOT / "benchmarks" / "screening_reviews.toml").read_text())
GROUPS["thinned"] = list(SETTINGS.thin)
# The reviews for which the mirror has a language model's answers.
GROUPS["answered"] = ["nsaids", "urinary-incontinence"]
# The most that our mean loss may be, as a share of another method's.
TARGETS = {
    ("held_out", "vectors", "asreview"): 0.9,
    ("thinned", "highlights", "asreview"): 0.6,
    ("thinned", "highlights", "vectors"): 1.0,
    ("answered", "teacher", "asreview"): 0.75,
}
# The most that we may read beyond buscarpy, as a mean share of the pile.
MOST_EXTRA = 0.05
Results = dict[str, dict[str, list[Outcome]]]
METHODS = ["asreview", *SETTINGS.methods, "teacher", "shuffled teacher"]


def load(dataset: str) -> tuple[Card, list[Document]]:
    card, records = sources.fetch(ROOT / STUDY.fetch.datasets[dataset])
    return card, merge(labelled_records(records, dataset), STUDY.merge.strategy).documents


def run_ours(dataset: str, _: str) -> list[Outcome]:
    card, documents = load(dataset)
    encoder = open_encoder(encoder_spec(language=card.language))
    return replay(documents, card, dataset, SETTINGS, encoder)


def run_buscarpy(dataset: str, _: str) -> list[Outcome]:
    """Stop by buscarpy, on our ranking with no random draws in it."""
    card, documents = load(dataset)
    encoder, outcomes = open_encoder(encoder_spec(language=card.language)), []
    for seed in SETTINGS.seeds:
        pile = Pile.draw(documents, SETTINGS.find[dataset], SETTINGS.thin.get(dataset), seed)
        ranker = Ranker(pile.texts, Splitter(card.language))
        ranker.encode_all(encoder)
        reviewer = Reviewer(ranker.rank, pile.truth)
        reviewer.add(size := len(pile.texts))
        for position in chain(pile.known, reviewer.ranked()):
            reviewer.read(position, "ranked")
        finds = [place for place, each in enumerate(reviewer.decisions, 1) if each.relevant]
        outcomes.append(Outcome("buscarpy", seed, size, finds, buscar_stop(finds, size)))
    return outcomes


def run_teacher(dataset: str, _: str) -> list[Outcome]:
    """Rank with the criteria and a language model's answers to them, as given and shuffled."""
    if dataset not in GROUPS["answered"]:
        return []
    (card, documents), find, outcomes = load(dataset), SETTINGS.find[dataset], []
    path = Path(os.environ["MARKLEARN_MIRROR"]) / "llm-answers" / f"{dataset}.jsonl"
    teacher = Teacher.of(read_predictions(path), documents, find)
    shuffled = replace(teacher, log_odds=np.random.default_rng(0).permutation(teacher.log_odds))
    texts, criteria = [each.text for each in documents], card.descriptions[str(find[0])]
    for method, answers in (("teacher", teacher), ("shuffled teacher", shuffled)):
        ranker = Ranker(texts, Splitter(card.language), criteria, answers)
        ranker.encode_all(open_encoder(encoder_spec(language=card.language)))
        for seed in SETTINGS.seeds:
            pile = Pile.draw(documents, find, None, seed)
            run = simulate(ranker.rank, pile.truth, pile.known, seed)
            outcomes.append(Outcome(method, seed, len(texts), run.finds, run.stopped_at))
    return outcomes


def run_asreview(dataset: str, python: str) -> list[Outcome]:
    _, documents = load(dataset)
    find, share = SETTINGS.find[dataset], SETTINGS.thin.get(dataset)
    piles = [Pile.draw(documents, find, share, seed) for seed in SETTINGS.seeds]
    jobs = [
        {
            "texts": pile.texts,
            "labels": pile.truth.relevant.astype(int).tolist(),
            "known": pile.known,
        }
        for pile in piles
    ]
    command = [python, str(ROOT / "benchmarks" / "screening_asreview.py")]
    reply = json.loads(subprocess.check_output(command, input=json.dumps(jobs), text=True))
    note(f"asreview {reply['version']}")
    outcomes = []
    for seed, pile, order in zip(SETTINGS.seeds, piles, reply["orders"], strict=True):
        finds = (np.flatnonzero(pile.truth.relevant[order]) + 1).tolist()
        outcomes.append(Outcome("asreview", seed, len(pile.texts), finds, len(pile.texts)))
    return outcomes


def cached(
    run: Callable[[str, str], list[Outcome]], dataset: str, options: argparse.Namespace
) -> list[Outcome]:
    path = options.cache / f"{dataset}.{run.__name__}.json"
    if not path.exists():
        started = time.perf_counter()
        write_json(path, [asdict(each) for each in run(dataset, options.asreview)])
        note(f"{dataset}, {run.__name__}: {time.perf_counter() - started:.0f} s")
    return [Outcome(**each) for each in read_json(path)]


def print_losses(results: Results) -> None:
    for group, datasets in GROUPS.items():
        methods = [each for each in METHODS if all(each in results[d] for d in datasets)]
        # [methods, datasets, seeds]
        losses = np.array([[[it.loss for it in results[d][m]] for d in datasets] for m in methods])
        rows = [[d, *(f"{it:.1f}" for it in losses[:, i].mean(1))] for i, d in enumerate(datasets)]
        by_seed = losses.mean(axis=1)
        rows.append(["mean", *(f"{it:.2f}" for it in by_seed.mean(1))])
        rows.append(["of ASReview's", *(f"{it.mean() / by_seed[0].mean():.0%}" for it in by_seed)])
        tests = [paired_t_test(it, by_seed[0], "two-sided")[1] for it in by_seed[1:]]
        rows.append(["p, by seed", "", *(f"{p:.3f}" for p in tests)])
        print(table([group, *methods], rows), end="\n\n")


def best(by_method: dict[str, list[Outcome]]) -> list[Outcome]:
    return by_method.get("highlights") or by_method["vectors"]


def extra_reading(results: Results) -> float:
    pairs = (zip(best(each), each["buscarpy"], strict=True) for each in results.values())
    return float(np.mean([a.share_at_stop - b.share_at_stop for a, b in chain(*pairs)]))


def print_stops(results: Results) -> None:
    rows = []
    for dataset, by_method in results.items():
        ours = best(by_method)
        shares = [
            np.mean([it.share_read_for(0.95) for it in by_method["asreview"]]),
            np.mean([it.share_read_for(0.95) for it in ours]),
            np.mean([it.share_at_stop for it in ours]),
            np.mean([it.share_at_stop for it in by_method["buscarpy"]]),
            min(float(it.recall_after(it.stopped_at)) for it in ours),
        ]
        rows.append([dataset, *(f"{share:.1%}" for share in shares)])
    columns = ["95% recall: ASReview", "ours", "stop: ours", "buscarpy", "least recall at our stop"]
    print(table(["share read", *columns], rows))
    runs = [it for each in results.values() for m in METHODS[1:] for it in each.get(m, ())]
    short = sum(it.recall_after(it.stopped_at) < SETTINGS.recall for it in runs)
    print(f"\n{short} of all {len(runs)} runs stopped short.")
    print(f"We read {extra_reading(results):.1%} of the pile more than buscarpy.")


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    styles = {
        "asreview": ("ASReview", "#444444", "--"),
        "vectors": ("marklearn", "#0072b2", "-"),
        "highlights": ("marklearn with highlights", "#009e73", "-"),
    }
    titles = {"held_out": "Four held-out reviews", "thinned": "Five tasks with highlights"}
    shares = np.linspace(0, 1, 401)
    for axes, group in zip(figure.subplots(1, 2, sharey=True), titles, strict=True):
        for method, (label, colour, dashes) in styles.items():
            if runs := [it for d in GROUPS[group] for it in results[d].get(method, ())]:
                recall = np.mean([it.recall_after(shares * it.documents) for it in runs], axis=0)
                label += f" (loss {np.mean([it.loss for it in runs]):.1f})"
                axes.plot(100 * shares, 100 * recall, dashes, color=colour, label=label)
        axes.set(title=titles[group], xlabel="Documents read (%)", xlim=(0, 100), ylim=(0, 101))
        axes.legend(frameon=False, loc="lower right")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Relevant documents found (%)")
    figure.savefig(path, dpi=130)


def check_targets(results: Results) -> None:
    missed = []
    for (group, *methods), most in TARGETS.items():
        ours, theirs = (
            np.mean([it.loss for d in GROUPS[group] for it in results[d][m]]) for m in methods
        )
        if ours > most * theirs:
            missed.append(f"{group}: {' over '.join(methods)} is {ours / theirs:.2f}, not {most}")
    if (extra := extra_reading(results)) > MOST_EXTRA:
        missed.append(f"we read {extra:.1%} of the pile more than buscarpy, not {MOST_EXTRA:.0%}")
    if missed:
        raise MarklearnError(f"missed targets: {'; '.join(missed)}.")


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--asreview", required=True, help="A Python that has asreview.")
    parser.add_argument("--cache", type=Path, default=scratch, help="Keep finished runs here.")
    parser.add_argument("--figure", type=Path, help="Where to draw the recall curves.")
    options = parser.parse_args()
    results = {}
    for dataset in STUDY.fetch.datasets:
        runs = run_asreview, run_ours, run_buscarpy, run_teacher
        outcomes = [it for run in runs for it in cached(run, dataset, options)]
        outcomes.sort(key=lambda it: (it.method, it.seed))
        results[dataset] = {m: [*own] for m, own in groupby(outcomes, lambda it: it.method)}
    print_losses(results)
    print_stops(results)
    if options.figure:
        draw(results, options.figure)
    check_targets(results)


if __name__ == "__main__":
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder))
