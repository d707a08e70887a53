"""Time and peak memory of `predict --explain` on 10,000 and on 100,000 very short documents.

Each is a distinct run of four words from the IMDb reviews, so that this takes minutes and not an
hour. Time goes by the words: speed.py has the rate on whole sentences.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.corpus.sources import fetch
from marklearn.errors import exit_on_failure
from marklearn.terminal import table
from marklearn.version import LIBRARY

WORDS, GROWTH = 4, 10
# Start-up is included, so linear time grows by less than the documents do.
MOST_TIME_RATIO, MOST_MEMORY_RATIO, MOST_GIGABYTES = 1.1 * GROWTH, 1.2, 1.5


def measured(*arguments: object) -> tuple[float, float]:
    """The command's seconds and peak gigabytes."""
    started = time.monotonic()
    command = [sys.executable, "-m", "marklearn", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit(f"marklearn {arguments[0]} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.monotonic() - started, usage.ru_maxrss * unit / 1e9


def main(scratch: Path, documents: int) -> None:
    _, reviews = fetch(LIBRARY / "datasets" / "imdb.toml")
    words = [word for review in reviews for word in review.text.split() if word.isalpha()]
    runs = (" ".join(words[start : start + WORDS]) for start in range(0, len(words), WORDS))
    texts = list(dict.fromkeys(runs))
    if documents > len(texts):
        raise SystemExit(f"The reviews give only {len(texts):,} documents.")
    training = [review for review in reviews if review.split == "train"][::20]
    write_jsonl(scratch / "train.jsonl", training)
    measured("train", scratch / "train.jsonl", "-o", scratch / "model")

    rows, figures = [], []
    for size in (documents // GROWTH, documents):
        data = scratch / f"{size}.jsonl"
        write_jsonl(data, (Document(index, text) for index, text in enumerate(texts[:size])))
        seconds, memory = measured(
            "predict", scratch / "model", data, "--explain", "-o", scratch / "out.csv"
        )
        rows.append([f"{size:,}", f"{size * WORDS:,}", f"{seconds:.0f}", f"{memory:.2f}"])
        figures.append((seconds, memory))
    print(table(["documents", "words", "seconds", "peak_gb"], rows))
    time_ratio, memory_ratio = (large / small for small, large in zip(*figures, strict=True))
    print(f"Ten times the documents: {time_ratio:.1f}x the time, {memory_ratio:.2f}x the memory.")
    if time_ratio > MOST_TIME_RATIO or memory_ratio > MOST_MEMORY_RATIO:
        raise SystemExit(f"The targets are {MOST_TIME_RATIO:.0f}x and {MOST_MEMORY_RATIO}x.")
    if max(memory for _, memory in figures) >= MOST_GIGABYTES:
        raise SystemExit(f"The target is under {MOST_GIGABYTES} GB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000, help="In the larger run.")
    arguments = parser.parse_args()
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder), arguments.documents)
