import hashlib
import json
from collections import Counter

import pytest
from support import REPOSITORY

from marklearn.corpus.merge import merge
from marklearn.corpus.record import Span
from marklearn.corpus.sources import fetch
from marklearn.corpus.sources.card import Card
from marklearn.corpus.statistics import agreement
from marklearn.errors import InputError

AIVSCR = REPOSITORY / "marklearn" / "datasets" / "aivscr.toml"
QUERY = """title = "T"
[arxiv]
categories = ["cs.AI", "cs.CR"]
since = 2025-01-01
until = 2025-01-31
per_class = 2
"""


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def paper(name, categories, day="01-15", summary="Keys leak. We fix it."):
    published = f"2025-{day}T20:00:00"
    return {"id": name, "categories": categories, "summary": summary, "published": published}


def query_card(folder, text=QUERY):
    (folder / "card.toml").write_text(text)
    return folder / "card.toml"


def standoff_card(folder, version=1, **changes):
    entry = {"sha256": sha256("Keys leak. We fix it."), "label": "cs.CR", "split": "train"}
    entry |= {"highlights": {"a": [[0, 4]], "b": [[11, 17]]}} | changes
    lines = [{"standoff_version": version}, *({"id": name} | entry for name in "123")]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    (folder / "marks.jsonl").write_bytes(text.encode())
    return query_card(
        folder,
        'title = "T"\ncaveat = "Mind."\nadapter = "arxiv-standoff"\n'
        f'[[files]]\npath = "marks.jsonl"\nsha256 = "{sha256(text)}"\n',
    )


def test_query_labels_by_primary_category_and_drops_papers_in_both(arxiv, tmp_path):
    arxiv.papers = [
        paper("too-late", ["cs.AI"], "02-01"),
        paper("last-day", ["cs.AI"], "01-31"),
        paper("both", ["cs.AI", "cs.CR"], "01-30"),
        paper("cross-listed", ["cs.LG", "cs.AI"], "01-29"),
        paper("second", ["cs.AI", "cs.LG"], "01-28"),
        paper("third", ["cs.AI"], "01-27"),
        paper("only", ["cs.CR"], "01-01"),
    ]
    card, documents = fetch(query_card(tmp_path), arxiv.client())
    labels = {each.id: each.label for each in documents}
    assert labels == {"last-day": "cs.AI", "second": "cs.AI", "only": "cs.CR"}
    assert card.caveat == "These dates give only 1 paper of cs.CR."
    assert Card.model_validate_json(json.dumps(card.model_dump())) == card


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cs.CR", "cs.AI", "two or more categories"),
        ("cs.CR", "cs.CR OR all:x", r"arxiv\.categories\.1"),
        ("2025-01-31", "2999-01-01", "before today"),
        ("2025-01-31", "2024-01-01", "not before `since`"),
        ("[arxiv]", 'adapter = "imdb"\n[arxiv]', "neither files nor an adapter"),
        ("cs.AI", "cs.IA", 'no paper of "cs.IA"'),
    ],
)
def test_faulty_query_is_explained(arxiv, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        fetch(query_card(tmp_path, QUERY.replace(old, new)), arxiv.client())


def test_changed_and_missing_abstracts_are_left_out_aloud_and_in_the_caveat(
    arxiv, tmp_path, capsys
):
    arxiv.papers = [paper("1", ["cs.CR"]), paper("2", ["cs.CR"], summary="Revised at length.")]
    card, records = fetch(standoff_card(tmp_path), arxiv.client())
    assert [(each.id, each.annotator, each.rationales) for each in records] == [
        ("1", "a", (Span(0, 4),)),
        ("1", "b", (Span(11, 17),)),
    ]
    changed = "Left out 1 abstract, changed since labelling: 2."
    assert card.caveat == f"Mind. Left out 1 abstract, not found: 3. {changed}"
    assert changed in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "line 1: standoff_version.*upgrade"),
        ({"label": None}, "line 2: label"),
        ({"highlights": {"a": [[0, 99]]}}, "line 2.*outside the text"),
        ({"sha256": "0"}, "none of its abstracts"),
    ],
)
def test_faulty_standoff_file_is_explained(arxiv, tmp_path, changes, message):
    arxiv.papers = [paper(name, ["cs.CR"]) for name in "123"]
    with pytest.raises(InputError, match=message):
        fetch(standoff_card(tmp_path, **changes), arxiv.client())


def test_mirror_without_the_abstracts_is_not_passed_over(arxiv, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match=r"abstracts\.jsonl: there is no such file"):
        fetch(standoff_card(tmp_path), arxiv.client())
    assert arxiv.queries == []


def test_aivscr_file_holds_no_text_and_highlights_its_training_abstracts_alone():
    _, *entries = map(json.loads, AIVSCR.with_suffix(".jsonl").read_text().splitlines())
    assert set().union(*entries) == {"id", "sha256", "label", "split", "highlights"}
    assert Counter((each["split"], each["label"], "highlights" in each) for each in entries) == {
        ("train", "cs.AI", True): 110,
        ("train", "cs.CR", True): 110,
        ("validation", "cs.AI", False): 160,
        ("validation", "cs.CR", False): 125,
        ("test", "cs.AI", False): 160,
        ("test", "cs.CR", False): 125,
    }


def test_aivscr_from_a_faltering_api_equals_aivscr_from_the_mirror(arxiv, public_data, monkeypatch):
    mirrored = public_data("arxiv/abstracts.jsonl")
    arxiv.papers = [json.loads(line) for line in mirrored.read_bytes().splitlines()]
    arxiv.script = ["none", "ok", (429, {}, b""), "ok", "cut", "empty", "ok", "short"]
    card, records = fetch(AIVSCR, arxiv.client())
    monkeypatch.setenv("MARKLEARN_MIRROR", str(mirrored.parents[1]))
    assert fetch(AIVSCR, arxiv.client()) == (card, records)
    assert len(arxiv.queries) == 8 + 5

    assert card.caveat.startswith("Model-labelled:")
    assert len(merge(records).documents) == 790
    generous, terse = agreement(each for each in records if each.annotator)
    assert (generous.annotator, terse.annotator) == ("model-generous", "model-terse")
    assert generous.words_per_document > terse.words_per_document
