"""Sentence vectors kept on disk by content, so that each is computed once."""

import hashlib
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from marklearn.encoders.base import Advance, Encoder
from marklearn.errors import InputError
from marklearn.files import cache_folder, json_digest
from marklearn.terminal import note

DEFAULT_CAP_MB = 2000
# Raise it when a change to the encoders changes their vectors.
_VECTORS_VERSION = 1
# How much work an interruption can lose.
_SENTENCES_PER_COMMIT = 1024
_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, used REAL, crc INTEGER, vector BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON vectors (used);
"""


def cache_path() -> Path:
    return cache_folder() / "vectors.sqlite"


def cap_bytes() -> int:
    given = os.environ.get("MARKLEARN_CACHE_MB") or str(DEFAULT_CAP_MB)
    if not given.isdecimal():
        raise InputError(f'MARKLEARN_CACHE_MB is "{given}". Set it to a whole number of megabytes.')
    return int(given) * 1_000_000


def clear_cache() -> None:
    for suffix in ("", "-journal"):
        Path(f"{cache_path()}{suffix}").unlink(missing_ok=True)


class CachedEncoder:
    def __init__(self, encoder: Encoder) -> None:
        self.spec = encoder.spec
        self._encoder = encoder
        self._namespace = json_digest([_VECTORS_VERSION, asdict(encoder.spec)])
        self._cap = cap_bytes()
        self._warned = False

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        if not sentences:
            return np.asarray(self._encoder.encode([], advance))
        found = self._load(list(dict.fromkeys(sentences)))
        missing = [sentence for sentence in dict.fromkeys(sentences) if sentence not in found]
        advance(len(sentences) - len(missing))
        for start in range(0, len(missing), _SENTENCES_PER_COMMIT):
            chunk = missing[start : start + _SENTENCES_PER_COMMIT]
            fresh = dict(zip(chunk, self._encoder.encode(chunk, advance), strict=True))
            self._store(fresh)
            found |= fresh
        return np.stack([found[sentence] for sentence in sentences])

    def _key(self, sentence: str) -> bytes:
        return hashlib.sha256(f"{self._namespace}{sentence}".encode()).digest()

    def _load(self, sentences: Sequence[str]) -> dict[str, np.ndarray]:
        found, now = {}, time.time()
        query = "UPDATE vectors SET used = ? WHERE key = ? RETURNING crc, vector"
        with self._surviving_errors(), _transaction() as database:
            for sentence in sentences:
                for crc, vector in database.execute(query, (now, self._key(sentence))):
                    if isinstance(vector, bytes) and zlib.crc32(vector) == crc:
                        found[sentence] = np.frombuffer(vector, dtype="<f4")
        return found

    def _store(self, vectors: Mapping[str, np.ndarray]) -> None:
        blobs = {self._key(text): row.astype("<f4").tobytes() for text, row in vectors.items()}
        rows = [(key, time.time(), zlib.crc32(blob), blob) for key, blob in blobs.items()]
        with self._surviving_errors(), _transaction() as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)
            _evict(database, self._cap)

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        """The cache only saves time, so no error of its own stops the work."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            remedy = "Going on without it."
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                clear_cache()
                remedy = "Starting a new one."
            if not self._warned:
                note(f"{cache_path()}: the vector cache cannot be used ({error}). {remedy}")
            self._warned = True


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_path(), timeout=60)) as database:
        database.executescript(_SCHEMA)
        with database:
            yield database


def _evict(database: sqlite3.Connection, cap: int) -> None:
    """Drop the least recently used vectors until the file fits its cap."""
    size_query = """
        SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size
    """
    oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY used LIMIT ?)"
    while (size := database.execute(size_query).fetchone()[0]) > cap:
        count = database.execute("SELECT count(*) FROM vectors").fetchone()[0]
        if not count:
            return
        database.execute(oldest, (math.ceil(count * (1 - cap / size)),))
