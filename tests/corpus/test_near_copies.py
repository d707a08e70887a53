import random

import numpy as np
import pytest
from support import FILLERS, document, records

from marklearn.corpus.near_copies import has_near_copy, near_copy_groups, representatives
from marklearn.corpus.partition import partition, separate_leaks
from marklearn.learners.folds import NEVER_LEFT_OUT, assign_folds, copies
from marklearn.model.fingerprints import Fingerprints

TEXTS = [each["text"] for each in records(40)]
DISCLAIMER = " ".join(f"clause{number}" for number in range(120))


def documents(texts, **fields):
    return [document(text, **fields) for text in texts]


def groups(texts):
    return near_copy_groups(documents(texts)).tolist()


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: f"{text}\n\nSent from my phone",
        lambda text: f"Fwd: {text}\n-- \nAgent {len(text)} of team {text[:4]}",
        lambda text: text.replace(" It ", " That "),
        lambda text: f"{text} {DISCLAIMER[:400]}",
    ],
)
def test_a_text_and_its_changed_copy_are_one_group(change):
    assert groups([*TEXTS, *map(change, TEXTS)]) == [*range(40)] * 2


def test_long_texts_are_compared_by_their_sketches():
    long = [" ".join(each["text"] for each in records(50, seed=seed)) for seed in range(4)]
    assert groups(long + [text[: -len(text) // 4] for text in long]) == [0, 1, 2, 3] * 2


def test_a_shared_disclaimer_joins_nothing():
    assert groups([f"{text} {DISCLAIMER}" for text in TEXTS]) == [*range(40)]


def prose(generator, length):
    return " ".join("".join(generator.sample(FILLERS, 2)) for _ in range(length))


def signed(senders, count=400, form="{message}\n--\n{footer}", shortest=4):
    generator = random.Random(0)
    footers = [prose(generator, 45) for _ in range(senders)]
    messages = [prose(generator, generator.randint(shortest, 14)) for _ in range(count)]
    texts = [
        form.format(message=message, footer=footers[index % senders], number=index)
        for index, message in enumerate(messages)
    ]
    return texts, messages, footers


@pytest.mark.parametrize(
    "given",
    [
        {"senders": 10},
        {"senders": 80},
        {"senders": 200, "shortest": 9},
        {"senders": 10, "form": "{message} {footer} Ticket {number}"},
        {"senders": 10, "form": "{message} {footer} " + DISCLAIMER * 3},
        {"senders": 10, "form": "{footer}\n{message}"},
    ],
)
def test_footers_and_letterheads_join_nothing(given):
    assert groups(signed(**given)[0]) == [*range(400)]


@pytest.mark.parametrize(
    "opening",
    [
        "\nOn Monday, Help wrote:\n> ",
        " Am 3. Mai schrieb Hilfe: ",
        "\n-----Original Message-----\nFrom: Help\n\n",
        "\n> ",
    ],
)
def test_a_signature_above_a_quoted_message_joins_nothing(opening):
    generator = random.Random(1)
    texts = [text + opening + prose(generator, 12) for text in signed(10, count=100)[0]]
    assert groups([*texts, f"Fwd: {texts[0]}"]) == [*range(100), 0]
    learnt = Fingerprints.of(documents(texts[:50])).match(documents(texts))
    assert learnt.tolist() == [True] * 50 + [False] * 50


def test_copies_are_found_under_footers_and_a_bare_footer_joins_nothing():
    texts, messages, footers = signed(10, shortest=8)
    copies = [f"Fwd: {texts[0]}", f"{messages[1]} {footers[5]}", messages[2]]
    others = [footers[3], f"Thanks {footers[4]}"]
    assert groups(texts + copies + others) == [*range(400), 0, 1, 2, 403, 404]


def test_a_disclaimer_before_each_senders_name_joins_nothing_among_few_texts():
    texts = signed(1, count=6)[0]
    assert groups([f"{text} {name}" for text, name in zip(texts, FILLERS, strict=False)]) == [
        *range(6)
    ]


def test_a_text_that_two_people_forward_is_no_footer():
    notes = [prose(random.Random(seed), 9) for seed in range(2)]
    assert groups([TEXTS[0], *(f"{note}: {TEXTS[0]}" for note in notes)]) == [0, 0, 0]


def test_a_message_that_fills_much_of_the_data_is_one_group():
    repeated = [f"{TEXTS[0]} Regards, {name}" for name in FILLERS]
    assert groups(TEXTS + repeated) == [*range(40), *[0] * 40]


def test_short_texts_must_be_alike_throughout():
    texts = ["Yes", "yes", "No", "", "I love this phone", "I hate this phone", "我很喜欢这部手机"]
    assert groups([*texts, "我很喜欢这部手机啊"]) == [0, 0, 2, 3, 4, 5, 6, 6]
    assert groups([]) == []


def test_groups_do_not_depend_on_the_order():
    texts = TEXTS + [f"{text} Kind regards, {index}" for index, text in enumerate(TEXTS[:20] * 2)]
    order = random.Random(0).sample(range(len(texts)), len(texts))
    before, after = np.array(groups(texts))[order], np.array(groups([texts[i] for i in order]))
    assert ((before == before[:, None]) == (after == after[:, None])).all()


def test_keys_join_groups_and_copies_join_keys():
    some = documents([*TEXTS[:4], f"{TEXTS[1]} Thanks."])
    assert near_copy_groups(some, ["a", "a", None, "b", "b"]).tolist() == [0, 0, 2, 0, 0]


def test_near_copies_are_found_among_other_documents():
    asked = documents([f"{TEXTS[3]} Thanks, Ann.", TEXTS[30], TEXTS[30], TEXTS[0]])
    assert has_near_copy(asked, documents(TEXTS[:20])).tolist() == [1, 0, 0, 1]
    assert not has_near_copy(asked, []).any()


def test_a_copy_with_another_label_is_counted_too():
    some = [document(TEXTS[0], label=label) for label in "aab"]
    assert representatives(some).tolist() == [0, 2]


def test_near_copies_share_a_split_and_a_fold():
    some = documents(TEXTS + [f"{text} Thanks, Ann." for text in TEXTS], label="a")
    drawn = partition(some, {"validation": 0.2, "test": 0.3}, 0, near_copy_groups(some))
    splits = [each.split for each in drawn]
    assert splits[:40] == splits[40:] and splits.count("test") == 24
    folds = assign_folds(copies(some), np.arange(80) % 2, seed=0).tolist()
    assert folds[:40] == folds[40:] and set(folds) == {0, 1, 2, 3, 4}


def test_a_near_copy_of_a_test_text_is_a_leak():
    some = [*documents(TEXTS[:2], split="train"), document(f"{TEXTS[0]} Bye.", split="test")]
    assert separate_leaks(some, near_copy_groups(some)) == (some[1:], some[:1])


def test_the_group_that_holds_all_of_a_class_is_never_left_out():
    folds = assign_folds(np.array([0, 0, 2, 3]), np.array([0, 1, 0, 0]), seed=0)
    assert (folds == NEVER_LEFT_OUT).tolist() == [True, True, False, False]
