import gzip
import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import encoded, records

from marklearn.encoders.base import EncoderSpec, encode_documents
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.learners import fit
from marklearn.learners.base import Task

WORDS = {"apple": [1, 0.1, -3], "Apple": [0, 2, 0.7], "café": [-1, 0.3, 8], "don't": [4, 4, 4]}
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in WORDS.items()).encode()
TEXT = b"4 3\n" + GLOVE
EMBEDDINGS = "embeddings.word_embeddings.weight"


def binary(words=WORDS, end=b"\n"):
    rows = [
        f"{word} ".encode() + np.array(row, "<f4").tobytes() + end for word, row in words.items()
    ]
    return f"{len(words)} {len(next(iter(words.values())))}\n".encode() + b"".join(rows)


def encode(encoder, *sentences):
    return encoder.encode(sentences, lambda _: None)


def static(name):
    return open_encoder(EncoderSpec(str(name), pooling="static"))


@pytest.fixture
def opened(tmp_path):
    def open_file(content):
        (tmp_path / "words").write_bytes(content)
        return open_encoder(EncoderSpec(str(tmp_path / "words")))

    return open_file


LAYOUTS = {
    "text": TEXT,
    "glove": GLOVE,
    "binary": binary(),
    "binary without line breaks": binary(end=b""),
    "gzipped text": gzip.compress(TEXT),
    "gzipped binary": gzip.compress(binary()),
    "windows": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b" \r\n"),
    "tabs and blank lines": b"\n" + GLOVE.replace(b" ", b"\t").replace(b"\n", b"\n\n"),
    "a word with spaces": GLOVE + b". . . 1 2 3",
    "a repeated word": GLOVE + b"apple 9 9 9\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sentence_is_the_mean_of_its_known_words_in_every_layout(opened, layout):
    vectors = encode(opened(LAYOUTS[layout]), "apple", "Apple", "APPLE, Café? Hm.", "Don’t", "Hm.")
    expected = [WORDS["apple"], WORDS["Apple"], [0, 0.2, 2.5], WORDS["don't"], [0, 0, 0]]
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no word vectors"),
        (b"text,label\nHello there,1\n", "line 1: not a file of word vectors"),
        (TEXT.decode().encode("utf-16"), "not a file of word vectors"),
        (TEXT.replace(b"0.3 8", b"0.3"), "line 4: expected a word and 3 numbers, and found 2"),
        (GLOVE.replace(b"0.3 8", b"0.3 8 9"), "line 3: expected a word and 3 numbers, and found 4"),
        (TEXT.replace(b"0.1", b"0,1"), 'line 2: "0,1" is not a number'),
        (TEXT.replace(b"0.7", b"nan"), "vector 2: it holds a value that is no finite number"),
        (b"99999999999 3\n" + GLOVE, "promises 99,999,999,999 vectors, and it holds 4"),
        (binary()[:-6], "vector 4: the file is cut short"),
        (gzip.compress(TEXT, mtime=0)[:-12], "the gzip file is cut short"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(opened, tmp_path, content, message):
    with pytest.raises(InputError, match=message) as failure:
        encode(opened(content), "apple")
    assert str(failure.value).startswith(str(tmp_path / "words"))


def test_a_missing_file_is_not_sought_on_the_hub():
    with pytest.raises(InputError, match=r"glove\.txt: there is no such file"):
        open_encoder(EncoderSpec("vectors/glove.txt"))


def test_the_spec_pins_the_files_content(opened, tmp_path):
    spec = opened(TEXT).spec
    assert spec.pooling == "static" and open_encoder(spec).spec == spec
    (tmp_path / "words").write_bytes(TEXT.replace(b"0.7", b"0.8"))
    with pytest.raises(InputError, match="not those of revision"):
        open_encoder(spec)


def test_a_large_file_is_held_once(opened):
    content = binary({f"w{i}": np.full(300, i) for i in range(5000)})
    encoder = opened(content)
    tracemalloc.start()
    vector = encode(encoder, "w4999")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert vector[0, 0] == 4999 and peak < 1.5 * len(content)


@pytest.mark.parametrize("source", ["file", "transformer"])
def test_a_saved_copy_stands_in_for_the_original(opened, tiny_transformer, tmp_path, source):
    encoder = opened(binary()) if source == "file" else static(tiny_transformer)
    encoder.save(tmp_path / "copy")
    (tmp_path / "words").unlink(missing_ok=True)
    copy = open_encoder(replace(encoder.spec, name=str(tmp_path / "copy"), revision=None))
    assert encode(copy, "It charged an apple.").any()
    np.testing.assert_array_equal(*(encode(e, "It charged an apple.") for e in (encoder, copy)))


def test_a_transformer_gives_the_mean_input_embedding_of_the_known_pieces(tiny_transformer):
    table = load_file(tiny_transformer / "model.safetensors")[EMBEDDINGS]
    # Longer than the model's window, which static vectors do not have.
    vectors = encode(static(tiny_transformer), "It charged zzz", "it " * 99 + "charged", "zzz")
    expected = [table[[6, 7]].mean(axis=0), 0.99 * table[6] + 0.01 * table[7], np.zeros(64)]
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


def test_sharded_bfloat16_weights_and_a_plain_vocabulary_are_read(tiny_transformer, tmp_path):
    from transformers import AutoModel

    model = AutoModel.from_pretrained(tiny_transformer, dtype="bfloat16")
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    assert not (tmp_path / "model.safetensors").exists()
    vocabulary = json.loads((tiny_transformer / "tokenizer.json").read_text())["model"]["vocab"]
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary))
    vectors = (encode(static(name), "It charged zzz.") for name in (tmp_path, tiny_transformer))
    np.testing.assert_allclose(*vectors, atol=1e-3)


@pytest.mark.parametrize("lost", ["model.safetensors", "tokenizer.json"])
def test_an_incomplete_model_is_refused(tiny_transformer, tmp_path, lost):
    shutil.copytree(tiny_transformer, tmp_path / "model", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match=r"cannot be loaded .* missing"):
        encode(static(tmp_path / "model"), "It charged.")


def test_lwr_rc_learns_over_static_vectors(tiny_transformer):
    train, fresh = (
        encode_documents(static(tiny_transformer), encoded(records(count, seed=count)).documents)
        for count in (40, 60)
    )
    task = Task(["billing", "technical"], train)
    predicted = fit("lwr-rc", task).probabilities(fresh).argmax(axis=1)
    assert np.mean(predicted == task.targets(fresh)) > 0.9
