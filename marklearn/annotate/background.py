"""The server's end of the learner, which has a process of its own and so its own GIL."""

import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress

from pydantic import BaseModel

from marklearn.annotate.options import Setup
from marklearn.project.answers import Highlight

_STOPPED = "The learner has stopped. Answers are still saved; start marklearn again to revive it."


class Suggestion(BaseModel):
    labels: list[str]
    confidence: float
    highlights: list[Highlight]


class Advice(BaseModel):
    """All that the server knows of the model. Documents go by their numbers."""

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


class Message(BaseModel):
    """One line of the learner's output."""

    advice: Advice | None = None
    saved: Saved | None = None


class Background:
    def __init__(self, setup: Setup) -> None:
        self.advice = Advice(is_starting=True)
        self._saves: queue.Queue[Saved] = queue.Queue()
        self._saving = threading.Lock()
        # One core is left to the server and the browser.
        threads = str(max(1, (os.cpu_count() or 1) - 1))
        limits = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), threads)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "marklearn.annotate.learner", setup.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=limits | dict(os.environ),
            bufsize=0,
            # Out of the reach of Ctrl-C. It ends when its input does, however the server ends.
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def save_model(self) -> Saved:
        """Waits until the learner has caught up with the answers and written the folder."""
        assert self._process.stdin
        with self._saving, suppress(OSError, ValueError):
            self._process.stdin.write(b"save\n")
            while self._listener.is_alive():
                with suppress(queue.Empty):
                    return self._saves.get(timeout=0.2)
        return Saved(fault=self.advice.fault or _STOPPED)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _listen(self) -> None:
        assert self._process.stdout
        with open(self._process.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                message = Message.model_validate_json(line)
                self.advice = message.advice or self.advice
                if message.saved:
                    self._saves.put(message.saved)
        self.advice = Advice(fault=f"{self.advice.fault or ''} {_STOPPED}".lstrip())
