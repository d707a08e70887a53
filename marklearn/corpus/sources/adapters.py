"""The public corpora's files as documents. Each card names one of these functions."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from marklearn.corpus.partition import partition, text_key
from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import parse_record, text_id
from marklearn.corpus.words import words
from marklearn.files import json_digest, read_json

SUITE_SIZES = {"train": 500, "validation": 400, "test": 600}
# The paper's splits are not public. Ours are fixed here, so that every study shares them.
_SEED = 0
_CLASSES = {"neg": "negative", "pos": "positive"}
# A fold is a hundred files of each class.
_SPLIT_OF_FOLD = 8 * ["train"] + ["validation", "test"]
_HALLMARKS_SIZES = {"train": 400, "validation": 200, "test": 400}
_TWEETS_SIZES = {"train": 1500, "validation": 600, "test": 1500}
_TRUE_LABELS = {"0": "negative", "1": "positive"}
# "idk" and an empty answer are no vote.
_ANSWERS = {"no": "negative", "yes": "positive"}
# The annotators' page had one element a word, and an empty one at the end.
_WORD_ELEMENT = re.compile(r"<span([^>]*)>(?!</span>)")


def draw(documents: Sequence[Document], sizes: Mapping[str, int]) -> list[Document]:
    """Draw splits of these sizes, each with the corpus's mix of labels and no text twice."""
    by_label: dict[object, dict[str, Document]] = defaultdict(dict)
    seen = set()
    for document in sorted(documents, key=lambda document: str(document.id)):
        # Ordered by a hash, so the draw depends on neither file order nor a library's generator.
        if (key := json_digest(text_key(document.text))) not in seen:
            seen.add(key)
            by_label[document.label][key] = document

    # Each label is spread evenly along one queue, so that any stretch of it is stratified.
    queue = []
    for group in by_label.values():
        keys = sorted(group)
        # Without it, rare sets of labels would all stand at the same place.
        shift = int(json_digest(keys[0])[:8], 16) / 16**8
        queue += [((rank + shift) / len(keys), group[key]) for rank, key in enumerate(keys)]
    queue.sort(key=lambda entry: entry[0])
    splits = [split for split, size in sizes.items() for _ in range(size)]
    return [replace(each, split=split) for (_, each), split in zip(queue, splits, strict=False)]


def draw_groups(documents: Sequence[Document], sizes: Mapping[str, int]) -> list[Document]:
    """Draw splits of at most these sizes, with all of an `extra["group"]` in one of them."""
    groups = sorted({each.extra["group"] for each in documents}, key=json_digest)
    shares = [split for split, size in sizes.items() for _ in range(size)]
    split_of = {name: shares[i * len(shares) // len(groups)] for i, name in enumerate(groups)}
    # One draw of everything first, so that a text that two groups share stands only once.
    distinct = draw(documents, {"train": len(documents)})
    return [
        document
        for split, size in sizes.items()
        for document in draw(
            [each for each in distinct if split_of[each.extra["group"]] == split], {split: size}
        )
    ]


def asrs(paths: Sequence[Path]) -> list[Document]:
    """Read ASRS as Melamud, Bornea and Barker (2019) published it.

    The highlighted reports train. The others are halved into validation and test.
    """
    highlighted, plain = (
        _low_shot_file(path, ("physical-environment", "proficiency")) for path in paths
    )
    halves = partition(plain, {"test": 0.5}, _SEED)
    return [replace(document, split="train") for document in highlighted] + [
        document if document.split == "test" else replace(document, split="validation")
        for document in halves
    ]


def imdb(paths: Sequence[Path]) -> list[Document]:
    """Read the same authors' IMDb. All reviews are highlighted, so they are split in thirds."""
    pooled = [
        document for path in paths for document in _low_shot_file(path, ("negative", "positive"))
    ]
    return partition(pooled, {"validation": 1 / 3, "test": 1 / 3}, _SEED)


def _low_shot_file(path: Path, classes: tuple[str, str]) -> list[Document]:
    documents = []
    for number, entry in enumerate(read_json(path), start=1):
        length = len(entry["text"])
        record = {
            "id": entry["rid"],
            "text": entry["text"],
            "label": classes[int(entry["label-0"])],
            # Spans take in the space after their last word, even where the text ends there.
            "rationales": [
                (start, length if end == length + 1 else end) for start, end in entry["spans-0"]
            ],
            "sentences": entry["sents"],
        }
        documents.append(parse_record(record, f"{path}, entry {number}", number))
    return documents


def imdb_zaidan(paths: Sequence[Path]) -> list[Document]:
    """Read Zaidan, Eisner and Piatko's 2,000 tagged reviews, in their folds.

    Reviews that the `imdb` corpus has too take its sentences, and so share its vectors.
    """
    tagged, *low_shot_files = paths
    sentences = {review.text: review.sentences for review in imdb(low_shot_files)}
    return [
        replace(
            review,
            label=_CLASSES[str(review.label)],
            rationales=tuple(Span(span.start, span.end) for span in review.rationales),
            sentences=sentences.get(review.text),
            split=_SPLIT_OF_FOLD[int(str(review.id)[-3:]) // 100],
        )
        for review in read_documents([tagged])
    ]


def hallmarks(paths: Sequence[Path]) -> list[Document]:
    """Read Baker et al.'s Hallmarks of Cancer: abstracts whose sentences carry up to ten labels."""
    folder = paths[0]
    return draw(
        [
            _hallmarks_abstract(path, folder / "labels" / path.name)
            for path in folder.glob("text/*")
        ],
        _HALLMARKS_SIZES,
    )


def _hallmarks_abstract(text_file: Path, label_file: Path) -> Document:
    text = text_file.read_text(encoding="utf-8").rstrip()
    sentences = tuple(Span(*line.span()) for line in re.finditer(r".+", text))
    # Each "<" opens the labels of one sentence.
    entries = label_file.read_text(encoding="utf-8").split("<")[1:]
    rationales = tuple(
        Span(sentence.start, sentence.end, label)
        for sentence, entry in zip(sentences, entries, strict=True)
        for label in _top_level_classes(entry)
    )
    return Document(
        id=text_file.stem,
        text=text,
        label=tuple(sorted({str(span.label) for span in rationales})),
        rationales=rationales,
        sentences=sentences,
        origin=f"text/{text_file.name}",
    )


def _top_level_classes(entry: str) -> list[str]:
    return sorted({label.split("--")[0].strip() for label in entry.split("AND")} - {"", "NULL"})


def tweets(paths: Sequence[Path]) -> list[Document]:
    """Read Kaggle's Tweet Sentiment Extraction: three classes, one selected phrase a tweet."""
    with paths[0].open(encoding="utf-8", newline="") as file:
        rows = {row["textID"]: row for row in csv.DictReader(file) if row["text"].strip()}
    documents = [
        Document(name, row["text"].strip(), row["sentiment"], origin=f"{paths[0]}, tweet {name}")
        for name, row in rows.items()
    ]
    return [
        replace(each, rationales=_selected(each.text, rows[str(each.id)]["selected_text"].strip()))
        for each in draw(documents, _TWEETS_SIZES)
    ]


def _selected(text: str, phrase: str) -> tuple[Span, ...]:
    """Where the phrase stands, in whole words.

    Many phrases have slipped by a letter or two, as "e fun" in "have fun", so a word that is cut
    belongs to the phrase only if at least half of it does.
    """
    if not phrase or (start := text.find(phrase)) < 0:
        return ()
    end = start + len(phrase)
    touched = [word for word in words(text) if word.overlaps(Span(start, end))]
    if not touched:
        return (Span(start, end),)
    kept = [
        word
        for word in touched
        if 2 * (min(word.end, end) - max(word.start, start)) >= word.end - word.start
    ] or touched
    return (
        Span(
            kept[0].start if touched[0].start < start else start,
            kept[-1].end if touched[-1].end > end else end,
        ),
    )


def yelp_hat(paths: Sequence[Path]) -> list[Document]:
    """Read Sen et al.'s Yelp-HAT: one record an annotator, with that annotator's answer."""
    records = []
    versions: Counter[str] = Counter()
    with paths[0].open(encoding="utf-8", newline="") as file:
        for number, row in enumerate(csv.DictReader(file), start=2):
            text = row["Input.text"]
            versions[text] += 1
            record = Document(
                id=text_id(text),
                text=text,
                label=_ANSWERS.get(row["Answer.Q1Answer"]),
                rationales=_highlights(text, row["Answer.html_output"]),
                # The file names nobody, so this is a place among the review's rows.
                annotator=f"annotator-{versions[text]}",
                extra={"true_label": _TRUE_LABELS[row["Input.label"]]},
                origin=f"{paths[0]}, row {number}",
            )
            records.append(record)
    return records


def _highlights(text: str, html: str) -> tuple[Span, ...]:
    marks = ["active" in attributes for attributes in _WORD_ELEMENT.findall(html)]
    pairs = zip(re.finditer(r"\S+", text), marks, strict=True)
    runs = [[word for word, _ in run] for mark, run in groupby(pairs, lambda it: it[1]) if mark]
    return tuple(Span(run[0].start(), run[-1].end()) for run in runs)
