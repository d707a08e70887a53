"""Reading whole documents with a language model, in parts where they are long."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from marklearn.corpus.record import Span
from marklearn.corpus.sentences import Splitter
from marklearn.errors import InputError
from marklearn.llm.question import Question, Verdict, as_data
from marklearn.llm.server import TOO_LONG, Endpoint, RequestError, Server, connected
from marklearn.terminal import counted, note, one_line, progress

T = TypeVar("T")
FAILED, UNDECIDED = "server error", "parts disagree"
_UNFINISHED = {"length": "reply cut off", "content_filter": "refused"}
# English has about four bytes a token, and few scripts have less than three.
_USUAL_TOKEN_BYTES, _SHORT_TOKEN_BYTES = 4, 3
_TOKENS_FOR_THE_REPLY = 1000
_SMALLEST_PLANNED_PART, _SHORTEST_HALVED = 1000, 200
_FAILURES_IN_A_ROW = 10


def read_all(texts: Iterable[str], question: Question, endpoint: Endpoint) -> dict[str, Verdict]:
    """Return the verdict on each text. Say first what that will take, and then what it took."""

    async def run() -> dict[str, Verdict]:
        async with connected(endpoint) as server:
            reader, distinct = _Reader(question, server), list(dict.fromkeys(texts))
            note(reader.estimate(distinct))
            try:
                return await reader.read_all(distinct)
            finally:
                note(reader.bill())

    return asyncio.run(run())


class _Reader:
    def __init__(self, question: Question, server: Server) -> None:
        self._question, self._server = question, server
        self._cut_prompts = 0

    def estimate(self, texts: Sequence[str]) -> str:
        endpoint, sizes = self._server.endpoint, {}
        for text in texts:
            system = self._question.instructions(text)
            for part in _parts(text, self._part_bytes):
                user = as_data(text[part.start : part.end])
                sizes[endpoint.request_id(system, user)] = len(f"{system}{user}".encode())
        new = [size for request_id, size in sizes.items() if not self._server.kept(request_id)]
        kept = f" The replies to {len(sizes) - len(new):,} more are on file."
        return (
            f"Asking {one_line(endpoint.model)} at {endpoint.url}: {counted(len(new), 'request')} "
            f"with about {sum(new) // _USUAL_TOKEN_BYTES:,} tokens.{kept * (len(new) < len(sizes))}"
        )

    def bill(self) -> str:
        usage = self._server.usage
        bill = f"Used {counted(usage.requests, 'request')}"
        if usage.prompt_tokens:
            bill += f": {usage.prompt_tokens:,} tokens in and {usage.reply_tokens:,} out"
        if self._cut_prompts:
            bill += (
                f". The server could not take {counted(self._cut_prompts, 'prompt')} whole, so "
                "each was read in smaller parts. A lower --window saves those requests"
            )
        return f"{bill}."

    async def read_all(self, texts: Sequence[str]) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        failures: list[RequestError] = []
        waiting, in_a_row = iter(texts), 0

        async def work() -> None:
            nonlocal in_a_row
            for text in waiting:
                try:
                    system = self._question.instructions(text)
                    verdicts[text] = await self._read(system, text, self._part_bytes)
                    in_a_row = 0
                except RequestError as failure:
                    verdicts[text], in_a_row = Verdict(reason=FAILED), in_a_row + 1
                    failures.append(failure)
                    if in_a_row >= min(_FAILURES_IN_A_ROW, len(texts)):
                        raise
                advance(1)

        with progress("Asking", len(texts)) as advance:
            await _side_by_side(work() for _ in range(self._server.endpoint.parallel))
        if failures:
            note(f"warning: no answer for {counted(len(failures), 'document')}. {failures[0]}")
        return verdicts

    @cached_property
    def _part_bytes(self) -> int:
        room = (self._server.endpoint.window - _TOKENS_FOR_THE_REPLY) * _SHORT_TOKEN_BYTES
        return max(room - len(self._question.instructions().encode()), _SMALLEST_PLANNED_PART)

    async def _read(self, system: str, text: str, part_bytes: int) -> Verdict:
        if len(parts := _parts(text, part_bytes)) == 1:
            return await self._read_part(system, text)
        found = await _side_by_side(self._read_part(system, text[p.start : p.end]) for p in parts)
        verdict = _combined(dict(zip(parts, found, strict=True)))
        if self._question.multi_label or len(verdict.labels) < 2:
            return verdict
        return await self._settle(system, text, verdict)

    async def _read_part(self, system: str, text: str) -> Verdict:
        reply = await self._server.reply(system, as_data(text), self._question.schema)
        if reply.finish == TOO_LONG:
            if len(text) < _SHORTEST_HALVED:
                raise InputError(
                    "the instructions leave no room for a document in the server's window. "
                    "Shorten the descriptions, leave out --examples, or widen the window (for "
                    "Ollama, with OLLAMA_CONTEXT_LENGTH) and pass --window."
                )
            self._cut_prompts += 1
            return await self._read(system, text, len(text.encode()) * 3 // 5)
        if reply.finish in _UNFINISHED:
            return Verdict(reason=_UNFINISHED[reply.finish])
        return self._question.verdict(reply.content, text)

    async def _settle(self, system: str, text: str, verdict: Verdict) -> Verdict:
        """Where parts name different classes, have the sentences that they quoted read together."""
        quoted = [s for s in Splitter().split(text) if any(map(s.overlaps, verdict.evidence))]
        digest = "\n".join(text[each.start : each.end] for each in quoted)
        # A class such as "fair" has nothing to quote. One whose quotes were lost would go unheard.
        is_unheard = verdict.lost_quotes and {*verdict.labels} - {s.label for s in verdict.evidence}
        if is_unheard or not digest or len(digest) > len(text) * 3 // 4:
            return Verdict(reason=UNDECIDED, lost_quotes=verdict.lost_quotes)
        final = await self._read(system, digest, self._part_bytes)
        evidence = tuple(each for each in verdict.evidence if each.label in final.labels)
        return replace(final, evidence=evidence, lost_quotes=verdict.lost_quotes)


def _parts(text: str, most_bytes: int) -> list[Span]:
    """Cut a text between sentences into few parts of about equal size."""
    if (total := len(text.encode())) <= most_bytes:
        return [Span(0, len(text))]
    even = total / -(-total // most_bytes)
    parts, start, size, position = [], 0, 0, 0
    # A character has at most four bytes.
    for sentence in Splitter(max_characters=min(400, most_bytes // 4)).split(text):
        added = len(text[position : sentence.end].encode())
        if size and (size >= even or size + added > most_bytes):
            parts.append(Span(start, position))
            size = 0
        if not size:
            start, added = sentence.start, len(text[sentence.start : sentence.end].encode())
        size, position = size + added, sentence.end
    return [*parts, Span(start, position)]


def _combined(verdicts: Mapping[Span, Verdict]) -> Verdict:
    """A document has each class that a part has, and no answer if a part was not answered."""
    lost = sum(each.lost_quotes for each in verdicts.values())
    if reason := next((each.reason for each in verdicts.values() if each.reason), None):
        return Verdict(reason=reason, lost_quotes=lost)
    labels = tuple(dict.fromkeys(label for each in verdicts.values() for label in each.labels))
    # A class is as sure as the surest part that has it. That none applies, every part must say.
    stated = [
        (each.labels, each.confidence) for each in verdicts.values() if each.confidence is not None
    ]
    surest = [max((c for named, c in stated if label in named), default=None) for label in labels]
    confidences = [c for c in surest if c is not None] if labels else [c for _, c in stated]
    evidence = tuple(
        Span(part.start + span.start, part.start + span.end, span.label)
        for part, verdict in verdicts.items()
        for span in verdict.evidence
    )
    return Verdict(labels, min(confidences, default=None), evidence, lost_quotes=lost)


async def _side_by_side(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Return the jobs' results. The first failure stops the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
