import pytest

from marklearn.corpus.words import find_phrase, words
from marklearn.errors import InputError


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("a fee, a coffee, a fee", "fee", [(2, 5), (19, 22)]),
        ("Fee or fee", "fee", [(7, 10)]),
        ("Fee for coffee", "fee", [(0, 3)]),
        ("coffee", "fee", [(3, 6)]),
        ("🙂 paid", " paid ", [(2, 6)]),
        ("a (b) {c}*", "(b) {c}*", [(2, 10)]),
        ("被重复收费了", "重复", [(1, 3)]),
        ("paid", " ", []),
    ],
)
def test_whole_words_come_first_then_exact_spelling(text, phrase, found):
    assert [(span.start, span.end) for span in find_phrase(text, phrase)] == found


@pytest.mark.parametrize(
    ("written", "phrase"),
    [
        ("charged\r\n twice", "Charged twice"),
        ("charged\xa0twice", "charged twice"),
        ("didn’t “pay” – ever…", 'didn\'t "pay" - ever...'),
        ("cafe\u0301", "café"),
        ("Straße", "STRASSE"),
    ],
)
def test_case_spacing_quotes_and_composition_may_differ(written, phrase):
    text = f"ß {written} end"
    assert [text[span.start : span.end] for span in find_phrase(text, phrase)] == [written]


def test_missing_phrase_names_the_closest_match():
    with pytest.raises(InputError, match='Closest match: "charged twice"'):
        find_phrase("I was charged twice.", "charged twise")


def test_very_long_phrase_is_found():
    assert len(find_phrase("Word " * 20_000, "word " * 20_000)) == 1


def test_sign_with_a_variation_selector_is_one_word():
    text = "a ⁉️ #️⃣"
    assert [text[it.start : it.end] for it in words(text)] == text.split()
