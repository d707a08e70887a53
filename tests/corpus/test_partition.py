from collections import Counter

from support import document, records

from marklearn.corpus.partition import partition, separate_leaks

SHARES = {"validation": 0.2, "test": 0.3}


def splits(some_records, seed=0):
    drawn = partition([document(**record) for record in some_records], SHARES, seed)
    return {each.id: each.split for each in drawn}


def test_each_class_is_split_in_the_given_shares():
    drawn = partition([document(**record) for record in records(100)], SHARES, 0)
    counts = Counter((each.label, each.split) for each in drawn)
    for label in ("billing", "technical"):
        assert [counts[label, split] for split in ("train", "validation", "test")] == [25, 10, 15]


def test_draw_depends_on_the_seed_and_not_on_file_order():
    assert splits(records(40)) == splits(records(40)[::-1]) != splits(records(40), seed=1)


def test_given_test_split_is_kept_and_validation_comes_from_training():
    given = [each | {"split": "test" if i < 4 else "train"} for i, each in enumerate(records(24))]
    drawn = list(splits(given).values())
    assert drawn[:4] == ["test"] * 4
    assert Counter(drawn[4:]) == {"train": 16, "validation": 4}


def test_copies_of_a_text_stay_in_one_split():
    copies = [
        each | {"id": f"copy-{each['id']}", "text": each["text"].upper()} for each in records(30)
    ]
    drawn = splits(records(30) + copies)
    assert all(drawn[each["id"]] == drawn[f"copy-{each['id']}"] for each in records(30))


def test_training_copy_of_a_test_text_is_left_out():
    given = [
        document("Same  text", id=1, split="train"),
        document("same text", id=2, split="test"),
        document("Other", id=3, split="train"),
    ]
    kept, leaks = separate_leaks(given)
    assert ([each.id for each in kept], [each.id for each in leaks]) == ([2, 3], [1])
