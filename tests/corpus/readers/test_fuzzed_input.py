"""Damaged copies of every example either read or raise InputError."""

import json
import os
import random
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from marklearn.corpus.readers import FORMATS
from marklearn.errors import InputError

ROUNDS = int(os.environ.get("MARKLEARN_FUZZ_ROUNDS", "100"))
NAMES = sorted(path.name for path in (Path(__file__).parents[3] / "docs" / "examples").iterdir())
SCRAPS = [
    *(bytes([byte]) for byte in b"\x00\xff\xe9\r\n\t\"',;[]{}<>&\\-0 "),
    *b"[[ ]] <POS> </NEG> <mark> <![x &#99999999; \\ud83d 99999999999 1e999 NaN null".split(),
    "\ufeff🙂".encode(),
]
VALUES = [None, True, -1, 2.5, 10**30, "", "x", "\ud83d", [], [[]], [None], [[0, 1, {}]], {}, [{}]]


def damaged_bytes(data, generator):
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(data) + 1)
        end = start + generator.choice([0, 0, 1, 1, 5, 40, len(data)])
        data = data[:start] + generator.choice([b"", *SCRAPS]) + data[end:]
    return data


def damaged_value(value, generator):
    if not value or not isinstance(value, dict | list) or generator.random() < 0.1:
        return generator.choice(VALUES)
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if generator.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_value(value[key], generator)
    return value


def damage(path, generator):
    if path.suffix in (".docx", ".xlsx") and generator.random() < 0.7:
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        name = generator.choice(list(parts))
        with zipfile.ZipFile(path, "w") as archive:
            for part, data in parts.items():
                archive.writestr(part, damaged_bytes(data, generator) if part == name else data)
    elif path.suffix in (".json", ".jsonl") and generator.random() < 0.7:
        lines = path.read_bytes().splitlines()
        records = [json.loads(line.rstrip(b",")) for line in lines if line.startswith(b"{")]
        path.write_text(json.dumps(damaged_value(records, generator)))
    else:
        path.write_bytes(damaged_bytes(path.read_bytes(), generator))


@pytest.mark.parametrize("name", NAMES)
def test_nothing_but_input_error_escapes(name, examples, tmp_path, read):
    generator, target = random.Random(name), tmp_path / name
    (shutil.copytree if (examples / name).is_dir() else shutil.copy)(examples / name, target)
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    for _ in range(ROUNDS):
        victim = generator.choice(files)
        original = victim.read_bytes()
        damage(victim, generator)
        paths, options = generator.choice(
            [
                *[([target], {})] * 5,
                ([target], {"format": generator.choice(list(FORMATS))}),
                ([target], {generator.choice(["text_column", "id_column"]): "label"}),
                ([target, examples / name], {}),
                ([examples / "brat"], {"labels": victim}),
            ]
        )
        with suppress(InputError):
            read(*paths, **options)
        victim.write_bytes(original)
