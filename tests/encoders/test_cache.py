import sqlite3
from contextlib import closing

import numpy as np
import pytest

from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.cache import CachedEncoder, cache_path


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path))


class Lengths:
    """An encoder that records what it is asked for."""

    def __init__(self, **spec):
        self.spec, self.asked = EncoderSpec("lengths", **spec), []

    def encode(self, sentences, advance):
        self.asked += sentences
        return np.array([[len(sentence)] * 384 for sentence in sentences], dtype=np.float32)


def computed(sentences, **spec):
    inner = Lengths(**spec)
    vectors = CachedEncoder(inner).encode(sentences, lambda _: None)
    assert vectors[:, 0].tolist() == list(map(len, sentences))
    return inner.asked


def test_each_sentence_is_computed_once():
    assert computed(["a", "bb", "a"]) == ["a", "bb"]
    assert computed(["bb", "ccc"]) == ["ccc"]


@pytest.mark.parametrize(
    "change", [{"revision": "2"}, {"pooling": "cls"}, {"max_tokens": 9}, {"prefix": "q: "}]
)
def test_other_settings_share_no_vectors(change):
    computed(["a"])
    assert computed(["a"], **change) == ["a"]


def test_damaged_entry_is_computed_again():
    computed(["a"])
    with closing(sqlite3.connect(cache_path())) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(1536)")
    assert computed(["a"]) == ["a"]
    assert computed(["a"]) == []


def test_damaged_file_is_replaced(capsys):
    cache_path().write_bytes(b"not a database" * 100)
    assert computed(["a"]) == ["a"]
    assert "Starting a new one" in capsys.readouterr().err
    assert computed(["a"]) == []


def test_cap_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setenv("MARKLEARN_CACHE_MB", "1")
    for start in range(0, 1500, 300):
        computed(["often", *map(str, range(start, start + 300))])
    assert cache_path().stat().st_size <= 1_100_000
    assert computed(["often", "1499", "0"]) == ["0"]


def test_command_clears_the_cache(cli):
    computed(["a"])
    assert "0.0 MB" in cli("cache", "--clear").out
    assert computed(["a"]) == ["a"]
