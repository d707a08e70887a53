"""The learner's process, which watches the project file and sends the server its advice.

A process has its own GIL, so that the page never waits for a refit.
"""

import ctypes
import multiprocessing
import os
import platform
import queue
import signal
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal, Protocol

from marklearn.annotate.advice import Advice
from marklearn.annotate.options import Setup
from marklearn.errors import InputError, MarklearnError, describe_system_error
from marklearn.project import Project
from marklearn.terminal import note

_POLL_SECONDS, _RANKING_SECONDS, _RETRY_SECONDS = 0.1, 3, 10
_STOPPED = "The learner has stopped. Answers are still saved; start marklearn again to revive it."
Request = Literal["save", "describe", "doubts"]


class Learner(Protocol):
    """This is what runs in the process. It may also have a method for each `Request`."""

    # Whether there are documents left to encode.
    is_reading: bool

    def refit(self) -> None:
        """Take in the project as it now stands."""

    def read_on(self) -> None:
        """Encode a few more documents, in about a second."""

    def advise(self) -> Advice:
        """Choose the next documents, and make suggestions for them."""


class Background:
    """Start the learner's process, and keep its latest advice."""

    def __init__(self, setup: Setup) -> None:
        self.advice = Advice(is_starting=True)
        self._replies: queue.Queue[Any] = queue.Queue()
        self._asking = threading.Lock()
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

    def ask(self, request: Request) -> Any:
        """Wait for the learner's method of that name, and return its result or raise its error."""
        with self._asking:
            with suppress(OSError):
                self._pipe.send(request)
            while self._listener.is_alive():
                with suppress(queue.Empty):
                    if isinstance(reply := self._replies.get(timeout=0.2), InputError):
                        raise reply
                    return reply
        raise InputError(self.advice.fault)

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if isinstance(message := self._pipe.recv(), Advice):
                    self.advice = message
                else:
                    self._replies.put(message)
        self.advice = Advice(fault=f"{self.advice.fault or ''} {_STOPPED}".lstrip())


def release_memory() -> None:
    """Give back the memory that has been freed, which glibc would keep for the process's life."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _run(setup: Setup, pipe: Connection) -> None:
    threading.Thread(target=_exit_with_server, daemon=True).start()
    learner, last_error = None, None
    while True:
        try:
            learner = learner or _open_learner(setup)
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


def _open_learner(setup: Setup) -> Learner:
    # Imported only here: they take seconds, which the server must not wait for.
    if setup.goal == "screen":
        from marklearn.annotate.screening_learner import ScreeningLearner

        return ScreeningLearner(setup)
    from marklearn.annotate.active_learner import ActiveLearner

    return ActiveLearner(setup)


def _exit_with_server() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(0)


def _work(learner: Learner, setup: Setup, pipe: Connection) -> None:
    """Refit whenever the project changes, and encode the pile in the time that is left."""

    def advise() -> float:
        """Return when the vectors that come meanwhile will be worth another ranking."""
        started = time.monotonic()
        pipe.send(learner.advise())
        release_memory()
        return time.monotonic() + max(_RANKING_SECONDS, 4 * (time.monotonic() - started))

    known, due = None, 0.0
    while True:
        with Project.open(setup.project) as project:
            state = project.state
        if state != known:
            known = state
            learner.refit()
            due = advise()
        # Even between quick answers, or there would never be anything to choose from.
        if learner.is_reading:
            learner.read_on()
            if time.monotonic() > due or not learner.is_reading:
                due = advise()
        _serve_request(learner, pipe, 0 if learner.is_reading else _POLL_SECONDS)


def _serve_request(learner: Learner, pipe: Connection, timeout: float) -> None:
    """Reply to the server, if it asks for something within `timeout` seconds."""
    if pipe.poll(timeout):
        request = pipe.recv()
        try:
            reply = getattr(learner, request)()
        except Exception as error:
            reply = InputError(_describe(error))
        pipe.send(reply)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return describe_system_error(error)
    return str(error) if isinstance(error, MarklearnError) else f"The learner failed: {error!r}"
