"""Small corpora and subprocess runs that many tests share."""

import json
import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from marklearn.corpus.schema import parse_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import encode_documents
from marklearn.encoders.terms import TermEncoder

REPOSITORY = Path(__file__).parents[1]
CUES = {"billing": "charged", "technical": "crashed", "shipping": "parcel"}
FILLERS = [f"{first}{second}" for first in "bdfgklmnpr" for second in ("ana", "elo", "iku", "osi")]


def records(count, classes=("billing", "technical"), seed=0):
    """Documents of five sentences, of which one holds the class's cue and is highlighted."""
    generator = random.Random(seed)
    made = []
    for index in range(count):
        label = classes[index % len(classes)]
        sentences = [" ".join(generator.sample(FILLERS, 4)).capitalize() + "." for _ in range(4)]
        sentences.insert(generator.randrange(5), f"It {CUES[label]} {generator.choice(FILLERS)}.")
        text = " ".join(sentences)
        made.append(
            {"id": f"d{seed}-{index}", "text": text, "label": label, "rationales": [CUES[label]]}
        )
    return made


def multi_label_records(count, seed=0):
    """Each has any of the three classes, and a highlighted cue for each that it has."""
    generator = random.Random(seed)
    made = []
    for index in range(count):
        labels = [label for label in sorted(CUES) if generator.random() < 0.45]
        sentences = [" ".join(generator.sample(FILLERS, 4)).capitalize() + "." for _ in range(3)]
        sentences += [f"It {CUES[label]} {generator.choice(FILLERS)}." for label in labels]
        generator.shuffle(sentences)
        rationales = [{"text": CUES[label], "label": label} for label in labels]
        text = " ".join(sentences)
        made.append(
            {"id": f"m{seed}-{index}", "text": text, "label": labels, "rationales": rationales}
        )
    return made


def document(text="Some text.", **fields):
    return parse_record({"text": text, **fields}, "test", 1)


def encoded(some_records):
    documents = [Splitter().with_sentences(document(**record)) for record in some_records]
    return encode_documents(TermEncoder(), documents)


def marked(some_document):
    return [some_document.text[span.start : span.end] for span in some_document.rationales]


def write_records(path, some_records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in some_records))
    return Path(path)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def set_params(folder, **changes):
    """`train__seeds=[0]` sets train.seeds."""
    yaml, path = YAML(), Path(folder) / "params.yaml"
    settings = yaml.load(path)
    for name, value in changes.items():
        group, key = name.split("__")
        settings.setdefault(group, {})[key] = value
    yaml.dump(settings, path)


def activated(bin_folder=None):
    """The environment of a shell in which the virtual environment is activated."""
    bin_folder = bin_folder or Path(sys.executable).parent
    return os.environ | {"PATH": f"{bin_folder}{os.pathsep}{os.environ['PATH']}"}


def run(*command, cwd=None, check=True, env=None):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env or activated(), capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def start(*command, cwd=None):
    """In a process group of its own, so that a test can kill it with its children."""
    return subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=activated(), start_new_session=True
    )


def killed(job, owner, name, call=1):
    """Run a job in a process that gets kill -9 before the `call`th call of a function."""

    def doomed():
        original, calls = getattr(owner, name), iter(range(call - 1, -1, -1))

        def counting(*arguments, **options):
            if not next(calls):
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments, **options)

        setattr(owner, name, counting)
        job()

    # Forked, since a new interpreter would import for longer than the job runs.
    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join(300)
    ending = process.exitcode
    process.kill()
    assert ending == -signal.SIGKILL


def wait_until(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
