import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from itertools import islice

import pytest

from marklearn.errors import InputError, NetworkError

YEAR = (datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 12, 31, tzinfo=UTC))


def papers(count, seconds_apart=7):
    return [
        {
            "id": f"2501.{n:05}",
            "summary": f"Paper {n} <is> here. It goes on.",
            "categories": ["cs.CR", "cs.AI"],
            "published": (datetime(2025, 1, 2) + timedelta(seconds=n * seconds_apart)).isoformat(),
        }
        for n in range(count)
    ]


def ids(arxiv):
    return [paper["id"] for paper in arxiv.papers]


def searched(arxiv):
    return [paper.id for paper in arxiv.client().search("cat:cs.CR", *YEAR)]


def waited(*seconds):
    # The client takes off the time that has really passed.
    return pytest.approx([each - 1 for each in seconds], abs=1)


@pytest.fixture
def recorded(public_data):
    def reply(prefix):
        [path] = public_data("arxiv-api").glob(f"{prefix}*")
        recording = json.loads(path.read_text(encoding="utf-8"))
        return recording["status_code"], {}, recording["body"].encode()

    return reply


def test_ids_are_asked_in_batches_three_seconds_apart_on_one_connection(arxiv):
    arxiv.papers = papers(250)
    found = arxiv.client().by_id([*ids(arxiv), "2501.00001v3"])
    assert list(found) == ids(arxiv)
    assert found["2501.00001"].abstract == "Paper 1 <is> here. It goes on."
    assert found["2501.00001"].categories == ("cs.CR", "cs.AI")
    assert arxiv.waits == waited(3, 3)
    assert (len(arxiv.queries), len(arxiv.connections)) == (3, 1)


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    "fault",
    ["empty", "short", "none", "cut", (429, {}, b""), (503, {}, b""), (200, {}, b"<html>")],
    ids=str,
)
def test_faulty_page_is_asked_again(arxiv, fault, position):
    arxiv.papers, arxiv.script = papers(510), position * ["ok"] + [fault]
    assert searched(arxiv) == ids(arxiv)[::-1]
    assert len(arxiv.queries) == 3


def test_waits_double_and_honour_retry_after(arxiv):
    later = formatdate(time.time() + 300.5, usegmt=True)
    arxiv.papers = papers(101)
    arxiv.script = [(429, {"Retry-After": value}, b"") for value in ("1", "soon", "100", later)]
    arxiv.client().by_id(ids(arxiv))
    assert arxiv.waits[:3] + arxiv.waits[4:] == waited(6, 12, 100, 3)
    assert 290 < arxiv.waits[3] < 301


def test_very_long_retry_after_ends_the_fetch(arxiv):
    arxiv.script = [(429, {"Retry-After": "3600"}, b"")]
    with pytest.raises(NetworkError, match="60 minutes"):
        searched(arxiv)
    assert (len(arxiv.queries), arxiv.waits) == (1, [])


def test_failed_search_resumes_after_its_last_whole_page(arxiv):
    arxiv.papers, arxiv.script = papers(510), ["ok", *7 * ["short"]]
    with pytest.raises(NetworkError, match=r"came short.*again later"):
        searched(arxiv)
    arxiv.queries.clear()
    assert searched(arxiv) == ids(arxiv)[::-1]
    assert [query["start"] for query in arxiv.queries] == ["500"]


def test_missing_paper_is_believed_when_repeated_and_looked_for_next_time(arxiv):
    arxiv.papers = papers(1)
    wanted = ["2501.00000", "2501.00001"]
    assert list(arxiv.client().by_id(wanted)) == wanted[:1]
    assert len(arxiv.queries) == 3
    arxiv.papers = papers(2)
    assert list(arxiv.client().by_id(wanted)) == wanted


def test_search_goes_past_ten_thousand_by_date_and_gives_each_paper_once(arxiv):
    arxiv.papers = papers(10_050)
    assert searched(arxiv) == ids(arxiv)[::-1]
    assert len({query["search_query"] for query in arxiv.queries}) == 2


def test_error_entry_is_reported_at_once_even_with_status_200(arxiv):
    entry = "<entry><id>http://arxiv.org/api/errors#bad</id><summary>bad id</summary></entry>"
    arxiv.script = [(200, {}, f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'.encode())]
    with pytest.raises(InputError, match=r"refused \(bad id\)") as caught:
        arxiv.client().by_id(["abc"])
    assert not isinstance(caught.value, NetworkError)


def test_xml_entities_are_never_expanded(arxiv):
    body = b'<!DOCTYPE feed [<!ENTITY n "0">]><feed xmlns="http://a9.com/-/spec/opensearch/1.1/">'
    arxiv.script = 7 * [(200, {}, body + b"<totalResults>&n;</totalResults></feed>")]
    with pytest.raises(NetworkError, match="not a feed"):
        searched(arxiv)


def test_recorded_pages_are_read_between_faults(arxiv, recorded, monkeypatch):
    monkeypatch.setattr("marklearn.corpus.sources.arxiv_api._RESULTS_A_PAGE", 10)
    first, second, third = (recorded(f"q_testing_s{start}_") for start in (0, 10, 20))
    empty = recorded("id_0000")
    arxiv.script = [empty, first, (429, {}, b""), "cut", second, empty, third]
    found = list(islice(arxiv.client().search("cat:cs.SE", *YEAR), 30))
    assert [int(query["start"]) for query in arxiv.queries] == [0, 0, 10, 10, 10, 20, 20]
    assert len({paper.id for paper in found}) == 30
    assert (found[0].id, found[0].categories) == ("2202.12139", ("cs.SE", "cs.LG"))
    assert found[0].submitted == datetime(2022, 2, 24, 15, 5, 19, tzinfo=UTC)


def test_recorded_error_and_empty_result_are_told_apart(arxiv, recorded):
    arxiv.script = [recorded("id_abc"), *3 * [recorded("id_0000")]]
    with pytest.raises(InputError, match="incorrect id format for abc"):
        arxiv.client().by_id(["abc"])
    assert arxiv.client().by_id(["0000.0000"]) == {}
