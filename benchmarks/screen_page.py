"""`marklearn screen` on 100,000 abstracts, beside a pile of 2,000 in the same run.

The abstracts are sentences of the public reviews in the mirror, shuffled together. Times run in
Chromium: for ten decisions while the default encoder begins on the pile, and for ten more once
all of it is encoded. `screen_page_server.py` says how that is done in minutes.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from marklearn.corpus.readers import read_documents
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.terminal import table

SIZES, ANSWERS = (2000, 100_000), 10
CRITERIA = "Trials of triptans such as sumatriptan for migraine."
TARGETS = {"first_document_s": 60, "slowest_next_ms": 200, "slowest_ranking_s": 5, "peak_mb": 2000}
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


def write_export(path: Path, size: int, reviews: Path) -> None:
    documents = list(read_documents(sorted(reviews.glob("*.csv"))))
    sentences = [" ".join(it.split()) for each in documents for it in each.text.split(". ")]
    generator = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(size):
            title, *rest = generator.sample(sentences, 11)
            file.write(f"TY  - JOUR\nTI  - {title[:120]} {number}\nAB  - {'. '.join(rest)}\n")
            file.write(f"DO  - 10.1000/{number}\nER  - \n\n")


def learner_state(page: Page) -> dict[str, Any]:
    state = page.request.get(f"{page.url}api/figures?annotator=me").json()["learner"]
    if state["fault"]:
        raise MarklearnError(state["fault"])
    return state


def measure(page: Page, export: Path) -> dict[str, float]:
    command = [sys.executable, str(Path(__file__).with_name("screen_page_server.py")), "screen"]
    command += [str(export), "--criteria", CRITERIA, "--port", "0", "--no-browser"]
    environment = os.environ | {"MARKLEARN_CACHE": str(export.with_suffix(".cache"))}
    started = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (address := server.stdout and server.stdout.readline().strip()):
                raise MarklearnError("marklearn screen failed.")
            page.goto(address)
            page.wait_for_selector("#text .title", state="attached", timeout=600_000)
            first = time.monotonic() - started
            processes = [parent := psutil.Process(server.pid), *parent.children()]
            cpu = sum(sum(each.cpu_times()[:2]) for each in processes)
            while not learner_state(page)["candidates"]:
                time.sleep(0.2)
            waits, rankings = [], []
            for count in range(1, 2 * ANSWERS + 1):
                while count > ANSWERS and learner_state(page)["is_reading"]:
                    time.sleep(1)
                time.sleep(0.3)
                title = page.inner_text("#text").split("\n")[0]
                if is_relevant := count == 1 or "migraine" in title.lower():
                    for key in ("End", "Shift+ArrowLeft", "Space"):
                        page.keyboard.press(key)
                pressed = time.monotonic()
                waits.append(page.evaluate(TIMED_KEY, "1" if is_relevant else "2"))
                while learner_state(page)["learnt"] < count:
                    time.sleep(0.2)
                rankings.append(time.monotonic() - pressed)
            # The server's own peak is in the import, before the learner starts.
            beside = parent.memory_info().rss / 1e6 + sum(map(peak_megabytes, processes[1:]))
            return {
                "first_document_s": first,
                "cpu_until_then_s": cpu,
                "median_next_ms": float(np.median(waits)),
                "slowest_next_ms": max(waits),
                "median_ranking_s": float(np.median(rankings)),
                "slowest_ranking_s": max(rankings),
                "peak_mb": max(peak_megabytes(parent), beside),
                "server_mb": parent.memory_info().rss / 1e6,
                "encoded": learner_state(page)["candidates"],
            }
        finally:
            server.terminate()


def peak_megabytes(process: psutil.Process) -> float:
    """Linux keeps each process's peak. Elsewhere this is its memory now."""
    if (status := Path(f"/proc/{process.pid}/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return process.memory_info().rss / 1e6


def main(scratch: Path) -> None:
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        raise MarklearnError("this benchmark needs Chromium on PATH. Install it.")
    if not (reviews := Path(os.environ.get("MARKLEARN_MIRROR", ""), "screening")).is_dir():
        raise MarklearnError("this benchmark needs the screening reviews in MARKLEARN_MIRROR.")
    results = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        for size in SIZES:
            write_export(export := scratch / f"export-{size}.ris", size, reviews)
            results.append(measure(page, export))
    small, large = results
    rows = [
        [name, f"{small[name]:,.1f}", f"{value:,.1f}", f"{value / small[name]:.1f}x", verdict]
        for name, value in large.items()
        for target in [TARGETS.get(name)]
        for verdict in [f"{'meets' if value < target else 'misses'} {target:,}" if target else ""]
    ]
    print(
        table(
            [f"Over {2 * ANSWERS} decisions", *(f"{it:,}" for it in SIZES), "Ratio", "Target"], rows
        )
    )


if __name__ == "__main__":
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder))
