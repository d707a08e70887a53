"""A server with OpenAI's chat API, whose replies are kept so that none is paid for twice."""

import asyncio
import ipaddress
import json
import os
import re
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from marklearn.errors import InputError, MarklearnError
from marklearn.files import cache_folder, json_digest
from marklearn.terminal import one_line

if TYPE_CHECKING:
    import openai

KEY_VARIABLE = "MARKLEARN_LLM_KEY"
TOO_LONG = "too long"
_RETRIES = 4
# Enough for a reasoning model to think first, and an end to one that rambles.
_REPLY_TOKENS = 4096
_SMALLEST_WINDOW = 256
_WINDOW_NAMED = re.compile(
    r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.IGNORECASE)


class Reply(NamedTuple):
    content: str = ""
    # The API's finish_reason, or TOO_LONG for a prompt that the server did not read whole.
    finish: str = "stop"
    prompt_tokens: int = 0


class RequestError(MarklearnError):
    """The server failed at one request, and may yet answer others."""


@dataclass
class Usage:
    """What this run has been sent, by the server's own count of tokens."""

    requests: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


@dataclass(frozen=True)
class Endpoint:
    """Which model to ask, where, and how hard to press it."""

    model: str
    url: str
    key: str = field(default="", repr=False)
    parallel: int = 4
    timeout: float = 180
    # The most tokens that the model is thought to read at once.
    window: int = 4096

    def request_id(self, system: str, user: str) -> str:
        return json_digest([self.url, self.model, system, user])


def checked_url(given: str | None) -> str:
    """Return the address of the API, which is at /v1 if only a host is named."""
    example = "such as http://localhost:11434/v1 for Ollama"
    if not given:
        raise InputError(f"name the server with --url or MARKLEARN_LLM_URL, {example}.")
    try:
        parts = urlsplit(given.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    # The address is not repeated here, in case it holds a secret.
    if not is_address or re.search(r"[\x00-\x20\x7f]", given.strip()):
        raise InputError(f"--url: give an address that starts with http:// or https://, {example}.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"--url: leave out passwords and queries. A key goes in {KEY_VARIABLE}.")
    path = (
        parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
    )
    return parts._replace(path=path).geturl()


def key_from_environment() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise InputError(f"{KEY_VARIABLE} holds a space or an odd character. Copy the key again.")
    return key


def replies_path() -> Path:
    return cache_folder() / "replies.sqlite"


class Server:
    """Sends requests, a few at a time, unless their replies are on file."""

    def __init__(
        self, endpoint: Endpoint, client: "openai.AsyncOpenAI", replies: sqlite3.Connection
    ) -> None:
        self.endpoint, self.usage = endpoint, Usage()
        self._client, self._replies = client, replies
        self._slots = asyncio.Semaphore(endpoint.parallel)
        self._in_flight: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The optional parameters that this server has turned down.
        self._rejected: set[str] = set()

    def kept(self, request_id: str) -> Reply | None:
        ids = [request_id, f"{request_id} {self.endpoint.window}"]
        row = self._replies.execute("SELECT reply FROM replies WHERE id IN (?, ?)", ids).fetchone()
        return row and Reply(*json.loads(row[0]))

    async def reply(self, system: str, user: str, schema: dict[str, Any]) -> Reply:
        request_id = self.endpoint.request_id(system, user)
        async with self._in_flight.setdefault(request_id, asyncio.Lock()):
            if not (reply := self.kept(request_id)):
                async with self._slots:
                    reply = await self._send_whole(system, user, schema)
                # What did not fit is tried again once the user names another window.
                request_id += f" {self.endpoint.window}" * (reply.finish == TOO_LONG)
                row = [request_id, json.dumps(reply)]
                self._replies.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", row)
            return reply

    async def _send_whole(self, system: str, user: str, schema: dict[str, Any]) -> Reply:
        """Send a prompt, and notice if it is cut. Ollama cuts it to its window, and says nothing.

        A count of tokens that is round, or lower than that of the words, may be the window. It is
        if a longer prompt counts no more.
        """
        reply = await self._send(system, user, schema)
        tokens = reply.prompt_tokens
        is_round = any((tokens + 1) % step < 2 for step in (256, 500))
        if tokens >= _SMALLEST_WINDOW and (is_round or tokens < len(f"{system} {user}".split())):
            longer = await self._send(system, user + "\n." * 20, schema)
            if 0 < longer.prompt_tokens <= tokens:
                return Reply(finish=TOO_LONG)
        return reply

    async def _send(self, system: str, user: str, schema: dict[str, Any]) -> Reply:
        import openai

        messages: Any = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        json_schema = {"name": "answer", "strict": True, "schema": schema}
        optional: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": _REPLY_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": json_schema},
        }
        while True:
            options = {name: optional[name] for name in optional.keys() - self._rejected}
            answered = self.usage.requests
            try:
                response = await self._client.chat.completions.with_raw_response.create(
                    model=self.endpoint.model, messages=messages, **options
                )
                return self._read(response.content)
            except openai.APIStatusError as error:
                is_bad_request = error.status_code in (400, 413, 422)
                if is_bad_request and (named := [name for name in options if name in str(error)]):
                    self._rejected.add(named[0])
                elif is_bad_request and (
                    error.status_code == 413 or _WINDOW_NAMED.search(str(error))
                ):
                    return Reply(finish=TOO_LONG)
                elif is_bad_request and _FILTERED.search(str(error)):
                    return Reply(finish="content_filter")
                # Under a rate limit, a request may wait its turn for as long as others get theirs.
                elif error.status_code != 429 or self.usage.requests == answered:
                    raise self._explained(error) from None
            except openai.APIConnectionError as error:
                cause = self._shown(error.__cause__ or error) or "the connection failed"
                raise MarklearnError(
                    f"{self.endpoint.url} cannot be reached ({cause}). Start the server, or "
                    "check --url."
                ) from None

    def _read(self, body: bytes) -> Reply:
        try:
            completion = json.loads(body)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            content, refusal = (choice["message"].get(key) for key in ("content", "refusal"))
            sent, received = (int(usage.get(f"{k}_tokens") or 0) for k in ("prompt", "completion"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RequestError(
                f"{self.endpoint.url} sent something other than a chat completion "
                f"({self._shown(body.decode(errors='replace'))}). Check --url."
            ) from None
        self.usage.requests += 1
        self.usage.prompt_tokens += sent
        self.usage.reply_tokens += received
        finish = "content_filter" if refusal else str(choice.get("finish_reason"))
        return Reply(content if isinstance(content, str) else "", finish, sent)

    def _explained(self, error: "openai.APIStatusError") -> MarklearnError:
        url, model, status = self.endpoint.url, one_line(self.endpoint.model), error.status_code
        body = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = f"{status}: {self._shown(body or '')}".strip(": ")
        # What a server says of a wrong key may quote a part of it.
        if status in (401, 403) or re.search("api[ _]key", said, re.IGNORECASE):
            fault = "does not accept the key in" if self.endpoint.key else "wants a key. Put it in"
            return InputError(f"{url} {fault} {KEY_VARIABLE} (status {status}).")
        if status in (400, 404) and re.search(
            r"model.*(not|n't)|(unknown|invalid) model", said.lower()
        ):
            return InputError(f'{url} has no model "{model}" ({said}). Check --llm.')
        if status in (404, 405) or status < 400:
            return InputError(f"{url} is no chat API ({said}). Check --url: most end in /v1.")
        if status in (402, 429):
            return MarklearnError(
                f"{url} has reached a rate limit or a quota ({said}). Wait or lower --parallel, "
                "and run the command again."
            )
        return RequestError(f"{url} failed ({said}). Put that right, and run the command again.")

    def _shown(self, value: object) -> str:
        key = self.endpoint.key
        return one_line(str(value).replace(key, "…") if key else value).strip()[:200]


@asynccontextmanager
async def connected(endpoint: Endpoint) -> AsyncIterator[Server]:
    """Yield the server, and fail if it stays silent for the endpoint's timeout.

    The clock restarts at each response, since a local server queues all but one request.
    """
    # The client would send OPENAI_API_KEY, OPENAI_ORG_ID and the like to any address.
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        del os.environ[name]
    import openai

    silence, loop = asyncio.timeout(None), asyncio.get_running_loop()
    status = None

    async def restart_clock(event: Any) -> None:
        nonlocal status
        status = getattr(event, "status_code", None)
        if not silence.expired() and (status or silence.when() is None):
            silence.reschedule(loop.time() + endpoint.timeout)

    client = openai.AsyncOpenAI(
        base_url=endpoint.url,
        api_key=endpoint.key or "none",
        max_retries=_RETRIES,
        timeout=openai.Timeout(None, connect=10),
        # Neither a redirect nor a proxy may take text that was meant for this machine elsewhere.
        http_client=openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not _is_local(endpoint.url),
            event_hooks={"request": [restart_clock], "response": [restart_clock]},
        ),
    )
    try:
        with closing(_open_replies()) as replies:
            async with client, silence:
                yield Server(endpoint, client, replies)
    except TimeoutError:
        state = "has held requests back by a rate limit" if status == 429 else "has not answered"
        raise MarklearnError(
            f"{endpoint.url} {state} for {endpoint.timeout:g} seconds. Check the server or raise "
            "--timeout, and run the command again."
        ) from None
    except sqlite3.Error as error:
        raise MarklearnError(
            f"{replies_path()}: replies cannot be kept there ({error}). Make room, or delete the "
            "file if it is damaged."
        ) from None


def _open_replies() -> sqlite3.Connection:
    replies_path().parent.mkdir(parents=True, exist_ok=True)
    # Replies quote the documents.
    replies_path().touch(mode=0o600)
    replies = sqlite3.connect(replies_path(), timeout=60, isolation_level=None)
    replies.execute("CREATE TABLE IF NOT EXISTS replies (id TEXT PRIMARY KEY, reply TEXT)")
    return replies


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return host == "localhost"
