import errno
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from mlflow import MlflowClient
from support import REPOSITORY, document, free_port, killed, records, write_records

from marklearn import jobs, tracking
from marklearn.errors import InputError, MarklearnError
from marklearn.jobs import retraining
from marklearn.model.storage import load_model
from marklearn.tracking.registry import Registry

retrain = partial(jobs.retrain, data=["data.jsonl"], encoder="tfidf")
THREE = ("billing", "technical", "shipping")


@pytest.fixture
def folder(folder, first_champion, monkeypatch):
    """With a store of its own."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    shutil.copy(first_champion / "mlflow.db", folder)
    return folder


def decisions(folder):
    history = Registry(folder, "classifier").history()
    return [version.tags["marklearn.decision"] for version in reversed(history)]


def champion(folder):
    return Registry(folder, "classifier").champion()


def swapped(some):
    other = {"billing": "technical", "technical": "billing"}
    return [each | {"label": other[each["label"]]} for each in some]


def test_a_better_model_is_promoted_and_a_worse_one_refused(fresh, monkeypatch):
    data, tests = fresh / "data.jsonl", records(30, THREE, seed=1)
    write_records(fresh / "tests.jsonl", tests)
    run = partial(retrain, fresh, held_out="tests.jsonl")
    write_records(data, records(20))
    assert "There was no champion" in run().text

    # Some copies of held-out documents have slipped in.
    write_records(data, records(30, THREE) + tests[:4])
    better = run().text
    assert "Trained auto on 30 documents" in better and "only miss: shipping" in better
    assert champion(fresh) == "2"

    write_records(data, swapped(records(20)))
    assert 'Version 3 of "classifier" is refused' in run().text
    assert (champion(fresh), decisions(fresh)) == ("2", ["promoted", "promoted", "refused"])

    client = tracking.connect(fresh)
    refused = client.get_model_version("classifier", "3")
    logged = client.get_run(refused.run_id)
    assert logged.info.status == "FINISHED" and logged.data.tags["marklearn.decision"] == "refused"
    assert logged.data.metrics["macro_f1"] < 0.2 < 0.9 < logged.data.metrics["champion_macro_f1"]
    assert refused.tags["marklearn.compared_with"] == "2"
    assert "on 30 held-out documents" in refused.tags["marklearn.reason"]
    assert not list(fresh.rglob("*.pkl")) and "MLFLOW_TRACKING_URI" not in os.environ

    os.utime(fresh / "tests.jsonl", (0, 0))
    assert 'with version 2 of "classifier"' in jobs.classify(fresh, inbox="tests.jsonl").text

    monkeypatch.delattr(retraining.TrainingData, "train")
    assert "Nothing has changed since version 3" in run().text
    client.set_registered_model_alias("classifier", "champion", "1")
    assert "Version 1 was made the champion by hand" in run().text
    assert (champion(fresh), len(decisions(fresh))) == ("1", 3)


class Trains(Exception):
    pass


@pytest.fixture
def would_train(monkeypatch):
    def stop(*_, **__):
        raise Trains

    monkeypatch.setattr(retraining.TrainingData, "train", stop)

    def ask(folder, **options):
        try:
            retrain(folder, **options)
        except Trains:
            return True
        return False

    return ask


def test_only_what_training_reads_counts_as_a_change(folder, would_train):
    data, same = folder / "data.jsonl", records(60)
    write_records(data, [each | {"id": f"x{each['id']}", "note": 1} for each in reversed(same)])
    assert not would_train(folder) and not would_train(folder, quality="best")
    assert would_train(folder, method="svm") and would_train(folder, language="de")
    assert would_train(folder, training={"seed": 1})
    (folder / "classes.csv").write_text("label,description\nbilling,Fees")
    assert would_train(folder, descriptions="classes.csv")
    assert not would_train(folder, training={"seed": 0, "device": "cpu", "encoder": None})
    for change in ({"label": "technical"}, {"rationales": ["It charged"]}, {"split": "test"}):
        write_records(data, [same[0] | change, *same[1:]])
        assert would_train(folder)


@pytest.mark.slow
def test_a_champion_that_read_one_column_is_succeeded_by_one_that_does(fresh):
    rows = [f"Topic {i},{each['text']},{each['label']}" for i, each in enumerate(records(30))]
    (fresh / "mail.csv").write_text("\n".join(["subject,body,label", *rows]))
    retrain(fresh, data=["mail.csv"], reading={"join_title": False})
    assert "Nothing has changed" in retrain(fresh, data=["mail.csv"]).text


@pytest.mark.slow
def test_a_project_is_found_and_an_answer_counts_once_it_is_saved(fresh):
    project = shutil.copy(REPOSITORY / "tests/fixtures/project-1.marklearn", fresh)
    run = partial(jobs.retrain, fresh, encoder="tfidf")
    with closing(sqlite3.connect(project, isolation_level=None)) as server:
        # With the one who disagrees, a single class is left.
        server.execute("DELETE FROM turns WHERE annotator = 'model-b'")
        assert "is promoted" in run().text
        server.execute("UPDATE answers SET seconds = 99")
        server.execute("BEGIN IMMEDIATE")
        server.execute("UPDATE answers SET highlights = '[]'")
        assert "Nothing has changed" in run().text
        server.execute("COMMIT")
    again = run().text
    assert "Version 2" in again and "cannot show that it is no worse" in again


@pytest.mark.slow
def test_the_drawn_documents_reach_neither_model(folder):
    write_records(folder / "data.jsonl", grown := records(60) + records(60, seed=2))
    assert "is promoted" in retrain(folder).text
    every, registry = [document(**each) for each in grown], Registry(folder, "classifier")
    with registry.opened("1") as old, registry.opened("2") as new:
        before, after = old.has_learnt(every), new.has_learnt(every)
        assert after[before].all() and 12 < (unseen := (~after).sum()) < 36
    assert registry.history()[0].tags["marklearn.held_out_documents"] == str(unseen)


@pytest.mark.slow
def test_a_teachers_new_answers_make_a_version_that_is_judged_on_peoples_labels(tmp_path):
    people = records(6) + [each | {"split": "test"} for each in records(10, seed=1)]
    write_records(tmp_path / "data.jsonl", people)
    answers = [{key: it[key] for key in ("text", "label")} for it in people + records(30, seed=2)]
    for count in (20, 30):
        write_records(tmp_path / "answers.jsonl", answers[: 16 + count])
        told = retrain(tmp_path, teacher="answers.jsonl").text
        assert f"6 documents and the teacher's {count} answers" in told
        assert "on 10 held-out documents" in told
    assert "Nothing has changed" in retrain(tmp_path, teacher="answers.jsonl").text


slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("step", "statuses"),
    [
        slow("log_metric", ["FINISHED", "FINISHED", "KILLED"]),
        slow("create_model_version", ["FINISHED", "FINISHED", "KILLED"]),
        ("set_terminated", ["FINISHED", "FINISHED"]),
        slow("set_registered_model_alias", ["FINISHED", "FINISHED"]),
        slow("set_model_version_tag", ["FINISHED", "FINISHED"]),
    ],
)
def test_after_a_kill_one_version_is_registered_and_promoted(folder, step, statuses):
    write_records(folder / "data.jsonl", records(70))
    killed(partial(retrain, folder), MlflowClient, step)
    assert 'Version 2 of "classifier" is promoted' in retrain(folder).text
    assert (champion(folder), decisions(folder)) == ("2", ["promoted", "promoted"])
    runs = tracking.connect(folder).search_runs(["1"])
    assert sorted(run.info.status for run in runs) == statuses


@pytest.mark.slow
def test_an_interrupted_promotion_gives_way_to_a_choice_made_since(folder):
    write_records(folder / "data.jsonl", records(70))
    retrain(folder)
    write_records(folder / "data.jsonl", records(80))
    killed(partial(retrain, folder), MlflowClient, "set_registered_model_alias")
    tracking.connect(folder).set_registered_model_alias("classifier", "champion", "1")
    assert "The alias was moved by hand" in retrain(folder).text
    assert (champion(folder), decisions(folder)) == ("1", ["promoted", "promoted", "refused"])


def test_a_registry_that_fails_gets_a_message_and_the_next_run_does_the_work(
    folder, monkeypatch, would_train
):
    write_records(folder / "data.jsonl", records(70))
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
        for job in (retrain, jobs.classify):
            with pytest.raises(MarklearnError, match="does not answer"):
                job(folder)
    assert would_train(folder)


@pytest.mark.slow
def test_a_full_disk_registers_nothing_until_there_is_room(folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_records(folder / "data.jsonl", records(70))
    with monkeypatch.context() as patch, pytest.raises(MarklearnError, match="No space left"):
        patch.setattr(MlflowClient, "log_model_artifacts", full)
        retrain(folder)
    assert decisions(folder) == ["promoted"]
    assert 'Version 2 of "classifier" is promoted' in retrain(folder).text


def test_a_champion_whose_files_are_lost_is_named(folder, tmp_path):
    with closing(sqlite3.connect(folder / "mlflow.db")) as store, store:
        store.execute("UPDATE model_versions SET storage_location = ?", [tmp_path.as_uri()])
    write_records(folder / "data.jsonl", records(70))
    with pytest.raises(MarklearnError, match=r"version 1 .* cannot be loaded.*delete the alias"):
        retrain(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": None}, "no annotation project"),
        ({"data": ["absent.csv"]}, "no such file"),
        ({"merge": "unoin"}, 'Did you mean "union"'),
        ({"quality": "top"}, 'no quality "top"'),
        ({"name": "a' OR '1"}, "cannot name a model"),
        ({"reading": {"text-column": "body"}}, 'Did you mean "text_column"'),
        ({"reading": {"descriptions": "a.csv"}}, 'no option "descriptions"'),
        ({"training": {"sed": 1}}, 'Did you mean "seed"'),
        ({"training": {"encoder": "other"}}, "encoder and training.encoder differ"),
        ({"language": "en", "training": {"language": "de"}}, "Give only one"),
    ],
)
def test_a_bad_parameter_gets_a_message(fresh, options, message):
    with pytest.raises(InputError, match=message):
        retrain(fresh, **options)


def test_the_command_prints_the_report(cli, folder):
    out = cli("retrain", folder, "--data", "data.jsonl", "--encoder", "tfidf").out
    assert out == "Nothing has changed since version 1 was trained.\nThe champion is version 1.\n"


def test_a_calibrated_champion_is_not_replaced_by_a_model_without_a_threshold(cli, model):
    cli("calibrate", model, write_records("new.jsonl", records(80, seed=1)))
    calibrated, tests = load_model(model), [document(**each) for each in records(20, seed=2)]
    promotion = retraining.judge(replace(calibrated, threshold=None), calibrated, tests)
    assert promotion.metrics["macro_f1"] == promotion.metrics["champion_macro_f1"] == 1
    assert not promotion.wins and "Calibrate" in promotion.reason
