"""The public corpora, encoded as `train` would."""

from functools import cache

from peers import documents

from marklearn.corpus.sentences import Splitter
from marklearn.encoders import open_encoder
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.encoded import EncodedCorpus, encode_documents


@cache
def encoded(dataset: str, split: str, spec: EncoderSpec) -> EncodedCorpus:
    own = [Splitter().with_sentences(each) for each in documents(dataset) if each.split == split]
    return encode_documents(open_encoder(spec), own, f"Encoding {dataset}")
