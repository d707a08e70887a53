import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import pytest

from marklearn.corpus.sources.arxiv_api import ArxivClient

NAMESPACES = (
    'xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom" '
    'xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/"'
)


def feed(papers, total):
    entries = "".join(
        f"<entry><id>http://arxiv.org/abs/{paper['id']}v2</id><title>T</title>"
        f"<summary>\n  {escape(paper['summary']).replace('. ', '.' + chr(10))}\n</summary>"
        f"<published>{paper.get('published', '2025-01-01T00:00:00')}Z</published>"
        + "".join(f'<category term="{name}"/>' for name in sorted(paper["categories"]))
        + f'<arxiv:primary_category term="{paper["categories"][0]}"/></entry>'
        for paper in papers
    )
    count = f"<opensearch:totalResults>{total}</opensearch:totalResults>"
    return f"<feed {NAMESPACES}>{count}{entries}</feed>".encode()


def matching(papers, query):
    if "id_list" in query:
        wanted = set(query["id_list"].split(","))
        return [paper for paper in papers if paper["id"] in wanted]
    pattern = r"\(cat:(\S+)\) AND submittedDate:\[(\d{12}) TO (\d{12})\]"
    category, since, until = re.fullmatch(pattern, query["search_query"]).groups()
    assert (query["sortBy"], query["sortOrder"]) == ("submittedDate", "descending")
    return [
        paper
        for paper in sorted(papers, key=lambda paper: paper["published"], reverse=True)
        if category in paper["categories"]
        and f"{since}00" <= re.sub(r"\D", "", paper["published"]) <= f"{until}00"
    ]


@pytest.fixture
def arxiv(tmp_path, monkeypatch):
    """A loopback arXiv that serves `papers`, once its `script` of other replies is used up.

    The script holds "ok", "empty", "short", "none", "cut", or (status, headers, body).
    `client()` asks it, and adds to `waits` in place of sleeping.
    """
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path / "cache"))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            server.queries.append(query)
            server.connections.add(self.client_address)
            step = server.script.pop(0) if server.script else "ok"
            status, headers, body = step if isinstance(step, tuple) else self.answer(query, step)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[:50] if step == "cut" else body)
            self.close_connection = step == "cut"

        def answer(self, query, step):
            start, size = int(query["start"]), int(query["max_results"])
            if size > 2000 or start + size > 10_000:
                return 400, {}, b""
            found = [] if step == "none" else matching(server.papers, query)
            page = found[start : start + size]
            return 200, {}, feed({"empty": [], "short": page[:-1]}.get(step, page), len(found))

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.papers, server.script, server.queries, server.waits = [], [], [], []
    server.connections = set()
    url = f"http://127.0.0.1:{server.server_port}/api/query"
    server.client = lambda: ArxivClient(url, server.waits.append)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
