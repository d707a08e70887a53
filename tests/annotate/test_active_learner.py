import pytest
from support import CUES, records, write_records

from marklearn import RationaleClassifier
from marklearn.annotate.active_learner import ActiveLearner
from marklearn.annotate.importing import open_project
from marklearn.annotate.options import Setup
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions
from marklearn.errors import InputError
from marklearn.model.storage import load_model


def learner_of(tmp_path, some_records, encoder="tfidf", **overrides):
    pile = write_records(tmp_path / "pile.jsonl", some_records)
    project = open_project(
        pile, ProjectOverrides(["billing", "technical"], **overrides), ReadOptions()
    )
    model = tmp_path / "model"
    return ActiveLearner(
        Setup(project=project, model=model, annotator="me", order="active", encoder=encoder)
    )


def test_suggested_highlights_each_carry_one_of_several_labels(tmp_path):
    both = "Bana delo. It charged kiku. Fosi gana. It crashed melo."
    active_learner = learner_of(tmp_path, [{"text": both}, *records(30)], multi_label=True)
    active_learner.refit()
    suggestion = active_learner.advise().suggestions[1]
    assert active_learner.save() == 30
    assert load_model(tmp_path / "model").multi_label
    assert suggestion.labels
    assert {each.label for each in suggestion.highlights} == set(suggestion.labels)
    assert all(CUES[each.label] in both[each.start : each.end] for each in suggestion.highlights)


def test_descriptions_suggest_several_labels_before_any_answer(tmp_path):
    both = {"text": "Bana delo. It charged kiku. Fosi gana. It crashed melo."}
    pile = [both, *({"text": each["text"]} for each in records(30))]
    described = {label: CUES[label] for label in ("billing", "technical")}
    learner_of(tmp_path, pile, multi_label=True, descriptions=described).save()
    found = RationaleClassifier.load(tmp_path / "model").predict([both["text"]])
    assert list(found[0]) == ["billing", "technical"]


def test_dense_vectors_rank_the_pile_and_test_documents_are_not_learnt(tmp_path, tiny_transformer):
    unlabelled = [{"text": record["text"]} for record in records(60, seed=1)]
    held_out = [record | {"split": "test"} for record in records(4, seed=2)]
    active_learner = learner_of(tmp_path, unlabelled + records(6) + held_out, str(tiny_transformer))
    active_learner.refit()
    while active_learner.is_reading:
        active_learner.read_on()
    advice = active_learner.advise()
    assert advice.learnt == 6
    assert 25 < len(set(advice.ranking)) <= advice.candidates
    assert max(advice.ranking) <= len(unlabelled)
    assert advice.ranking[0] in advice.suggestions


def test_saving_names_a_split_that_stands_in_the_way_of_a_model(tmp_path):
    billing, technical = records(2)
    with pytest.raises(InputError, match=r"every document .* for training"):
        learner_of(tmp_path, [billing, technical | {"split": "validation"}]).save()


def test_the_page_shows_the_telling_words_and_sentences_that_the_saved_model_lacks(tmp_path):
    learner = learner_of(tmp_path, records(20))
    described = learner.describe()
    assert {each["label"]: each["words"][0] for each in described} == {
        label: CUES[label] for label in ("billing", "technical")
    }
    learner.save()
    assert all(each["sentences"] for each in described)
    assert not load_model(tmp_path / "model").training.profiles


def test_a_wrong_answer_among_several_labels_is_doubted_most(tmp_path):
    given = records(30)
    given[7] |= {"label": "billing", "rationales": []}
    doubts = learner_of(tmp_path, given, multi_label=True).doubts()
    assert len(doubts) == 30
    assert min(doubts, key=doubts.get) == 8


@pytest.mark.parametrize("first", ["billing", ["billing"], []])
def test_descriptions_carry_a_first_answer_of_one_class(first, tmp_path):
    given = [{"text": each["text"]} for each in records(20)]
    given[0]["label"] = first
    descriptions, multi_label = {"technical": "It crashed."}, isinstance(first, list)
    learner = learner_of(tmp_path, given, descriptions=descriptions, multi_label=multi_label)
    assert learner.save() == 1
    assert sorted(load_model(tmp_path / "model").classes) == ["billing", "technical"]
    assert learner.advise().suggestions
    assert len(learner.describe()) == 2
    assert all(probability > 0.5 for probability, _ in learner.doubts().values())


def test_descriptions_give_suggestions_before_any_answer(tmp_path):
    given = records(40)
    descriptions = {label: f"It {CUES[label]}." for label in ("billing", "technical")}
    learner = learner_of(
        tmp_path, [{"text": it["text"]} for it in given], descriptions=descriptions
    )
    learner.refit()
    advice = learner.advise()
    assert (advice.learnt, advice.is_described, len(advice.suggestions)) == (0, True, 6)
    for number, suggestion in advice.suggestions.items():
        assert suggestion.labels == [given[number - 1]["label"]]


def test_the_page_refits_frozen_and_saves_the_tuned_model_of_train(
    tmp_path, tiny, cli, monkeypatch
):
    losses = iter([0, 1] * 2)
    monkeypatch.setattr("marklearn.learners.auto._left_out_loss", lambda *_: next(losses))
    monkeypatch.setattr("marklearn.learners.auto.tuning._LEAST_DOCUMENTS", 60)
    monkeypatch.setattr("marklearn.learners.auto.tuning._LEAST_STEPS", 1)
    monkeypatch.setattr("marklearn.learners.auto.tuning._EPOCHS", 0)
    learner = learner_of(tmp_path, records(60), str(tiny()))
    learner._setup = learner._setup.model_copy(update={"finetune": "auto"})
    learner.refit()
    assert "branch.below" not in learner._model.predictor.tensors()
    learner.save()
    cli("train", learner._setup.project, "-o", "own", "--encoder", tiny(), "--finetune", "auto")
    saved, own = (load_model(tmp_path / name).predictor.tensors() for name in ("model", "own"))
    assert "branch.below" in saved and all((saved[name] == own[name]).all() for name in own)
