from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from support import document

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sentences import Splitter

PIECES = [
    "Word",
    "word ",
    ". ",
    "? ",
    '"',
    "(",
    ")",
    "\r\n",
    "\n\n",
    " ",
    "😀",
    "e\u0301",
    "。",
    "שלום",
]


def sentences(text, **settings):
    return Splitter(**settings).with_sentences(document(text)).sentence_texts()


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=80).map("".join), st.integers(20, 60))
def test_sentences_hold_every_visible_character_once_and_in_order(text, limit):
    spans = Splitter(max_characters=limit).split(text)
    pieces = [text[span.start : span.end] for span in spans]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece == piece.strip() and 0 < len(piece) <= limit for piece in pieces)
    assert all(first.end <= second.start for first, second in pairwise(spans))


def test_emoji_and_crlf_before_a_sentence_keep_its_offsets():
    text = "Hi 👩‍👩‍👧 there.\r\n\r\nDr. Lee paid $3.50 twice. Why?"
    assert sentences(text) == ["Hi 👩‍👩‍👧 there.", "Dr. Lee paid $3.50 twice.", "Why?"]


def test_everyday_word_before_a_full_stop_is_no_abbreviation():
    assert sentences("Call me. It is no. 5 on the list.") == [
        "Call me.",
        "It is no. 5 on the list.",
    ]


def test_long_quotation_is_cut_again_at_its_own_full_stops():
    pieces = sentences('"' + "This goes on and on. " * 9 + 'End."', max_characters=50)
    assert len(pieces) == 5
    assert all(piece.endswith((".", '."')) for piece in pieces)


def test_text_without_gaps_is_not_cut_between_a_letter_and_its_accent():
    assert all(piece[0] == "e" for piece in sentences("e\u0301" * 50, max_characters=21))


def test_shipped_boundaries_are_kept():
    shipped = document("One. Two. Three.", sentences=[[0, 9], [10, 16]])
    assert Splitter().with_sentences(shipped).sentence_texts() == ["One. Two.", "Three."]


def test_sentence_is_a_rationale_if_one_overlaps_it():
    def flags(*spans):
        whole = document("One. Two. Three.", label="a", rationales=list(spans))
        return Splitter().with_sentences(whole).rationale_flags()

    assert flags([0, 5]) == [True, False, False]
    assert flags([3, 6]) == [True, True, False]
    assert flags({"start": 0, "end": 3, "label": "b"}) == [False, False, False]


SPANS = st.lists(st.builds(lambda a, b: Span(a, a + b), st.integers(0, 20), st.integers(0, 9)))


@given(SPANS, SPANS)
def test_rationales_may_nest_and_come_in_any_order(sentences, rationales):
    whole = Document("d", "x" * 30, rationales=tuple(rationales), sentences=tuple(sentences))
    assert whole.rationale_flags() == [any(map(each.overlaps, rationales)) for each in sentences]
