def task(text, answer="accept", **rest):
    return {"text": text, "answer": answer, "_input_hash": ord(text[0])} | rest


def test_reject_is_the_negative_class_of_a_binary_task(write, seen):
    tasks = [task(text, text, label="SPAM") for text in ("accept", "reject", "ignore")]
    assert seen(write("a.jsonl", tasks)) == [("accept", "SPAM", []), ("reject", "not SPAM", [])]


def test_with_several_binary_questions_only_a_yes_names_a_class(write, seen):
    tasks = [task("a", "reject", label="X"), task("a", label="Y"), task("b", "reject", label="X")]
    assert seen(write("a.jsonl", tasks)) == [("a", "Y", []), ("b", None, [])]


def test_rejected_choice_is_left_out(write, seen):
    tasks = [task("a", accept=["X"]), task("b", "reject", accept=["X"])]
    assert seen(write("a.jsonl", tasks)) == [("a", "X", [])]


def test_choice_and_highlighting_of_one_text_are_joined(write, seen):
    tasks = [
        task("🙂 paid", accept=["old"], _task_hash=1),
        task("🙂 paid", accept=["billing"], _task_hash=1),
        task("🙂 paid", spans=[{"start": 2, "end": 6, "label": "WHY"}], _task_hash=2),
    ]
    assert seen(write("a.jsonl", tasks)) == [("🙂 paid", "billing", ["paid"])]


def test_named_sessions_are_annotators(write, read):
    names = ["set-a", "set-b", "2025-03-01_09-30-00"]
    path = write("a.jsonl", [task("a", accept=["X"], _annotator_id=name) for name in names])
    assert [(it.id, it.annotator) for it in read(path)] == [
        (97, "set-a"),
        (97, "set-b"),
        (97, None),
    ]


def test_one_persons_sessions_in_two_datasets_are_joined(write, read):
    tasks = [task("paid", accept=[it], _annotator_id=f"my-classes-{it}") for it in ("jo", "al")]
    tasks.append(
        task("paid", spans=[{"start": 0, "end": 4}], _annotator_id="my-spans-al", _task_hash=1)
    )
    assert [(it.label, len(it.rationales)) for it in read(write("a.jsonl", tasks))] == [
        ("jo", 0),
        ("al", 1),
    ]
