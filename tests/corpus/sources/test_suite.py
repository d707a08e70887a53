"""The ten tasks with rare classes and one-sided highlights."""

from collections import Counter

import pytest
from support import REPOSITORY

from marklearn.corpus.partition import text_key
from marklearn.corpus.sources import fetch
from marklearn.corpus.sources.legal import terms_of_service
from marklearn.corpus.sources.posts import hatebr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "folder", "size", "rarest", "plain"),
    [
        ("nda-solicitation", "contract-nli", 183, 39, "not mentioned"),
        ("nda-retention", "contract-nli", 183, 42, "not mentioned"),
        ("nda-provisions", "contract-nli", 183, 12, None),
        ("terms-en", "terms-of-service", 1500, 562, "fair"),
        ("terms-de", "terms-of-service", 1500, 569, "fair"),
        ("laptop-support", "laptops", 529, 64, "other"),
        ("laptop-topics", "laptops", 529, 64, None),
        ("privacy-policies", "opp-115", 1500, 51, None),
        ("exploration", "epitome", 1500, 51, "no exploration"),
        ("hatebr", "hatebr", 1500, 750, "não ofensivo"),
    ],
)
def test_a_task_has_described_classes_and_splits_that_share_nothing(
    public_data, monkeypatch, name, folder, size, rarest, plain
):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data(folder).parent))
    card, documents = fetch(REPOSITORY / "marklearn" / "datasets" / f"{name}.toml")
    counts = Counter(label for each in documents for label in each.labels)
    assert (len(documents), min(counts.values())) == (size, rarest)
    assert set(card.descriptions) == set(counts)
    assert len({text_key(each.text) for each in documents}) == size
    placed = {(each.extra.get("group", each.id), each.split) for each in documents}
    assert len(placed) == len(dict(placed))
    highlighted = {label for each in documents if each.rationales for label in each.labels}
    assert highlighted == set(counts) - {plain}


def test_a_contract_is_never_cut_inside_a_clause_and_only_unfair_clauses_are_marked(tmp_path):
    filler = "word " * 120
    (tmp_path / "shop.xml").write_text(
        f"<j1>Your courts.</j1> {filler}\n"
        f"<ltd2>We owe {filler}\nnothing <ter3>ever</ltd2>.</ter3>\n"
    )
    fair, unfair = sorted(terms_of_service([tmp_path]), key=lambda each: each.id)
    assert (fair.label, fair.rationales, unfair.label) == ("fair", (), "unfair")
    marked = [unfair.text[span.start : span.end] for span in unfair.rationales]
    assert marked == [f"We owe {filler}\nnothing ever", "ever."]


def test_a_phrase_that_its_comment_lacks_marks_nothing(tmp_path):
    path = tmp_path / "comments.csv"
    path.write_text("comment,offensive_label,rationales_annotator1\nque dia feio,1,feio; chato\n")
    [comment] = hatebr([path])
    assert [comment.text[span.start : span.end] for span in comment.rationales] == ["feio"]
