"""A cold `marklearn train` on 50 ASRS reports, against SetFit's training on the same ones.

Both are timed from the start of their process, with any CUDA device hidden. SetFit would take
hours, so it is stopped once the target is met, and the ratio is then a lower bound.
"""

import argparse
import os
import time
from collections.abc import MutableSequence, Sequence
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from peers import training_documents
from predict import measured

from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.errors import MarklearnError, exit_on_failure

TARGET, MARGIN = 20, 1.05
# SetFit's default, and what it holds for each pair of 512 tokens on a CPU.
BATCH_PAIRS, BYTES_A_PAIR = 16, 1.6e9


def our_seconds(documents: Sequence[Document], folder: Path) -> float:
    write_jsonl(folder / "train.jsonl", documents)
    os.environ["MARKLEARN_CACHE"] = str(folder / "cache")
    return measured("train", folder / "train.jsonl", "-o", folder / "model")[0]


def fitting_batch() -> int:
    """A smaller batch reads the same pairs, with less padding."""
    pairs = BATCH_PAIRS
    while pairs > 1 and pairs * BYTES_A_PAIR > 0.8 * psutil.virtual_memory().available:
        pairs //= 2
    return pairs


def train_setfit(documents: Sequence[Document], pairs: int, steps: MutableSequence[int]) -> None:
    """`steps` gets the numbers done and planned."""
    import peers_setfit
    from transformers import TrainerCallback

    class Counter(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            steps[:] = state.global_step, state.max_steps

        on_train_begin = on_step_end

    peers_setfit.train(documents, [Counter()], batch_size=pairs)


def main(count: int, to_the_end: bool, scratch: Path) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    documents = training_documents("asrs", count, seed=0)
    # Untimed, so that no download counts.
    our_seconds(documents[:4], scratch / "first")
    ours = our_seconds(documents, scratch / "cold")

    context, pairs = get_context("spawn"), fitting_batch()
    steps = context.RawArray("i", 2)
    peer = context.Process(target=train_setfit, args=(documents, pairs, steps), daemon=True)
    began = time.monotonic()
    peer.start()
    peer.join(None if to_the_end else TARGET * MARGIN * ours)
    theirs, ending = time.monotonic() - began, peer.exitcode
    peer.kill()
    peer.join()
    done, planned = steps
    if ending or not planned:
        raise MarklearnError("SetFit failed, or never began to train. Its messages are above.")

    print(f"\nmarklearn trained on {count} documents in {ours:.1f} s.")
    if pairs < BATCH_PAIRS:
        print(f"SetFit's batches of {BATCH_PAIRS} pairs do not fit in memory, so it had {pairs}.")
    if ending is None:
        print(
            f"SetFit was stopped after {theirs:.0f} s, with {done} of its {planned} steps done "
            f"({done / planned:.0%}): at least {theirs // ours:.0f} times as long."
        )
    else:
        print(f"SetFit took {theirs:.0f} s: {theirs / ours:.1f} times as long.")
    if theirs < TARGET * ours:
        raise SystemExit(f"The target is {TARGET}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=50)
    parser.add_argument("--to-the-end", action="store_true", help="Let SetFit finish.")
    arguments = parser.parse_args()
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(arguments.documents, arguments.to_the_end, Path(folder))
