from collections import Counter

import pytest

CLEAN = [("I paid, twice.", "billing", ["twice"]), ("It crashes.", "technical", [])]


@pytest.mark.parametrize(
    "content",
    [
        'text,label,rationales\n"I paid, twice.",billing,twice\nIt crashes.,technical,\n',
        "text;label;rationales\rI paid, twice.;billing;twice\rIt crashes.;technical;",
        "text|label|rationales\nI paid, twice.|billing|twice\nIt crashes.|technical\n",
        "sep=;\nText ;CLASS;Highlights;\nI paid, twice.;billing ;twice;\nIt crashes.;technical;;\n",
        'text, label, rationales\n"I paid, twice.", billing, "twice"\nIt crashes., technical, n/a',
        "Tickets, March\nMessage;from support\n\ntext;label\n\nI paid, [[twice]].;billing\n  \n;\n"
        "text;label\nIt crashes.;technical\n;\n",
    ],
)
def test_table_reads_the_same_however_it_was_saved(content, write, seen):
    assert seen(write("a.csv", content)) == CLEAN


def test_origin_counts_rows_as_a_spreadsheet_does(write, refusal):
    path = write("a.csv", 'text,rationales\n"two\nlines",\n\nI was charged twice,charged twise\n')
    assert refusal(path).startswith(
        'a.csv, row 4: the phrase "charged twise" is not in the text. '
        'Closest match: "charged twice".'
    )


def test_other_columns_pass_through_unchanged_and_in_order(write, read):
    [document] = read(write("a.csv", "Zip,text,Note,\n007, hi , =1+1 ,x\n"))
    assert document.text == " hi "
    assert [*document.extra.items()] == [("Zip", "007"), ("Note", " =1+1 "), ("column 4", "x")]


def test_row_without_text_is_kept(write, read):
    documents = read(write("a.csv", "id,text,rationales\n1,,gone\n,\n2,hi\n"))
    assert [(it.id, it.text) for it in documents] == [("1", ""), ("2", "hi")]


def test_commas_in_a_single_column_are_text(write, seen):
    assert seen(write("a.csv", 'text\nHello, you\n"a; b"\n')) == [
        ("Hello, you", None, []),
        ("a; b", None, []),
    ]


@pytest.mark.parametrize("texts", [['"Great" film', "fine"], ['"Great film', 'it is 12"']])
def test_quotes_in_an_unquoted_tsv_are_text(texts, write, read):
    path = write("a.tsv", "label\ttext\n" + "".join(f"x\t{text}\n" for text in texts))
    assert [it.text for it in read(path)] == texts


def test_quoted_tsv_keeps_its_line_breaks(write, read):
    assert read(write("a.tsv", 'text\tlabel\n"a\n""b"""\tx\n'))[0].text == 'a\n"b"'


def test_class_written_as_a_decimal_is_the_same_class(write, read):
    assert [it.label for it in read(write("a.csv", "text,label\na,1\nb,1.0\n"))] == ["1", "1"]


def test_flags_choose_columns(write, read):
    path = write("a.csv", "Nr,Notiz,Team,Warum,Wer,label\n5,zu teuer,Geld,teuer,Jo,old\n")
    flags = {
        "id": "nr",
        "text": "Notiz",
        "label": "team",
        "rationales": "Warum",
        "annotator": "Wer",
    }
    [it] = read(path, **{f"{role}_column": name for role, name in flags.items()})
    assert (it.id, it.text, it.label, it.annotator) == ("5", "zu teuer", "Geld", "Jo")
    assert (it.rationales[0].start, it.extra) == (3, {"input_label": "old"})


def test_two_possible_label_columns_are_not_guessed_between(write, read, capsys):
    [document] = read(write("a.csv", "text,category,sentiment\nhi,a,b\n"))
    assert document.label is None and "--label-column" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "place", "remedy"),
    [
        ("body,message\na,b\n", "row 1", "--text-column"),
        ("note,kind\nnice,review\nbad,complaint\n", "row 1", '"note", "kind"'),
        ("text,a,a\nx,1,2\n", "row 1", "a name of its own"),
        ("text,label\nHello, you,billing\n", "row 2", "double quotes around"),
        ('text,label\nok,a\n"open,b\nnext,c\n', "row 3", "does not end"),
    ],
)
def test_unclear_table_is_refused_with_row_and_remedy(content, place, remedy, write, refusal):
    message = refusal(write("a.csv", content))
    assert message.startswith(f"a.csv, {place}:") and remedy in message


def test_header_alone_is_refused(write, refusal):
    assert "no documents" in refusal(write("a.csv", "text,label\n"))


def test_kaggle_tweets_read_without_flags(public_data, read):
    documents = read(public_data("tweets/train.csv"))
    assert len(documents) == 27_481
    assert set(Counter(it.label for it in documents)) == {"negative", "neutral", "positive"}
    assert [it.text for it in documents if not it.rationales] == [""]


@pytest.mark.parametrize(
    "header",
    [
        'ResponseId,Q2\nResponse ID,Why?\n"{""ImportId"":""_recordId""}","{""ImportId"":""QID2""}"',
        "StartDate,Q2\nStart Date,Why?",
        "Respondent ID,Q2\n,Open-Ended Response",
    ],
)
def test_further_header_rows_of_a_survey_are_no_documents(header, write, read):
    found = read(write("a.csv", f"{header}\n1,Too slow.\n2,Too dear.\n"), text_column="Q2")
    assert [it.text for it in found] == ["Too slow.", "Too dear."]


def test_html_in_cells_is_read_as_shown_on_request(write, seen, refusal):
    rows = "text,rationales\n<p>I <b>paid</b>&nbsp;A &amp; B<br/>twice,paid A\na<b and c>d,\n"
    assert seen(write("a.csv", rows), html=True) == [
        ("I paid A & B\ntwice", None, ["paid A"]),
        ("a<b and c>d", None, []),
    ]
    offsets = write("a.jsonl", [{"text": "<p>I paid</p>", "rationales": [[5, 9]]}])
    assert "offsets" in refusal(offsets, html=True)
