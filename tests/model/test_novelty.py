from dataclasses import replace

import numpy as np
from support import encoded, records

from marklearn.model.novelty import Novelty


def clustered(count, kinds, seed):
    """Documents whose words say nothing, and whose vectors lie around one point for each kind."""
    corpus = encoded(records(count, seed=seed))
    noise = np.random.default_rng(seed).normal(size=(len(corpus.doc_index), 16))
    return replace(corpus, vectors=3 * np.eye(16)[corpus.doc_index % kinds] + noise)


def is_novel(novelty, corpus):
    return novelty.scores(corpus) < novelty.cut


def test_a_kind_that_only_the_pile_has_is_novel_and_the_others_seldom_are():
    pile = clustered(150, 3, seed=1)
    novelty = Novelty.fit(clustered(100, 2, seed=0), pile)
    for corpus in (pile, clustered(150, 3, seed=2)):
        flags = is_novel(novelty, corpus)
        assert flags[2::3].mean() > 0.9
        assert np.r_[flags[::3], flags[1::3]].mean() < 0.1


def test_strange_words_are_novel_without_a_pile():
    novelty = Novelty.fit(encoded(records(60)), None)
    assert is_novel(novelty, encoded([{"text": "Wir suchen einen Sponsor."}])).all()
    assert is_novel(novelty, encoded(records(100, seed=1))).mean() <= 0.05


def test_too_few_documents_set_nothing_aside():
    novelty = Novelty.fit(encoded(records(23)), None)
    assert not is_novel(novelty, encoded([{"text": "Wir suchen einen Sponsor."}])).any()
