"""The learner's process, which watches the project file and sends the server its advice.

A process has its own GIL, so that the page never waits for a refit.
"""

import multiprocessing
import os
import queue
import signal
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from pydantic import BaseModel

from marklearn.annotate.options import Setup
from marklearn.corpus.readers.project import transaction
from marklearn.errors import MarklearnError, describe_system_error
from marklearn.project.answers import Highlight
from marklearn.terminal import note

if TYPE_CHECKING:
    from marklearn.annotate.active_learner import ActiveLearner

_POLL_SECONDS, _RANKING_SECONDS, _RETRY_SECONDS = 0.1, 3, 10
_STOPPED = "The learner has stopped. Answers are still saved; start marklearn again to revive it."


class Suggestion(BaseModel):
    labels: list[str]
    confidence: float
    highlights: list[Highlight]


class Advice(BaseModel):
    """This is all that the server knows of the model. Documents go by their numbers."""

    # How many documents the model has learnt from, and how many it chooses the next among.
    learnt: int = 0
    candidates: int = 0
    is_starting: bool = False
    is_reading: bool = False
    ranking: list[int] = []
    suggestions: dict[int, Suggestion] = {}
    fault: str | None = None


class Saved(BaseModel):
    documents: int = 0
    fault: str | None = None


class Background:
    """Start the learner's process, and keep its latest advice."""

    def __init__(self, setup: Setup) -> None:
        self.advice = Advice(is_starting=True)
        self._saves: queue.Queue[Saved] = queue.Queue()
        self._saving = threading.Lock()
        # One core is left to the server and the browser.
        for name in ("OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
            os.environ.setdefault(name, str(max(1, (os.cpu_count() or 1) - 1)))
        os.environ["PYTHONSAFEPATH"] = "1"  # A user's random.py must not hide Python's.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_run, args=(setup, far_end))
        # The child inherits this, so that Ctrl-C is the server's alone to handle.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        with far_end:
            self._process.start()
        signal.signal(signal.SIGINT, handler)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def save_model(self) -> Saved:
        """Wait until the learner has caught up with the answers and written the folder."""
        with self._saving:
            with suppress(OSError):
                self._pipe.send("save")
            while self._listener.is_alive():
                with suppress(queue.Empty):
                    return self._saves.get(timeout=0.2)
        return Saved(fault=self.advice.fault)

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if isinstance(message := self._pipe.recv(), Advice):
                    self.advice = message
                else:
                    self._saves.put(message)
        self.advice = Advice(fault=f"{self.advice.fault or ''} {_STOPPED}".lstrip())


def _run(setup: Setup, pipe: Connection) -> None:
    threading.Thread(target=_exit_with_server, daemon=True).start()
    # Imported only now, so that even these seconds do not outlive the server.
    from marklearn.annotate.active_learner import ActiveLearner

    learner, last_error = None, None
    while True:
        try:
            learner = learner or ActiveLearner(setup)
            _work(learner, setup, pipe)
        except (EOFError, BrokenPipeError, ConnectionResetError):
            return
        except Exception as error:
            if (message := _describe(error)) != last_error:
                known = isinstance(error, MarklearnError | OSError)
                note(f"warning: {message if known else traceback.format_exc()}")
            pipe.send(Advice(fault=(last_error := message)))
            if not learner:
                return
            _serve_request(learner, pipe, _RETRY_SECONDS)


def _exit_with_server() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(0)


def _work(learner: "ActiveLearner", setup: Setup, pipe: Connection) -> None:
    """Refit on new answers from any server, and encode the pile in the time that is left."""
    query = "SELECT (SELECT max(number) FROM answers), (SELECT max(number) FROM turns)"
    known, due = None, 0.0
    while True:
        with transaction(setup.project) as database:
            state = tuple(database.execute(query).fetchone())
        if is_news := state != known:
            known = state
            learner.refit()
        # Even between quick answers, or there would never be anything to choose from.
        if was_reading := learner.is_reading:
            learner.read_on()
        if is_news or (was_reading and (time.monotonic() > due or not learner.is_reading)):
            pipe.send(learner.advise())
            due = time.monotonic() + _RANKING_SECONDS
        _serve_request(learner, pipe, 0 if learner.is_reading else _POLL_SECONDS)


def _serve_request(learner: "ActiveLearner", pipe: Connection, timeout: float) -> None:
    """Save the model, if the server asks for that within `timeout` seconds."""
    if pipe.poll(timeout) and pipe.recv():
        try:
            saved = Saved(documents=learner.save())
        except Exception as error:
            saved = Saved(fault=_describe(error))
        pipe.send(saved)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return describe_system_error(error)
    return str(error) if isinstance(error, MarklearnError) else f"The learner failed: {error!r}"
