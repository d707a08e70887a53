from pathlib import Path

import pytest
from support import document, json_lines, multi_label_records, records, write_records

from marklearn.corpus import loading
from marklearn.corpus.readers import ReadOptions

TRAIN = ("train", "train.jsonl", "-o", "model", "--encoder", "tfidf")


def bare(some_records):
    return [{"text": each["text"]} for each in some_records]


def billing_share(cli, *flags):
    """Of a pile that is nine tenths billing, after training with it."""
    write_records("train.jsonl", records(10))
    write_records("pile.jsonl", bare(records(100, ["billing"] * 9 + ["technical"], seed=5)))
    cli(*TRAIN, "--unlabelled", "pile.jsonl", *flags)
    rows = json_lines(cli("predict", "model", "pile.jsonl").out)
    return sum(row["probabilities"]["billing"] for row in rows) / len(rows)


def test_classes_are_taken_as_equal_only_when_told(cli):
    assert billing_share(cli) > 0.75
    assert billing_share(cli, "--equal-classes") == pytest.approx(0.5, abs=0.01)


def test_the_piles_own_labels_change_nothing(cli):
    write_records("train.jsonl", records(10))
    wrong = [
        each | {"label": "technical", "rationales": ["absent"]} for each in records(30, seed=5)
    ]
    stored = []
    for given in (wrong, bare(wrong), bare(records(30, seed=6))):
        cli(*TRAIN, "--unlabelled", write_records("pile.jsonl", given))
        stored += [path.name for path in Path("model").glob("weights-*")]
    assert stored[0] == stored[1] != stored[2]


def test_held_out_and_labelled_texts_stay_out_of_the_pile(tmp_path):
    free, labelled, held = bare(records(20)), records(3, seed=1), bare(records(2, seed=2))
    marked = [held[0] | {"split": "dev"}, held[1] | {"Split": "Test"}]
    path = write_records(tmp_path / "pile.jsonl", [held[0], *free, *labelled, *marked, held[1]])
    found = loading.read_unlabelled(path, ReadOptions(), [document(**each) for each in labelled])
    assert sorted(each.text for each in found) == sorted(each["text"] for each in free)


def test_a_test_folder_stays_out_of_the_pile(tmp_path):
    for number, each in enumerate(records(25)):
        folder = tmp_path / ("test" if number < 5 else "train") / each["label"]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(each["text"])
    found = loading.read_unlabelled(tmp_path, ReadOptions(), [])
    assert {each.text for each in found} == {each["text"] for each in records(25)[5:]}


def test_a_large_pile_gives_the_same_draw_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_MOST_DOCUMENTS", 25)
    texts, path = bare(records(200)), tmp_path / "pile.jsonl"
    forwards, backwards = (
        [
            each.text
            for each in loading.read_unlabelled(write_records(path, order), ReadOptions(), [])
        ]
        for order in (texts, texts[::-1])
    )
    assert forwards == backwards
    assert len(forwards) == 25


def test_the_pile_may_have_a_format_of_its_own(cli):
    write_records("train.jsonl", multi_label_records(20))
    Path("pile.txt").write_text("\n".join(each["text"] for each in records(20)))
    flags = ("--unlabelled", "pile.txt", "--unlabelled-format", "lines")
    assert "pass --unlabelled-format lines" in cli(*TRAIN, *flags[:2], code=2).err
    cli(*TRAIN, *flags)
    assert '"unlabelled_documents": 20' in Path("model/model.json").read_text()
    assert "- Unlabelled documents: 20." in Path("model/README.md").read_text()
    assert "one label a document" in cli(*TRAIN, *flags, "--equal-classes", code=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--equal-classes"], "only with --unlabelled"),
        (["--unlabelled", "train.jsonl", "--method", "svm"], "Only auto does"),
        (["--unlabelled", "train.jsonl"], "train.jsonl: it has 0 texts besides"),
        (["--unlabelled", "gone.jsonl"], "gone.jsonl"),
    ],
)
def test_a_pile_that_cannot_be_used_gets_a_message(cli, flags, message):
    write_records("train.jsonl", records(30))
    assert message in cli(*TRAIN, *flags, code=2).err
    assert not Path("model").exists()


def test_a_near_copy_of_a_test_document_stays_out_of_the_pile(cli):
    tests = [each | {"split": "test"} for each in records(3, seed=1)]
    copies = [{"text": f"Fwd: {each['text']}"} for each in tests]
    pile = write_records("pile.jsonl", records(20, seed=2) + copies)
    data = write_records("data.jsonl", records(6) + tests)
    cli("train", data, "--unlabelled", pile, "-o", "m", "--encoder", "tfidf")
    assert '"unlabelled_documents": 20' in Path("m/model.json").read_text()
