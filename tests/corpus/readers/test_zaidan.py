import tarfile
from collections import Counter

import pytest

from marklearn.corpus.readers import detect_format


def test_class_comes_from_the_folder_with_or_without_tags(write, seen):
    write("r/withRats_neg/1.txt", "it is <NEG> dull </NEG> <NEG> and long </NEG> .\n")
    path = write("r/withRats_pos/2.txt", "no tags\n")
    assert seen(path.parents[1]) == [
        ("it is dull and long .", "neg", ["dull", "and long"]),
        ("no tags", "pos", []),
    ]
    assert seen(path.parent) == seen(path) == [("no tags", "pos", [])]


@pytest.mark.parametrize("text", ["<POS> a </NEG>", "a </POS>", "<POS> a <POS> b </POS>"])
def test_tag_without_a_partner_is_named_with_its_line(text, write, refusal):
    assert refusal(write("a.txt", f"fine\n{text}")).startswith("a.txt, line 2: the tag")


def test_the_published_reviews_are_read_whole(public_data, tmp_path, read):
    with tarfile.open(public_data("imdb-tagged/reviews.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    documents = read(tmp_path)
    assert detect_format(tmp_path) == "zaidan"
    assert Counter(it.label for it in documents) == {"neg": 1000, "pos": 1000}
    assert sum(len(it.supporting_rationales()) for it in documents) == 15_397
