import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from corpus.sources.conftest import arxiv  # noqa: F401

from marklearn import jobs
from marklearn.files import cache_folder
from marklearn.jobs import classifying


@pytest.fixture
def server(arxiv, monkeypatch):  # noqa: F811
    monkeypatch.setattr(classifying, "ArxivClient", partial(replace, arxiv.client()))
    return arxiv


def paper(number, days_ago, category="cs.CL"):
    published = f"{datetime.now(UTC) - timedelta(days_ago):%Y-%m-%dT%H:%M:%S}"
    fields = {"summary": "It charged.", "categories": [category], "published": published}
    return fields | {"id": f"2601.0000{number}"}


def test_each_paper_is_labelled_once_even_if_it_appears_late(folder, server, taken):
    server.papers = [paper(1, 1), paper(2, 1, "cs.AI"), paper(3, 9)]
    jobs.classify(folder, arxiv="cs.CL")
    (row,) = taken()
    assert (row["label"], row["source"]) == ("billing", "https://arxiv.org/abs/2601.00001")
    server.papers = [paper(1, 1) | {"summary": "Revised."}, paper(4, 5)]
    jobs.classify(folder, arxiv="cat:cs.CL")
    assert [row["id"] for row in taken()] == ["2601.00004"]
    assert not (cache_folder() / "arxiv").exists()


def test_no_paper_is_missed_after_a_long_pause_and_a_failed_search(folder, server, taken):
    assert "arXiv has no paper" in jobs.classify(folder, arxiv="cs.CL").text
    with closing(sqlite3.connect(folder / ".marklearn/classified-classifier.db")) as ledger, ledger:
        ledger.execute("UPDATE searches SET finished = ?", [f"{paper(0, 30)['published']}Z"])
    server.papers, server.script = [paper(1, 33), paper(2, 40)], [(503, {}, b"")] * 7
    assert "503" in jobs.classify(folder, arxiv="cs.CL").faults[0]
    assert not jobs.classify(folder, arxiv="cs.CL").faults
    assert [row["id"] for row in taken()] == ["2601.00001"]
