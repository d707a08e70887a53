import pytest

from marklearn.corpus.record import Document, Span

TEXT = "🙂 I paid"
SPANS = [{"start": 5, "end": 9, "label": "why"}]
USERS = {"a": "submitted", "b": "draft", "c": "discarded"}
NESTED = {
    "fields": {"text": TEXT},
    "metadata": {"source": "mail"},
    "suggestions": {"topic": {"value": "wrong"}},
    "responses": {
        name: [{"value": value, "user_id": user, "status": USERS[user]} for user in USERS]
        for name, value in (("topic", "billing"), ("why", SPANS))
    },
}
FLAT = {
    "text": TEXT,
    "source": "mail",
    "topic.suggestion": "wrong",
    "topic.responses": ["billing"] * 3,
    "why.responses": [SPANS] * 3,
    **{f"{name}.responses.users": list(USERS) for name in ("topic", "why")},
    **{f"{name}.responses.status": list(USERS.values()) for name in ("topic", "why")},
}
VALUES = {"topic": {"value": "billing"}, "why": {"value": SPANS}}
REST = NESTED | {
    "responses": [{"user_id": it, "status": USERS[it], "values": VALUES} for it in USERS]
}


@pytest.mark.parametrize("record", [NESTED, FLAT, REST], ids=["nested", "flat", "REST"])
def test_only_submitted_responses_count(record, write, read):
    assert read(write("a.json", [{"id": "r"} | record])) == [
        Document("r", TEXT, "billing", (Span(4, 8, "why"),), "a", extra={"source": "mail"})
    ]


def test_discarded_record_is_left_out_and_a_waiting_one_has_no_label(write, seen):
    records = [
        {"fields": {"post": "bad"}, "responses": [{"status": "discarded", "values": None}]},
        {"fields": {"post": "new"}, "responses": None},
    ]
    assert seen(write("a.json", records)) == [("new", None, [])]


def test_two_questions_need_the_flag(write, refusal, read):
    path = write("a.json", [FLAT | {"remark.responses": ["odd"], "remark.responses.users": ["a"]}])
    assert "--label-column" in refusal(path)
    assert read(path, label_column="topic")[0].label == "billing"
