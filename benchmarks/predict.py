"""Time and peak memory of `predict --explain` on 5,000 and on 50,000 short documents."""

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
from marklearn.study.provenance import LIBRARY
from marklearn.terminal import table

SIZES = (5_000, 50_000)


def measured(*arguments: object) -> tuple[float, float]:
    """The command's seconds and peak gigabytes."""
    started = time.monotonic()
    command = [sys.executable, "-m", "marklearn", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit(f"marklearn {arguments[0]} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.monotonic() - started, usage.ru_maxrss * unit / 1e9


def main(scratch: Path) -> None:
    _, reviews = fetch(LIBRARY / "datasets" / "imdb.toml")
    # Each distinct sentence of the reviews stands in for a short message.
    texts = list(dict.fromkeys(text for review in reviews for text in review.sentence_texts()))
    training = [review for review in reviews if review.split == "train"][::20]
    write_jsonl(scratch / "train.jsonl", training)
    measured("train", scratch / "train.jsonl", "-o", scratch / "model")

    rows, figures = [], []
    for size in SIZES:
        data = scratch / f"{size}.jsonl"
        write_jsonl(data, (Document(index, text) for index, text in enumerate(texts[:size])))
        seconds, memory = measured(
            "predict", scratch / "model", data, "--explain", "-o", scratch / "out.csv"
        )
        words = sum(len(text.split()) for text in texts[:size])
        rows.append([f"{size:,}", f"{words:,}", f"{seconds:.0f}", f"{memory:.2f}"])
        figures.append((seconds, memory))
    print(table(["documents", "words", "seconds", "peak_gb"], rows))
    time_ratio, memory_ratio = (large / small for small, large in zip(*figures, strict=True))
    print(f"Ten times the documents: {time_ratio:.1f}x the time, {memory_ratio:.2f}x the memory.")


if __name__ == "__main__":
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder))
