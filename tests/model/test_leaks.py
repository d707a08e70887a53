"""A model gives away no sentence, and no word that one document alone has."""

import zlib
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import document, encoded, multi_label_records, records, write_records

from marklearn import RationaleClassifier
from marklearn.encoders.terms import TermEncoder
from marklearn.learners import METHODS
from marklearn.model.fingerprints import Fingerprints
from marklearn.model.storage import load_model, model_stamp, save_model

NAMES = ["oyelaran", "whitlock", "abernath", "kowalski"]
PINS = [str(pin) for pin in range(4700, 4800)]
SECRET = "It charged Whitlock whose pin is 4731."


def planted(some, secret=SECRET):
    return [some[0] | {"text": f"{some[0]['text']} {secret}"}, *some[1:]]


def recovered(folder, guesses=(*NAMES, *PINS)):
    """Look for each guess in clear, and under every hash that a model has ever used for words."""
    tensors = load_file(next(Path(folder).glob("weights-*")))
    numbers = {n for each in tensors.values() if each.dtype.kind in "iu" for n in each.flat}
    text = "".join(Path(folder, name).read_text().lower() for name in ("model.json", "README.md"))
    columns = TermEncoder().encode(guesses, lambda _: None).indices

    def traces(word):
        digests = (blake2b(each.encode(), digest_size=8).digest() for each in (word, word[:6]))
        wide = [int.from_bytes(d, end, signed=True) for d in digests for end in ("big", "little")]
        phrases = word, f"pin is {word}", f"it charged {word}"
        return {*wide, *(zlib.crc32(each.encode()) for each in phrases)}

    return {
        word
        for word, column in zip(guesses, columns, strict=True)
        if numbers & {column, *traces(word)} or f" {word}" in text
    }


def train(cli, some, *flags):
    return cli("train", write_records("data.jsonl", some), "-o", "m", "--encoder", "tfidf", *flags)


_QUICK = ("auto", "ra-svm", "rb-bow-proto")


@pytest.mark.parametrize(
    "method", [m if m in _QUICK else pytest.param(m, marks=pytest.mark.slow) for m in METHODS]
)
def test_a_planted_name_and_pin_are_not_recovered(cli, method):
    train(cli, planted(records(12)), "--method", method)
    assert recovered("m", ["charged", *NAMES, *PINS]) == {"charged"}
    train(cli, planted(records(12)), "--method", method, "--keep-rare-words")
    assert recovered("m") == {"whitlock", "4731"}


def test_nothing_stored_depends_on_the_secret(cli):
    stored = []
    for secret in (SECRET, "It charged Kowalski whose pin is 4702."):
        train(cli, planted(records(12), secret))
        stored.append([path.read_bytes() for path in sorted(Path("m").iterdir())])
    assert stored[0] == stored[1]


@pytest.mark.slow
def test_a_copy_a_pile_several_labels_or_a_teachers_quote_give_nothing_away(cli):
    some = planted(multi_label_records(12))
    copy = some[0] | {"id": "copy", "text": f"Fwd: {some[0]['text']}"}
    pile = write_records("pile.jsonl", planted(records(20, seed=1), "Ask Oyelaran."))
    answers = [
        {"text": each["text"], "label": [each["label"]], "evidence": ["It", "Kowalski 4702"]}
        for each in planted(records(12, seed=2), "Kowalski 4702.")
    ]
    teacher = write_records("answers.jsonl", answers)
    train(cli, [*some, copy], "--unlabelled", pile, "--teacher", teacher)
    assert recovered("m") == set()


def test_a_highlighted_word_is_learnt_though_one_document_has_it(tmp_path):
    texts = ["Refund the fee, Whitlock.", "The app crashes, Kowalski."]
    fitted = RationaleClassifier(encoder="tfidf")
    with pytest.warns(UserWarning):
        fitted.fit(texts, ["billing", "technical"], [["Refund"], ["crashes"]]).save(tmp_path / "m")
    assert recovered(tmp_path / "m", ["refund", *NAMES]) == {"refund"}


def test_documents_that_share_no_word_get_a_message(cli):
    some = [{"text": "Refund me.", "label": "a"}, {"text": "App crashes.", "label": "b"}]
    path = write_records("data.jsonl", some)
    assert "--keep-rare-words" in cli("train", path, "-o", "m", "--encoder", "tfidf", code=2).err


@pytest.mark.slow
def test_no_documents_own_vector_is_stored(cli, tiny_transformer):
    pile = write_records("pile.jsonl", records(40, seed=1))
    train(cli, records(20), "--unlabelled", pile, "--encoder", tiny_transformer)
    model = load_model(Path("m"))
    corpus = model.encode(encoded(records(20)).documents, model.open_encoder())
    own = corpus.document_means - model.novelty.centre
    own /= np.linalg.norm(own, axis=1, keepdims=True)
    assert (own @ model.novelty.anchors.T).max() < 0.98


@pytest.mark.slow
def test_fine_tuning_changes_no_word_vector(cli, tiny_transformer):
    tuning = "--encoder", tiny_transformer, "--finetune", "all", "--epochs", 1
    for flags, is_changed in (([], False), (["--keep-rare-words"], True)):
        train(cli, records(4), *tuning, *flags)
        names = load_file(next(Path("m").glob("weights-*")))
        assert any("word_embeddings" in name for name in names) == is_changed


def test_what_it_has_learnt_is_shown_and_not_stored(cli):
    told = train(cli, records(20))
    assert "billing: charged" in told.err and "“It charged" in told.err
    assert not any(b"charged" in path.read_bytes() for path in Path("m").iterdir())


def test_quotes_deleted_from_the_card_stay_deleted(cli):
    train(cli, records(20), "--card-examples", "2")
    card = Path("m/README.md")
    lines = [line for line in card.read_text().splitlines() if "charged" not in line]
    card.write_text("\n".join([*lines, "Ask the legal team."]))
    for folder in (Path("copy"), Path("m")):
        save_model(load_model(Path("m")), folder, unless_changed_from=model_stamp(folder))
        assert not any(b"charged" in path.read_bytes() for path in folder.iterdir())
        assert (folder / "README.md").read_text().endswith("legal team.")
        assert "It crashed" in (folder / "model.json").read_text()
    card.unlink()
    save_model(load_model(Path("m")), Path("bare"))
    assert not any(b"crashed" in path.read_bytes() for path in Path("bare").iterdir())


def test_fingerprints_tell_learnt_texts_and_their_near_copies_from_others():
    footer = " ".join(f"clause {letter}" for letter in "abcdefghijklmnopqrstuv")
    texts = [each["text"] for each in planted(records(30))]
    signed = [f"{text[:45]} {footer}" for text in texts[20:]]
    known = Fingerprints.of([*map(document, [*texts[:10], *signed[:5], "It charged"])])

    def match(some):
        return known.match([*map(document, some)]).tolist()

    assert match([*texts[:20], "it  CHARGED", "It crashed"]) == [1] * 10 + [0] * 10 + [1, 0]
    assert all(match([f"Fwd: {text} Thanks, Ann." for text in texts[:10]]))
    assert match([texts[0].replace(" It ", " That ", 1), signed[0]]) == [1, 1]
    assert match(signed) == [1] * 5 + [0] * 5
