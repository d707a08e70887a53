"""Macro-F1 of the `auto` of commit d0002f0 on each form of the suite, kept in forms_baseline.json.

That learner was not tuned on the suite, and reads no names or descriptions. It is given today's
draws and vectors. The file has [budgets, seeds] by form and task, and what it lacks is computed.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from forms import EVEN, FORMS, in_form
from suite import BUDGETS, SEEDS, TASKS, card, described_task, draw

from marklearn.encoders.base import EncodedCorpus
from marklearn.files import read_json, write_json
from marklearn.learners import single_threaded
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1

KEPT = Path(__file__).with_suffix(".json")
_OTHER_MODULES: dict[str, ModuleType] = {}


@contextmanager
def importing_from(checkout: Path) -> Iterator[None]:
    """Within it, `marklearn` is the package of another checkout."""

    def taken_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] == "marklearn"]
        return {name: sys.modules.pop(name) for name in names}

    ours = taken_out()
    sys.modules.update(_OTHER_MODULES)
    sys.path.insert(0, str(checkout))
    try:
        yield
    finally:
        sys.path.remove(str(checkout))
        _OTHER_MODULES.update(taken_out())
        sys.modules.update(ours)


def score(checkout: Path, task: Task, held_out: EncodedCorpus) -> float:
    with single_threaded(), importing_from(checkout):
        corpus = import_module("marklearn.encoders.encoded").EncodedCorpus
        train, new = (corpus(it.documents, it.vectors, it.encoder) for it in (task.train, held_out))
        own = import_module("marklearn.learners.base").Task(task.classes, train, seed=task.seed)
        found = import_module("marklearn.learners").fit("auto", own).probabilities(new)
    return round(100 * macro_f1(task.targets(held_out), decide(found, task.multi_label)), 2)


def measure(checkout: Path, name: str) -> dict[str, list[list[float]]]:
    scores = np.zeros((len(FORMS), len(BUDGETS), len(SEEDS)))
    for seed in SEEDS:
        whole, test = draw(name, "test", sys.maxsize, seed, card(name).language)
        for index, form in enumerate(FORMS):
            if form == EVEN and whole.multi_label:
                scores[index, :, seed] = scores[0, :, seed]
                continue
            pool, held_out = in_form(form, whole.train, test, seed)
            tasks = (described_task(name, pool, budget, seed) for budget in BUDGETS)
            scores[index, :, seed] = [score(checkout, task, held_out) for task in tasks]
    return dict(zip(FORMS, scores.tolist(), strict=True))


def main(checkout: Path) -> None:
    kept = read_json(KEPT) if KEPT.exists() else {form: {} for form in FORMS}
    for name in (each for each in TASKS if each not in kept[FORMS[0]]):
        for form, scores in measure(checkout, name).items():
            kept[form][name] = scores
            print(name, form, np.mean(scores, axis=1).round(1), sep=", ", flush=True)
        write_json(KEPT, kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="as from `git worktree add FOLDER d0002f0`")
    main(parser.parse_args().checkout.resolve())
