"""The learner's process: it watches the project file, and writes advice a line at a time."""

import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from marklearn.annotate.background import Advice, Message, Saved
from marklearn.annotate.options import Setup
from marklearn.corpus.readers.project import transaction
from marklearn.errors import MarklearnError, describe_system_error, exit_on_failure
from marklearn.terminal import note

if TYPE_CHECKING:
    from marklearn.annotate.active_learner import ActiveLearner

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_RANKINGS, _SECONDS_AFTER_FAULT = 0.1, 3, 10


def main(setup: Setup) -> None:
    # Whatever a library prints must not be taken for a message.
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    requests: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()

    def send(message: Message) -> None:
        print(message.model_dump_json(), file=channel, flush=True)

    # Imported once the listener runs, so that even these seconds do not outlive the server.
    from marklearn.annotate.active_learner import ActiveLearner

    try:
        active_learner, last_fault = ActiveLearner(setup), None
    except (MarklearnError, OSError) as error:
        send(Message(advice=Advice(fault=_describe(error))))
        raise
    while True:
        try:
            _work(active_learner, setup, requests, send)
        except BrokenPipeError:
            return
        except Exception as error:
            if (fault := _describe(error)) != last_fault:
                known = isinstance(error, MarklearnError | OSError)
                note(f"warning: {fault if known else traceback.format_exc()}")
            last_fault = fault
            send(Message(advice=Advice(fault=fault)))
            _wait(active_learner, requests, send, _SECONDS_AFTER_FAULT)


def _work(
    active_learner: "ActiveLearner",
    setup: Setup,
    requests: queue.Queue[str],
    send: Callable[[Message], None],
) -> None:
    """Answers come first, from this server or any other. The time left goes to the pile."""
    query = "SELECT (SELECT max(number) FROM answers), (SELECT max(number) FROM turns)"
    known, due = None, 0.0
    while True:
        with transaction(setup.project) as database:
            state = tuple(database.execute(query).fetchone())
        if is_news := state != known:
            known = state
            active_learner.refit()
        # Even between quick answers, or there would never be anything to choose from.
        if was_reading := active_learner.is_reading:
            active_learner.read_on()
        if is_news or (was_reading and (time.monotonic() > due or not active_learner.is_reading)):
            send(Message(advice=active_learner.advise()))
            due = time.monotonic() + _SECONDS_BETWEEN_RANKINGS
        _wait(
            active_learner,
            requests,
            send,
            0 if active_learner.is_reading else _SECONDS_BETWEEN_LOOKS,
        )


def _wait(
    active_learner: "ActiveLearner",
    requests: queue.Queue[str],
    send: Callable[[Message], None],
    seconds: float,
) -> None:
    """The one thing that the server can ask for is to save the model."""
    with suppress(queue.Empty):
        requests.get(timeout=seconds)
        try:
            saved = Saved(documents=active_learner.save())
        except Exception as error:
            saved = Saved(fault=_describe(error))
        send(Message(saved=saved))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return describe_system_error(error)
    return str(error) if isinstance(error, MarklearnError) else f"The learner failed: {error!r}"


def _listen(requests: queue.Queue[str]) -> None:
    # Not sys.stdin: Python aborts if it exits while a thread waits in a buffered read.
    with open(0, "rb", buffering=0) as lines:
        for line in lines:
            requests.put(line.decode())
    os._exit(0)


if __name__ == "__main__":
    with exit_on_failure():
        main(Setup.model_validate_json(sys.argv[1]))
