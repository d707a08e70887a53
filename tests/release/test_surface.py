"""What release 0.1.0 offered to programs is still offered.

`fixtures/surface-1.json` was made from that release with the functions below, and is never
regenerated. Only public names, commands and requests are used, so private modules may move.
"""

import inspect
import json
import re
import runpy
import subprocess
import sys
from pkgutil import resolve_name

import pytest
import requests
from support import REPOSITORY, activated, records, write_records
from typer import Context
from typer.main import get_command

import marklearn
from marklearn.cli import app
from marklearn.study import pipeline

FIXTURES = REPOSITORY / "tests" / "fixtures"
RELEASED = json.loads((FIXTURES / "surface-1.json").read_text())


def command_line():
    """Each command, argument and flag, with the choices of those that have a fixed set."""
    program = get_command(app)
    for name, command in {"marklearn": program, **program.commands}.items():
        yield name
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for parameter in command.params:
            if parameter in arguments:
                # One that repeats fills the next place too.
                place = arguments.index(parameter) + 1
                forms = [f"<{place + more}>" for more in range(1 + (parameter.nargs == -1))]
            else:
                forms = [*parameter.opts, *parameter.secondary_opts]
            usage, _ = parameter.get_help_record(Context(command)) or ("", "")
            choices = re.findall(r"(?<=\|)[\w-]+|[\w-]+(?=\|)", usage)
            for form in forms:
                is_switch = getattr(parameter, "is_flag", False)
                yield f"{name} {form}" + ("" if is_switch else " VALUE")
                if parameter.multiple or parameter.nargs == -1:
                    yield f"{name} {form} repeats"
                for choice in choices:
                    yield f"{name} {form} {choice}"


def arguments_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [each.name for each in parameters if each.kind < each.VAR_POSITIONAL],
        "keyword": [each.name for each in parameters if each.kind == each.KEYWORD_ONLY],
        "required": [each.name for each in parameters if each.default is each.empty],
    }


def python_object(name):
    """A name such as `marklearn.jobs:retrain`, or a flow such as `flows/study.py:study`."""
    place, _, attribute = name.partition(":")
    if place.endswith(".py"):
        return runpy.run_path(str(REPOSITORY / place))[attribute].fn
    return resolve_name(name)


def annotation_session(folder):
    """Call every route once, and give each with the keys of its reply."""
    pile = write_records(folder / "pile.jsonl", [*records(4), {"text": "It charged."}])
    command = [sys.executable, "-m", "marklearn", "annotate", pile, "--no-browser", "--port", "0"]
    command += ["--encoder", "tfidf"]
    found, http = {}, requests.Session()
    http.trust_env = False

    def call(route, body=None, number=None):
        method, path = route.format(number=number).split()
        reply = http.request(method, address + path, json=body, timeout=300)
        assert reply.ok, f"{route}: {reply.text}"
        content = reply.json() if reply.headers["content-type"] == "application/json" else None
        found[route] = sorted(content or [])
        return content

    with subprocess.Popen(command, env=activated(), stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().rstrip("/")
            call("GET /")
            identity = call("GET /api/project")["identity"]
            number = call("POST /api/next", {"annotator": "me", "suggesting": False})["number"]
            revision = call("GET /api/turns/{number}", number=number)["revision"]
            call("GET /api/turns/{number}/suggestion", number=number)
            answer = {"key": "k", "identity": identity, "revision": revision, "seconds": 2.5}
            answer |= {"outcome": "labelled", "labels": ["billing"], "suggestion": "none"}
            answer |= {"highlights": [{"start": 3, "end": 10}], "asking": {"annotator": "me"}}
            call("POST /api/turns/{number}", answer, number)
            call("GET /api/figures?annotator=me")
            call("GET /api/agreement?annotator=me")
            call("GET /api/export")
            call("POST /api/model")
        finally:
            server.kill()
    return found


def test_commands_and_flags_remain():
    assert set(RELEASED["command line"]) - set(command_line()) == set()


def test_python_names_remain():
    for module, names in RELEASED["python names"].items():
        assert set(names) <= set(resolve_name(module).__all__)
        assert [name for name in names if not hasattr(resolve_name(module), name)] == []
    assert issubclass(marklearn.InputError, marklearn.MarklearnError)
    assert issubclass(marklearn.InputError, ValueError)


@pytest.mark.parametrize("name", RELEASED["arguments"])
def test_functions_and_flows_take_the_arguments_that_they_took(name):
    released, function = RELEASED["arguments"][name], python_object(name)
    positional = released["positional"]
    assert arguments_of(function)["positional"][: len(positional)] == positional
    inspect.signature(function).bind(**dict.fromkeys(positional + released["keyword"]))
    inspect.signature(function).bind(**dict.fromkeys(released["required"]))


def test_routes_remain_with_the_keys_of_their_replies(tmp_path):
    found = annotation_session(tmp_path)
    for route, keys in RELEASED["routes"].items():
        assert set(keys) <= set(found[route]), route


@pytest.mark.parametrize(
    ("flag", "command"),
    [
        ("--format", ["check", "data.jsonl"]),
        ("--method", ["train", "data.jsonl", "-o", "model"]),
        ("--preset", ["init", "study"]),
    ],
)
def test_formats_methods_and_presets_remain(cli, flag, command):
    write_records("data.jsonl", records(4))
    offered = re.findall(r"[\w-]+", cli(*command, flag, "?", code=2).err.partition("from:")[2])
    assert set(RELEASED["choices"][flag]) <= set(offered)


def test_corpus_cards_remain():
    cards = {path.name for path in (REPOSITORY / "marklearn" / "datasets").glob("*.toml")}
    assert set(RELEASED["cards"]) <= cards


def test_keys_of_params_yaml_remain(released):
    # As overrides, which are refused unless they name a setting and give it a valid value.
    with pipeline.exclusive(released), pipeline.overridden(released, RELEASED["params.yaml"]):
        assert len(pipeline.stages(released)) == 6
