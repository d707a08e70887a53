"""How soon the page shows the next document, while the default encoder reads a pool of 50,000.

The time runs in Chromium, from the key that gives a label to the frame with the next document.
"""

import os
import shutil
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.corpus.sentences import Splitter
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.terminal import table
from marklearn.version import LIBRARY

SIZES, ANSWERS, SECONDS_READING, TARGET_MS = (100, 50_000), 40, 0.3, 200
TIMED_KEY = """key => new Promise((resolve) => {
    const started = performance.now();
    const painted = () => setTimeout(() => resolve(performance.now() - started));
    const observer = new MutationObserver(() => {
        observer.disconnect();
        requestAnimationFrame(painted);
    });
    observer.observe(document.getElementById("text"), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def write_pool(path: Path, size: int) -> dict[str, str]:
    """Copies of the sample's messages, and the key of each one's label.

    Every sentence gets a number, so that the vector cache spares the encoder none.
    """
    sample = [*map(Splitter().with_sentences, read_documents([LIBRARY / "datasets/sample.jsonl"]))]
    pool, keys = [], {}
    for number, message in zip(range(size), cycle(sample)):
        text = " ".join(f"No {number}: {sentence}" for sentence in message.sentence_texts())
        pool.append(Document(number, text))
        keys[str(number)] = "1" if message.label == "billing" else "2"
    write_jsonl(path, pool)
    return keys


def learner_state(page: Page) -> dict[str, Any]:
    state = page.request.get(f"{page.url}api/figures?annotator=me").json()["learner"]
    if state["fault"]:
        raise MarklearnError(state["fault"])
    return state


def measure(page: Page, folder: Path, size: int) -> dict[str, float]:
    keys = write_pool(pool := folder / f"pool-{size}.jsonl", size)
    command = [sys.executable, "-m", "marklearn", "annotate", str(pool), "--order", "active"]
    command += ["--labels", "billing,technical", "--port", "0", "--no-browser"]
    environment = os.environ | {"MARKLEARN_CACHE": str(folder / f"cache-{size}")}
    started = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (address := server.stdout and server.stdout.readline().strip()):
                raise MarklearnError("marklearn annotate failed.")
            page.goto(address)
            page.wait_for_selector("#text span", state="attached")
            first = time.monotonic() - started
            while learner_state(page)["is_starting"]:
                time.sleep(0.2)
            waits, encoding = [], 0
            for _ in range(ANSWERS):
                for key in ("Home", "Shift+ArrowRight", "Space"):
                    page.keyboard.press(key)
                time.sleep(SECONDS_READING)
                waits.append(page.evaluate(TIMED_KEY, keys[page.inner_text("#place")]))
                encoding += learner_state(page)["is_reading"]
            process = psutil.Process(server.pid)
            return {
                "median_ms": float(np.median(waits)),
                "p95_ms": float(np.percentile(waits, 95)),
                "slowest_ms": max(waits),
                "answers_while_encoding": encoding,
                "learnt": learner_state(page)["learnt"],
                "first_document_s": first,
                "memory_mb": sum(it.memory_info().rss for it in (process, *process.children()))
                / 1e6,
            }
        finally:
            server.terminate()


def main(scratch: Path) -> None:
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        raise MarklearnError("this benchmark needs Chromium on PATH. Install it.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        small, large = (measure(page, scratch, size) for size in SIZES)
    rows = [[name, f"{small[name]:,.0f}", f"{large[name]:,.0f}"] for name in small]
    print(table([f"Over {ANSWERS} answers, with a pool of", *(f"{it:,}" for it in SIZES)], rows))
    ratio, is_met = large["median_ms"] / small["median_ms"], large["slowest_ms"] < TARGET_MS
    print(f"With {SIZES[1]:,} documents, the median wait is {ratio:.2f}x that with {SIZES[0]}.")
    print(f"The slowest {'meets' if is_met else 'misses'} the target of {TARGET_MS} ms.")


if __name__ == "__main__":
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder))
