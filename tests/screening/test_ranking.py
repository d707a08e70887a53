import json

import numpy as np
import pytest

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document, Span
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncoderSpec
from marklearn.errors import InputError
from marklearn.learners.ridge import fit_ridge
from marklearn.screening import Decision, ranking, sentences
from marklearn.screening.features import Vocabulary
from marklearn.screening.ranking import Ranker
from marklearn.screening.teacher import Teacher

FILLER = ["garden", "river", "window", "market", "candle", "bridge", "pencil", "forest", "engine"]


def pile(*endings, size=60):
    """Filler documents, of which the first ones end with these sentences."""
    generator = np.random.default_rng(0)
    starts = [f"The {' '.join(generator.choice(FILLER, 6))}." for _ in range(size)]
    return [f"{start} {''.join(endings[place : place + 1])}" for place, start in enumerate(starts)]


class Synonyms:
    """An encoder that knows one thing that the words do not show."""

    spec = EncoderSpec("synonyms")

    def encode(self, texts, advance):
        rows = [["physician" in text or "doctor" in text, len(text) % 3 / 100] for text in texts]
        return np.array(rows, dtype=np.float32)


def test_criteria_alone_rank_the_pile_by_words_that_only_resemble_theirs():
    ranker = Ranker(pile("", "", "Hypoglycaemic drugs work."), Splitter(), "hypoglycemia")
    assert ranker.rank([])[0] == 2


def test_one_relevant_document_is_enough_and_is_not_ranked_again():
    ranker = Ranker(pile("Migraine eased quickly.", "", "Migraine eased."), Splitter())
    order = ranker.rank([Decision(0, True)])
    assert order[0] == 2
    assert sorted(order) == list(range(1, 60))


def test_text_without_spaces_is_ranked():
    assert (
        Ranker(["今天天气很好", "偏头痛的治疗", "我们去市场"], Splitter("zh"), "头痛").rank([])[0]
        == 1
    )


def test_file_order_does_not_decide_ties():
    assert Ranker(pile(), Splitter()).rank([]).tolist() != list(range(60))


def test_highlight_picks_which_part_of_a_document_matters():
    texts = pile("Zebras graze. Refund denied.", "Zebras graze.", "Refund denied.")
    ranker = Ranker(texts, Splitter())
    for phrase, expected in (("Zebras graze", 1), ("Refund denied", 2)):
        span = Span(start := texts[0].index(phrase), start + len(phrase))
        assert ranker.rank([Decision(0, True, highlights=(span,))])[0] == expected
        passage = ranker.passage(expected)
        assert texts[expected][passage.start : passage.end] == f"{phrase}."
        assert set(ranker.highlight_effect()[0]) == set(phrase.lower().split())


@pytest.mark.parametrize("most_sentences", [1000, 70])
def test_vectors_find_what_shares_no_word(monkeypatch, most_sentences):
    monkeypatch.setattr(sentences, "_MOST_SENTENCES", most_sentences)
    texts = pile("Ask a doctor.", "", "", "One physician came!", size=100)
    ranker = Ranker(texts, Splitter())
    span = Span(texts[0].index("doctor"), len(texts[0]))
    decisions = [Decision(0, True, highlights=(span,)), Decision(1, False)]
    by_words = ranker.rank(decisions).tolist().index(3)
    ranker.encode_all(Synonyms())
    assert ranker.encoded == 100
    assert ranker.rank(decisions).tolist().index(3) < min(by_words, 20)


def test_document_that_is_not_encoded_yet_can_still_come_first(monkeypatch):
    ticks = iter(range(100))
    monkeypatch.setattr(ranking.time, "monotonic", lambda: next(ticks) / 8)
    texts = pile(size=200)
    ranker = Ranker(texts, Splitter())
    last, before_last = ranker.rank([])[-2:]
    texts[last] = texts[before_last] = "Ask a doctor about migraine."
    ranker = Ranker(texts, Splitter())
    assert ranker.encode_more(Synonyms())
    assert 30 <= ranker.encoded < 198
    assert ranker.rank([Decision(last, True)])[0] == before_last


@pytest.mark.parametrize("texts", [["one"], ["?", "!"], ["same", "same", "same"], ["a", " "]])
def test_tiny_or_wordless_pile_is_ranked(texts):
    ranker = Ranker(texts, Splitter(), "something")
    ranker.encode_all(Synonyms())
    assert sorted(ranker.rank([Decision(0, False)])) == list(range(1, len(texts)))


def test_ridge_agrees_with_the_closed_form():
    terms, relevant = Vocabulary(pile(size=12)).pile, np.arange(12) < 4
    rows = np.hstack([terms.stems.toarray(), (terms.words @ terms.grams).toarray()])
    kernel, penalties = rows @ rows.T / 2, np.where(relevant, 0.5, 2)
    assert np.diag(kernel) == pytest.approx(1, abs=1e-4)
    dual = np.linalg.solve(kernel + 1 + np.diag(penalties), np.where(relevant, 1, -1))
    (weights,), _ = fit_ridge([(1.0, terms)], relevant, 1 / penalties)
    assert terms.scores(weights) == pytest.approx(kernel @ dual, abs=0.02)


def test_sentence_far_into_a_long_document_is_read():
    filler = " ".join(pile(size=450))
    texts = [*pile("Ask a doctor.", size=40), f"{filler} One physician came!", filler]
    ranker = Ranker(texts, Splitter())
    ranker.encode_all(Synonyms())
    span = Span(texts[0].index("Ask"), len(texts[0]))
    order = ranker.rank([Decision(0, True, highlights=(span,)), Decision(1, False)]).tolist()
    assert order.index(40) < order.index(41)
    assert ranker.passage(40).start > len(filler)


def answered(tmp_path, texts, rows, find=()):
    path = tmp_path / "answers.jsonl"
    path.write_text("".join(json.dumps({"id": at, **row}) + "\n" for at, row in rows.items()))
    documents = [Document(place, text) for place, text in enumerate(texts)]
    return Teacher.of(read_predictions(path), documents, find)


@pytest.mark.parametrize(
    ("yes", "no", "find"),
    [("relevant", "irrelevant", ()), (1, 0, ()), ("trial", "other", ()), ("b", "a", ["B"])],
)
def test_teacher_gives_the_first_order_also_of_what_it_did_not_read(tmp_path, yes, no, find):
    texts = pile("Migraine eased.", "Migraine eased quickly.", "Migraine eased at last.")
    rows = {place: {"label": no} for place in range(3, 40)}
    rows[0] = {"label": yes, "confidence": 0.6}
    rows[1] = {"label": yes, "confidence": 0.99, "evidence": ["eased quickly"]}
    ranker = Ranker(texts, Splitter(), teacher=answered(tmp_path, texts, rows, find))
    assert sorted(ranker.rank([])[:3]) == [0, 1, 2]
    assert ranker.rank([])[0] == 1
    assert texts[1][ranker.passage(1).start : ranker.passage(1).end] == "eased quickly"


def test_teacher_whose_labels_do_not_say_which_is_relevant_is_refused(tmp_path):
    with pytest.raises(InputError, match="none is plainly the relevant one"):
        answered(tmp_path, pile(), {0: {"label": "a"}, 1: {"label": "b"}})


def test_teacher_that_the_decisions_contradict_leaves_the_ranking():
    texts, log_odds = pile(*["Migraine eased."] * 20), np.where(np.arange(60) < 40, -5.0, 5.0)
    taught = Ranker(texts, Splitter(), teacher=Teacher(log_odds, [()] * 60))
    assert taught.rank([])[0] >= 40
    decisions = [Decision(place, place < 20) for place in (*range(40, 50), *range(10))]
    assert taught.rank(decisions).tolist() == Ranker(texts, Splitter()).rank(decisions).tolist()
