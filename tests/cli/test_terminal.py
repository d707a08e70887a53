import json

from support import write_records

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e"


def is_inert(text):
    return not set(text) & set("\x1b\x07\x9b\r\u202e")


def test_escape_sequences_in_names_and_texts_reach_neither_stream(cli):
    rows = [{"text": f"Text {n} {ESCAPES}", "label": f"{n % 2}{ESCAPES}x"} for n in range(4)]
    checked = cli("check", write_records(f"a{ESCAPES}.jsonl", rows), "--quick")
    assert "\\u001b" in checked.out and is_inert(checked.out + checked.err)
    refused = cli("check", f"missing{ESCAPES}.csv", code=2).err
    assert "missing" in refused and is_inert(refused)


def test_json_on_stdout_keeps_its_text(cli, model):
    out = cli("predict", model, write_records("a.jsonl", [{"text": f"Charged {ESCAPES}"}])).out
    assert is_inert(out) and json.loads(out)["text"] == f"Charged {ESCAPES}"
