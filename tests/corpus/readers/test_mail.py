import base64
from email.message import EmailMessage
from pathlib import Path

import pytest
from documents import picture

from marklearn.corpus import limits

SEPARATOR = b"From a@example.com Mon Mar  3 09:30:00 2025\n"


def message(subject="Hi", body="Hello.", **attachments):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = subject, "a@example.com"
    mail.set_content(body, cte="base64")
    for name, content in attachments.items():
        kind = () if isinstance(content, EmailMessage) else ("application", "octet-stream")
        mail.add_attachment(content, *kind, filename=name.replace("_", "."))
    return mail


def test_messages_and_attachments_take_ids_labels_and_highlights(examples, read, seen):
    assert [it.id for it in read(examples / "mail")] == [
        "t1",
        "t1/letter.docx",
        "march/1",
        "march/2",
    ]
    assert [each[1:] for each in seen(examples / "mail")] == [
        ("billing", ["charged twice"]),
        ("billing", ["invoice shows the wrong amount"]),
        ("technical", ["crashes when I open a photo"]),
        ("technical", ["Sync stops at 99%", "error 502"]),
    ]


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
@pytest.mark.parametrize("name", ["billing/t1.eml", "technical/march.mbox"])
def test_line_ends_change_nothing(name, ending, examples, write, read):
    path = examples / "mail" / name
    assert read(write(path.name, path.read_bytes().replace(b"\n", ending))) == read(path)


def test_subject_and_body_are_decoded(write, read):
    [it] = read(write("a.eml", message("Reçu 🙂", "Payé deux fois.").as_bytes()))
    assert (it.text, it.title_end) == ("Reçu 🙂\n\nPayé deux fois.", 6)
    assert it.extra["from"] == "a@example.com"


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("iso-8859-1", "cp1252"), ("us-ascii", "utf-8"), ("x-cp1252", "cp1252"), ("utf-16", "utf-16")],
)
def test_body_is_read_whatever_its_charset_is_called(charset, encoding, write, read):
    head = (
        f"Content-Type: text/plain; charset={charset}\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    )
    body = base64.b64encode("“Café”\r\nnow".encode(encoding))
    assert read(write("a.eml", head.encode() + body))[0].text == "“Café”\nnow"


def test_plain_part_is_preferred_and_bold_is_no_highlight(write, seen):
    both, only_html = message(body="Plain words."), EmailMessage()
    both.add_alternative("<p><b>Rich</b> words.</p>", subtype="html")
    only_html.set_content("<style>p {}</style><p><b>Rich &amp; open.", subtype="html")
    paths = write("a.eml", both.as_bytes()), write("b.eml", only_html.as_bytes())
    assert seen(*paths) == [("Hi\n\nPlain words.", None, []), ("Rich & open.", None, [])]


def test_forwarded_messages_and_namesakes_are_documents_too(write, read):
    mail = message(a_eml=message("Inner", b_txt=b"Deep."), c_eml=message("Third").as_bytes())
    for text in (b"One.", b"Two."):
        mail.add_attachment(text, "text", "plain", filename="../../x.txt")
    found = read(write("m.eml", mail.as_bytes()), only_text=True)
    assert {it.original.name: it.text for it in found} == {
        "m.eml": "Hi\n\nHello.",
        "m.eml/a.eml": "Inner\n\nHello.",
        "m.eml/a.eml/b.txt": "Deep.",
        "m.eml/c.eml": "Third\n\nHello.",
        "m.eml/x.txt": "One.",
        "m.eml/x (2).txt": "Two.",
    }
    assert found[-1].original.content == b"Two."


def test_message_says_which_attachments_were_not_read(write, read):
    inner = message(d_doc=b"\xd0\xcf\x11\xe0")
    mail = message(a_docx=b"PK\x03\x04 broken", b_png=b"\x89PNG", c_txt=b"Fine.", e_eml=inner)
    found = {it.id: it.unread for it in read(write("m.eml", mail.as_bytes()))}
    assert [*found] == ["m", "m/a.docx", "m/b.png", "m/c.txt", "m/e.eml", "m/e.eml/d.doc"]
    assert found.pop("m/c.txt") is None and all(found.values())
    assert all(name in found["m"] for name in ('"a.docx"', '"b.png"', '"e.eml/d.doc"'))


def test_mbox_is_cut_only_at_separators_and_a_locked_message_is_counted(write, read, capsys):
    bodies = [
        b"Subject: A\n\nFrom now on, yes.\n>From me.\n\n",
        b"Subject: B\nContent-Type: application/pkcs7-mime\n\nAAAA\n\n",
        b"Subject: C\n\nLast.\n",
    ]
    path = write("Apple.mbox/mbox", b"".join(SEPARATOR + body for body in bodies))
    assert [it.text for it in read(path.parent)] == [
        "A\n\nFrom now on, yes.\nFrom me.",
        "",
        "C\n\nLast.",
    ]
    assert "message 2: the message is encrypted" in capsys.readouterr().err


def test_text_files_in_a_folder_keep_their_mail_headers(write, read):
    write("d/1.txt", "MIME-Version: 1.0\nSubject: A\n\nHello.")
    assert read(Path("d"))[0].text.startswith("MIME-Version")


def nested(depth):
    return b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(depth)
    )


@pytest.mark.parametrize(
    "content",
    [nested(5000), b"Content-Type: message/rfc822\n\n" * 5000, nested(1) + b"\nx\n--b0\n" * 50_000],
    ids=["deep", "forwarded", "many parts"],
)
def test_message_past_a_limit_on_its_parts_is_refused(content, write, refusal):
    assert "past the limit" in refusal(write("a.eml", content))


def test_message_past_the_size_limit_is_refused(write, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAIL_BYTES", 1000)
    assert "limit of 1,000 bytes" in refusal(write("a.eml", message(body="a" * 2000).as_bytes()))


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("iso-8859-8-i", "iso8859-8", "חשבונית"),
        ("gb2312", "gb18030", "發票問題"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("Shift_JIS", "cp932", "請求①"),
        ("windows-874", "cp874", "ใบแจ้งหนี้"),
        ("iso-8859-1", "cp1252", "It’s €5"),
    ],
)
def test_charsets_have_their_whatwg_meaning(charset, codec, text, write, read):
    data = text.encode(codec)
    rest = f"\nContent-Type: text/plain; charset={charset}\n\n".encode() + data
    for subject in (b"=?%s?B?%s?=" % (charset.encode(), base64.b64encode(data)), data):
        assert read(write("a.eml", b"Subject: " + subject + rest))[0].text == f"{text}\n\n{text}"


@pytest.mark.parametrize(
    "header", ["Subject: =?x-odd?Q?a?=", "Content-Type: text/plain; charset=x-odd"]
)
def test_unknown_charset_makes_a_message_unreadable(header, write, refusal):
    assert '"x-odd" is unknown' in refusal(write("a.eml", f"{header}\n\nHello."))


@pytest.mark.parametrize(
    "separator",
    [
        "From \r",
        "From -",
        "From MAILER-DAEMON",
        "From jo at example.org  Mon Mar  3 09:30:00 2025",
        "From 17@xxx Mon Mar 03 09:30:00 +0000 2025",
        "From jo@example.org 2025-03-03T09:30:00Z",
    ],
)
def test_mbox_is_cut_at_any_separator_whatever_it_is_called(separator, write, read):
    body = "Hi.\n\nFrom 2020\nTotal: 5\n\nFrom London\nTo: Paris\n\nFrom Jo:\nSubject: old"
    write("d/2025-March.txt", f"{separator}\nStatus: RO\nSubject: A\n\n{body}\n\n" * 3)
    assert [it.text for it in read(Path("d"))] == [f"A\n\n{body}"] * 3


@pytest.mark.parametrize(("kind", "rows"), [("logo", 1), ("print", 2)])
def test_picture_of_text_in_a_body_is_unread_and_trimmings_are_not(kind, rows, write, read):
    mail = message()
    mail.add_related(picture(kind), "image", "png", cid="<a>")
    mail.add_attachment(b"0", "application", "pkcs7-signature", filename="smime.p7s")
    assert [bool(it.unread) for it in read(write("a.eml", mail.as_bytes()))] == [rows > 1] * rows


@pytest.mark.parametrize("kind", ["text/calendar", "application/ics", "application/octet-stream"])
def test_invitation_is_read_with_its_message(kind, write, read):
    mail = message()
    entry = b"BEGIN:VEVENT\r\nSUMMARY:Hi\r\nDESCRIPTION;LANGUAGE=en:Hello.\\nFees\\, ag\r\n ain"
    mail.add_attachment(entry, *kind.split("/"), filename="invite.ics")
    [it] = read(write("a.eml", mail.as_bytes()))
    assert (it.text.split(), bool(it.unread)) == (["Hi", "Hello.", "Fees,", "again"], False)
    mail.add_attachment(b"ATTACH;ENCODING=BASE64:AA", *kind.split("/"), filename="b.ics")
    assert "b.ics" in read(write("b.eml", mail.as_bytes()))[0].unread


def test_logo_and_visiting_card_are_known_under_other_types(write, read):
    mail = message()
    mail.add_related(picture("logo"), "application", "octet-stream", cid="<a>", filename="a.png")
    mail.add_attachment(b"BEGIN:VCARD", "text", "directory", filename="a.vcf")
    assert [bool(it.unread) for it in read(write("a.eml", mail.as_bytes()))] == [False]


def test_plain_part_that_only_points_to_the_html_is_passed_over(write, read):
    mail, words = message(body="See HTML."), "I was billed twice in May and in June."
    mail.add_alternative(f"<p>{words}</p>", subtype="html")
    assert read(write("a.eml", mail.as_bytes()))[0].text.endswith(words)


def test_separator_may_name_a_sender_in_full_without_a_date(write, read):
    data = 'From "Jo Roe" <jo@example.com>\nFrom: jo@example.com\nSubject: A\n\nB\n\n' * 3
    assert [it.text for it in read(write("a.mbox", data))] == ["A\n\nB"] * 3


def test_message_that_is_cut_off_says_so(write, read):
    data = message(a_txt=b"Long. " * 50).as_bytes()[:-90]
    assert "cut off" in read(write("a.eml", data))[0].unread


def test_padded_lines_of_quoted_printable_are_joined(write, read):
    data = "Subject: A \nContent-Transfer-Encoding: quoted-printable \n\nMa= \nrch"
    assert read(write("a.eml", data))[0].text == "A\n\nMarch"


def test_mailboxes_within_mailboxes_end(write, read):
    data = message().as_bytes()
    for _ in range(6):
        data = message(a_mbox=data).as_bytes()
    assert "nested too deep" in read(write("a.mbox", data))[-1].unread
