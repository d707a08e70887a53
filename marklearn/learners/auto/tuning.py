"""Tuning a layer of the encoder to tell highlighted sentences from those of other classes.

Three copies each learn from two thirds of the documents and score the rest. So the blend, and the
accuracy that `train` prints, rest on logits of sentences that the copy had never seen. The model
keeps the mean of their weights.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from marklearn.corpus.near_copies import representatives
from marklearn.corpus.partition import text_key
from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus, EncoderSpec
from marklearn.encoders.device import cpu_threads
from marklearn.encoders.hub import ModelFiles
from marklearn.encoders.int8 import runs_in_int8
from marklearn.encoders.int8.bert import layer_count
from marklearn.encoders.int8.branch import Branch, BranchedEncoder, Trunk
from marklearn.learners.auto.descriptions import class_queries
from marklearn.learners.auto.word_space import directions
from marklearn.learners.base import Task
from marklearn.learners.folds import NEVER_LEFT_OUT, assign_folds, copies
from marklearn.terminal import progress

_FOLDS = 3
# With fewer distinct documents, or fewer that are highlighted, the frozen encoder does as well.
_LEAST_DOCUMENTS, _LEAST_HIGHLIGHTED = 200, 10
# A batch has this many sentences, of which at least a quarter are highlighted.
_BATCH, _LEAST_MARKED = 16, 4
_EPOCHS, _LEAST_STEPS = 4, 60
# These bound the time and the memory: a copy's tokens, the sentences of each kind that they are
# drawn from, and the bytes kept of the lower layers' work.
_MOST_TOKENS, _MOST_SENTENCES, _ROOM = 80_000, 5000, 500_000_000
# How many times more often than the average an unmarked sentence may be drawn.
_MOST_HARD = 8


def is_worth_tuning(task: Task) -> bool:
    """Return whether the settings and the encoder allow it, and the documents are enough."""
    spec = task.train.encoder.spec
    is_transformer = spec.name != TFIDF and spec.pooling == "mean"
    if task.settings.finetune != "auto" or not is_transformer:
        return False
    documents = task.taught.documents
    distinct = [documents[index] for index in representatives(documents)]
    return (
        len(distinct) >= _LEAST_DOCUMENTS
        and sum(any(each.rationale_flags()) for each in distinct) >= _LEAST_HIGHLIGHTED
        and len({each.label for each in distinct}) > 1
        and runs_in_int8(spec, "cpu")
        and _depth(spec) > 0
    )


@dataclass(frozen=True)
class _Examples:
    """Sentences to learn from, and [sentences, classes] of what is known about them."""

    texts: np.ndarray
    is_marked: np.ndarray
    # In a document that lacks the class. An unmarked sentence of one that has it may be evidence.
    is_none: np.ndarray
    # Unit vectors from their mean.
    vectors: np.ndarray
    folds: np.ndarray


def tune(task: Task) -> tuple[Task, Branch]:
    """Return the task with each sentence's logits, from a copy that left it out, and the branch."""
    corpus = task.train.followed_by(task.teacher) if task.teacher else task.train
    y_onehot = np.array([[c in each.labels for c in task.classes] for each in corpus.documents])
    # A document with several labels is dealt with the rarest.
    rarest = np.where(y_onehot, y_onehot.sum(axis=0), np.inf).argmin(axis=1)
    folds = assign_folds(copies(corpus.documents), rarest + y_onehot.any(axis=1), task.seed, _FOLDS)
    trunk = open_trunk(task.train.encoder.spec)
    trunk = trunk if task.shared is None else task.shared.setdefault(trunk.spec, trunk)
    examples, learnt = _examples(task, corpus, y_onehot, folds)
    by_fold = _train(trunk, examples, task.seed)
    branch = Branch.averaging(by_fold)

    encoder = BranchedEncoder(trunk, branch)
    # NEVER_LEFT_OUT picks the last.
    encoders = [*(BranchedEncoder(trunk, each) for each in by_fold), encoder]
    corpus, size = _scored(corpus, folds, encoders, "Cross-validating"), len(task.train)
    if pile := task.unlabelled:
        pile = _scored(pile, np.zeros(len(pile), dtype=int), [encoder], "Scoring the pile")
    return replace(
        task,
        train=corpus.take(range(size)),
        teacher=corpus.take(range(size, len(corpus))) or None,
        unlabelled=pile,
        logit_columns=np.where(learnt, learnt.cumsum() - 1, -1).tolist(),
    ), branch


def _depth(spec: EncoderSpec) -> int:
    return 2 * layer_count(ModelFiles(spec.name, spec.revision)) // 3


def open_trunk(spec: EncoderSpec, room: int = _ROOM) -> Trunk:
    """Return the lowest two thirds of the encoder's layers."""
    return Trunk(spec, _depth(spec), room)


def _examples(
    task: Task, corpus: EncodedCorpus, y_onehot: np.ndarray, folds: np.ndarray
) -> tuple[_Examples, np.ndarray]:
    """Return a bounded sample of the sentences, and flags for the classes that have highlights."""
    # Where a person has labelled the same text, the teacher's answer is not learnt.
    own = {text_key(each.text) for each in task.train.documents}
    counts = np.array([text_key(each.text) not in own for each in corpus.documents])
    counts[: len(task.train)] = True
    has_class, lacks = (
        (each & counts[:, None])[corpus.doc_index] for each in (y_onehot, ~y_onehot)
    )
    is_marked = has_class & np.column_stack([*map(corpus.is_rationale_for, task.classes)])
    learnt = is_marked.any(axis=0)
    is_marked, is_none = is_marked[:, learnt], lacks[:, learnt]

    generator, some = np.random.default_rng(task.seed), is_marked.any(axis=1)
    kinds = (np.flatnonzero(each) for each in (some, is_none.any(axis=1) & ~some))
    rows = np.concatenate([generator.permutation(each)[:_MOST_SENTENCES] for each in kinds])
    # A class's description is one more highlighted sentence, which every copy learns.
    queries = np.array(class_queries(task), dtype=object)[learnt]
    described = np.eye(len(queries), dtype=bool)[queries != ""]
    texts = np.r_[np.array(corpus.sentence_texts(), dtype=object)[rows], queries[queries != ""]]
    of_queries = corpus.encoder.encode(texts[len(rows) :].tolist(), lambda _: None)
    vectors = np.vstack([corpus.vectors[rows], of_queries])
    return _Examples(
        texts,
        np.vstack([is_marked[rows], described]),
        np.vstack([is_none[rows], ~described]),
        directions(vectors, vectors.mean(axis=0)),
        np.r_[folds[corpus.doc_index[rows]], np.full(len(described), NEVER_LEFT_OUT)],
    ), learnt


def _train(trunk: Trunk, examples: _Examples, seed: int) -> list[Branch]:
    """Return a branch for each fold, which has learnt from the other folds."""
    import torch

    from marklearn.learners.auto.tuning_steps import BranchTrainer

    windows = trunk.first_windows(examples.texts)
    lengths = np.array([sum(map(len, own)) for own in windows])
    plans = [
        _batches(examples, examples.folds != fold, lengths, np.random.default_rng([seed, fold]))
        for fold in range(_FOLDS)
    ]
    bert, classes = trunk.pretrained(), examples.is_marked.shape[1]
    sample = trunk.states(windows[row] for row in plans[0][:4].ravel())

    def step(trainer: BranchTrainer, rows: np.ndarray) -> None:
        flags = examples.is_marked[rows], examples.is_none[rows]
        trainer.step(trunk.states(windows[row] for row in rows), *flags)

    # One thread for each copy, so that no sum depends on the number of cores.
    before, threads = torch.get_num_threads(), min(cpu_threads(), len(plans))
    torch.set_num_threads(1)
    try:
        trainers = [BranchTrainer(bert, trunk.depth, classes, len(plan), sample) for plan in plans]
        with (
            ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool,
            progress("Tuning the encoder", sum(map(len, plans))) as advance,
        ):
            for batches in zip_longest(*plans):
                pairs = zip(trainers, batches, strict=True)
                for each in [pool.submit(step, *pair) for pair in pairs if pair[1] is not None]:
                    each.result()
                    advance(1)
        return [each.branch() for each in trainers]
    finally:
        torch.set_num_threads(before)


def _batches(
    examples: _Examples, is_learnt: np.ndarray, lengths: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Return [steps, sentences]: rare classes more often, and others that resemble a highlight."""
    some = examples.is_marked.any(axis=1)
    marked, others = np.flatnonzero(is_learnt & some), np.flatnonzero(is_learnt & ~some)
    # With every sentence highlighted, those of the other classes are the contrast.
    marked, others = (each if len(each) else np.flatnonzero(is_learnt) for each in (marked, others))
    flags = examples.is_marked[marked]
    rarity = (flags / np.sqrt(flags.sum(axis=0).clip(min=1))).max(axis=1).clip(min=1e-9)
    likeness = (examples.vectors[others] @ examples.vectors[marked].T).max(axis=1)
    hardness = np.exp((likeness - likeness.mean()) / (likeness.std() + 1e-6)).clip(max=_MOST_HARD)

    epoch = min(len(marked) + len(others), len(marked) * _BATCH // _LEAST_MARKED)
    count = min(round(_BATCH * len(marked) / epoch), _BATCH - _LEAST_MARKED)
    steps = max(_LEAST_STEPS, _EPOCHS * epoch // _BATCH)
    tokens = count * lengths[marked].mean() + (_BATCH - count) * lengths[others].mean()
    steps = max(1, min(steps, int(_MOST_TOKENS / tokens)))

    def drawn(rows: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        # At even intervals, so that chance does not leave a sentence out.
        points = (np.arange(steps * size) + generator.random()) / (steps * size) * weights.sum()
        places = np.searchsorted(weights.cumsum(), points).clip(max=len(rows) - 1)
        return generator.permutation(rows[places]).reshape(steps, size)

    return np.hstack([drawn(marked, rarity, count), drawn(others, hardness, _BATCH - count)])


def _scored(
    corpus: EncodedCorpus, folds: np.ndarray, encoders: Sequence[BranchedEncoder], title: str
) -> EncodedCorpus:
    """Give each document's sentences the logits of its fold's encoder."""
    texts, of_sentence = np.array(corpus.sentence_texts(), dtype=object), folds[corpus.doc_index]
    with progress(title, len(texts)) as advance:
        parts = [
            encoders[fold].score(texts[of_sentence == fold].tolist(), advance)
            for fold in np.unique(folds)
        ]
    rows = np.argsort(np.argsort(of_sentence, kind="stable"))
    return replace(corpus, encoder=encoders[-1], logits=np.vstack(parts)[rows])
