import numpy as np
import pytest
from scipy import sparse
from support import document

from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, load_vectors, save_vectors


@pytest.fixture(params=[np.array, sparse.csr_array])
def corpus(request):
    documents = [document("One. Two. Six.", rationales=["Two", "Six"]), document("Ten.")]
    vectors = request.param(np.array([[1, 0], [2, 0], [6, 3], [10, 1]], dtype=np.float32))
    return EncodedCorpus(list(map(Splitter().with_sentences, documents)), vectors, None)


def values(matrix):
    return sparse.csr_array(matrix).toarray().round(5).tolist()


def test_three_pools_are_means_over_their_sentences(corpus):
    assert values(corpus.document_means) == [[3, 1], [10, 1]]
    assert values(corpus.means(corpus.is_rationale)) == [[4, 1.5], [0, 0]]
    assert values(corpus.means(~corpus.is_rationale)) == [[1, 0], [10, 1]]


def test_taken_documents_keep_their_own_vectors(corpus):
    assert values(corpus.take([1, 0]).document_means) == [[10, 1], [3, 1]]


def test_vectors_survive_a_file(corpus, tmp_path):
    save_vectors(tmp_path / "vectors", corpus.vectors)
    assert values(load_vectors(tmp_path / "vectors")) == values(corpus.vectors)
