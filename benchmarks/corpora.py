"""The public corpora, encoded as `train` would at each quality."""

from dataclasses import replace
from functools import cache
from typing import get_args

from peers import documents

from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, EncoderSpec, encode_documents
from marklearn.encoders.loading import Quality, encoder_spec, open_encoder

SPECS = {quality: encoder_spec(quality) for quality in get_args(Quality)}
SPECS["balanced in float32"] = replace(SPECS["balanced"], precision="float32")


@cache
def encoded(dataset: str, split: str, spec: EncoderSpec) -> EncodedCorpus:
    own = [Splitter().with_sentences(each) for each in documents(dataset) if each.split == split]
    return encode_documents(open_encoder(spec), own, f"Encoding {dataset}")
