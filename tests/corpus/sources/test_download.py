import hashlib
from collections import Counter

import pytest
from support import REPOSITORY

from marklearn.corpus.merge import group_versions, merge
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.sources import fetch
from marklearn.corpus.statistics import corpus_statistics
from marklearn.errors import InputError, NetworkError

DATASETS = REPOSITORY / "marklearn" / "datasets"
BODY = b'{"text": "Hello.", "label": "a"}\n'


@pytest.fixture
def card(tmp_path, file_server, monkeypatch):
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "card.toml"
    path.write_text(
        f'title = "T"\n[[files]]\npath = "t/data.jsonl"\nurl = "{file_server.url}/data.jsonl"\n'
        f'sha256 = "{hashlib.sha256(BODY).hexdigest()}"\n'
    )
    return path


def test_file_is_downloaded_once(card, file_server):
    file_server.replies = [BODY]
    assert [fetch(card)[1][0].text for _ in range(2)] == ["Hello."] * 2
    assert file_server.requests == 1


@pytest.mark.parametrize(
    ("reply", "cause", "retried"),
    [
        (404, "answered 404", False),
        (503, "answered 503", True),
        (None, "connection failed", True),
        (b"changed", "wrong checksum", False),
    ],
)
def test_failed_download_names_the_mirror_and_keeps_nothing(
    card, file_server, reply, cause, retried
):
    file_server.replies = [reply]
    with pytest.raises(InputError, match=f"{cause}.*MARKLEARN_MIRROR") as caught:
        fetch(card)
    assert isinstance(caught.value, NetworkError) == retried
    assert not list((card.parent / "cache" / "downloads").iterdir())


def test_mirror_replaces_the_download_and_is_checked_too(card, file_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match="no such file"):
        fetch(card)
    (tmp_path / "t").mkdir()
    (tmp_path / "t" / "data.jsonl").write_bytes(BODY + b" ")
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(card)
    (tmp_path / "t" / "data.jsonl").write_bytes(BODY)
    assert fetch(card)[1][0].label == "a"
    assert file_server.requests == 0


def test_asrs_training_statistics_match_the_papers(public_data, monkeypatch):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data("asrs").parent))
    train, validation, test = corpus_statistics(fetch(DATASETS / "asrs.toml")[1])
    assert [row["documents"] for row in (train, validation, test)] == [386, 196, 196]
    assert round(train["sentences_per_document"], 1) == 15.3
    assert round(train["rationale_sentences_per_document"], 1) == 2.4
    assert round(train["rationale_share"], 3) == 0.190


def test_imdb_is_split_in_thirds_that_share_no_text(public_data, monkeypatch):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data("imdb").parent))
    documents = fetch(DATASETS / "imdb.toml")[1]
    # One review stands in the corpus twice, and its copies stay together.
    sizes = Counter(each.split for each in documents)
    assert sizes == {"train": 600, "validation": 601, "test": 598}
    assert separate_leaks(documents)[1] == []


def test_sample_has_two_differing_sets_of_highlights_and_says_who_made_them():
    card, records = fetch(DATASETS / "sample.toml")
    assert "Model-labelled" in card.caveat
    pairs = group_versions(records)
    assert sum(first.rationales != second.rationales for first, second in pairs) > 200
    documents = [Splitter().with_sentences(each) for each in merge(records).documents]
    assert Counter(each.label for each in documents) == {"billing": 120, "technical": 120}
    assert all(5 <= len(each.sentences) <= 12 for each in documents)
    assert {sum(each.rationale_flags()) for each in documents} == {1, 2}


def test_study_of_a_table_keeps_its_one_text_column(tmp_path):
    (tmp_path / "a.csv").write_text("title,abstract,label\nSoil,We dug.,1\n")
    assert [each.text for each in fetch(tmp_path / "a.csv")[1]] == ["We dug."]
