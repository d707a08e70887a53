import pytest

from marklearn.model.boilerplate import is_boilerplate


@pytest.mark.parametrize(
    "sentence",
    [
        *("4.", "(b)", "8.2.1", "ARTICLE IV", "§ 3", "Page 2 of 5", "* * *", "_" * 40, "======"),
        *("By: ________", "Title: Chief Executive Officer", "Datum: ............"),
        "Cogent, Inc.\nBy: /s/ Paul Kim\n(signature)\nTitle: President and Chief Executive",
    ],
)
def test_numbering_rules_and_signature_lines_say_nothing(sentence):
    assert is_boilerplate(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        *("Refund!", "4. No solicitation.", "👍", "$500", "无法登录", "It crashed....."),
        *("Title: my printer is broken", "Name: Ann\nRefund please", "Cancel it\n________"),
        "The recipient shall not hire anyone for ___ years.",
        "THE RECIPIENT SHALL NOT HIRE ANYONE FOR ___ YEARS.",
        "Nothing here grants any licence.\nBy: ________",
    ],
)
def test_words_count_even_beside_them(sentence):
    assert not is_boilerplate(sentence)
