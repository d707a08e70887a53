from pathlib import Path

import pytest
from language_models import stand_in
from support import json_lines, write_records

DESCRIPTIONS = "label,description\nbilling,Money was taken\ntechnical,The app fails\n"


@pytest.fixture
def server():
    with stand_in() as started:
        yield started


@pytest.fixture
def ask(cli, server, tmp_path, monkeypatch):
    """Ask the stand-in about texts, records or a file. The outcome has the `rows` of stdout."""
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MARKLEARN_LLM_URL", server.url)
    monkeypatch.delenv("MARKLEARN_LLM_KEY", raising=False)
    Path("classes.csv").write_text(DESCRIPTIONS)

    def call(pile, *flags, code=0):
        if isinstance(pile, list):
            records = [{"text": each} if isinstance(each, str) else each for each in pile]
            pile = write_records("pile.jsonl", records)
        what = [] if "--criteria" in flags else ["--descriptions", "classes.csv"]
        outcome = cli("ask", pile, "--llm", "big", *what, *flags, code=code)
        outcome.rows = json_lines(outcome.out)
        outcome.labels = [row["label"] for row in outcome.rows]
        return outcome

    return call
