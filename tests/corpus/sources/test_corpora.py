import csv
from collections import Counter

import pytest
from support import REPOSITORY

from marklearn.corpus.merge import merge
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.record import Document
from marklearn.corpus.sources import fetch
from marklearn.corpus.sources.adapters import draw, hallmarks, tweets, yelp_hat


@pytest.fixture
def corpus(public_data, monkeypatch):
    def load(name, folder=None):
        monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data(folder or name).parent))
        return fetch(REPOSITORY / "marklearn" / "datasets" / f"{name}.toml")[1]

    return load


def table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return [path]


def phrases(document):
    return [document.text[span.start : span.end] for span in document.rationales]


def sizes(documents):
    return [sum(each.split == s for each in documents) for s in ("train", "validation", "test")]


def test_draw_is_stratified_whatever_the_order_and_takes_no_text_twice():
    documents = [Document(n, f"text {n}", "rare" if n % 5 == 0 else "usual") for n in range(100)]
    documents += [Document(f"copy {n}", f"TEXT  {n}", "usual") for n in range(100)]
    drawn = draw(documents, {"train": 50, "test": 25})
    assert drawn == draw(documents[::-1], {"train": 50, "test": 25})
    assert sizes(drawn) == [50, 0, 25]
    assert Counter(each.split for each in drawn if each.label == "rare") == {"train": 10, "test": 5}
    assert len({each.text.split()[1] for each in drawn}) == 75


@pytest.mark.parametrize(
    ("text", "selected", "expected"),
    [
        (" so have fun at it", "e fun", "fun"),
        ("is gonna miss you", "onna miss y", "gonna miss"),
        ("  Sorry, we try", "Sorr", "Sorry"),
        ("wonderful day", "won", "wonderful"),
        ("oh well :( bye", " :(", ":("),
        (" all of it!", "all of it!", "all of it!"),
    ],
)
def test_tweets_phrase_is_set_to_whole_words_and_an_empty_row_is_left_out(
    tmp_path, text, selected, expected
):
    header = ["textID", "text", "selected_text", "sentiment"]
    rows = [header, ["a", text, selected, "positive"], ["b", "", "", "neutral"]]
    [tweet] = tweets(table(tmp_path / "train.csv", rows))
    assert phrases(tweet) == [expected]


def test_tweets_are_drawn_with_three_classes_and_a_rationale_each(corpus):
    documents = corpus("tweets")
    assert sizes(documents) == [1500, 600, 1500]
    classes = Counter(each.label for each in documents if each.split == "train")
    assert classes == {"neutral": 608, "positive": 467, "negative": 425}
    assert all(len(each.rationales) == 1 for each in documents)
    assert separate_leaks(documents)[1] == []


def test_hallmarks_sentence_is_a_rationale_for_each_of_its_top_level_labels(tmp_path):
    files = {
        "text/1.txt": "One .\nTwo .\nThree .\n",
        "labels/1.txt": "< <Growth--a ANDDeath--b--c AND Growth--d<NULL",
        "text/2.txt": "Nothing .\n",
        "labels/2.txt": "< ",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    marked, plain = sorted(hallmarks([tmp_path]), key=lambda each: each.id)
    assert (marked.label, plain.label) == (("Death", "Growth"), ())
    assert marked.sentence_texts() == ["One .", "Two .", "Three ."]
    assert [span.label for span in marked.rationales] == ["Death", "Growth"]
    assert phrases(marked) == ["Two .", "Two ."]


def test_hallmarks_has_all_ten_labels_in_every_split(corpus):
    documents = corpus("hallmarks")
    assert sizes(documents) == [400, 200, 400]
    counts = Counter((each.split, label) for each in documents for label in each.label)
    assert len(counts) == 30
    assert min(counts.values()) >= 10


def test_yelp_annotators_keep_their_own_answers_and_highlights(tmp_path):
    text = "Not  good\nat <all>"
    html = '<span class="active">Not</span> <span class="active"><i>good</i></span> '
    html += '<span class="">at</span> <span class="active">&lt;all&gt;</span> <span></span>'
    header = ["Input.label", "Input.text", "Answer.Q1Answer", "Answer.html_output"]
    rows = [header, *(["0", text, answer, html] for answer in ("no", "yes", "idk", ""))]
    records = yelp_hat(table(tmp_path / "ham.csv", rows))
    assert [each.label for each in records] == ["negative", "positive", None, None]
    assert phrases(records[0]) == ["Not  good", "<all>"]
    assert len(merge(records).conflicts) == 1


def test_yelp_majority_differs_from_the_true_class_as_often_as_the_card_says(corpus):
    records = corpus("yelp-hat")
    assert len(records) == 1314
    merged = merge(records)
    voted = [each for each in merged.documents if each.label]
    assert (len(voted), len(merged.conflicts)) == (433, 17)
    assert sum(each.label != each.extra["true_label"] for each in voted) == 7


def test_zaidan_keeps_his_folds_and_shares_sentences_with_imdb(corpus):
    documents = corpus("imdb-zaidan", "imdb-tagged")
    assert sizes(documents) == [1600, 200, 200]
    assert Counter(each.label for each in documents) == {"negative": 1000, "positive": 1000}
    assert sum(len(each.supporting_rationales()) for each in documents) == 15397
    assert not any(each.rationales for each in documents if each.split == "test")
    assert sum(each.sentences is not None for each in documents) == 1799
