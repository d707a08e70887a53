import pytest

from marklearn.corpus.readers.parsing.cells import cell_rationales
from marklearn.corpus.readers.parsing.highlights import bracketed

TEXT = 'I was charged twice; sadly, the "Pro" plan [1] needs a refund.'


@pytest.mark.parametrize(
    "cell",
    [
        '"charged twice"; "refund"',
        "“charged twice”, “refund”",
        '"charged twice" and "refund".',
        "'charged twice', 'refund'",
        "charged twice|refund",
        "charged twice\nrefund",
        "charged twice; refund",
        "charged twice, refund",
        '["charged twice", "refund"]',
        "['charged twice', 'refund']",
    ],
)
def test_phrases_may_be_listed_in_many_ways(cell):
    assert [phrase.strip() for phrase in cell_rationales(cell, TEXT)] == ["charged twice", "refund"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Twice; sadly, the", ["Twice; sadly, the"]),
        ("sadly, the|refund", ["sadly, the", "refund"]),
        ('"the "Pro" plan"', ['the "Pro" plan']),
        ("[1]", ["[1]"]),
        ("[(6, 19)]", [[6, 19]]),
        ("[]", []),
        ("N/A", []),
        ("charged twice; refnud", ["charged twice", " refnud"]),
    ],
)
def test_the_text_decides_where_a_cell_is_cut(cell, expected):
    assert cell_rationales(cell, TEXT) == expected


@pytest.mark.parametrize(
    ("marked", "text", "phrases"),
    [
        ("🙂 [[a]] b [[ c\nd ]]", "🙂 a b  c\nd ", ["a", "c\nd"]),
        ("[[see [1]]] now", "see [1] now", ["see [1]"]),
        ("a [[b and c]", "a [[b and c]", []),
        ("m = [[1, 2], [3, 4]]", "m = [[1, 2], [3, 4]]", []),
    ],
)
def test_only_paired_brackets_are_marks(marked, text, phrases):
    record = bracketed(marked)
    assert record["text"] == text
    assert [text[it["start"] : it["end"]] for it in record["rationales"]] == phrases
