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
def encoded(dataset: str, split: str, spec: EncoderSpec, language: str = "en") -> EncodedCorpus:
    """Return one split, or with "all" every document."""
    chosen = (each for each in documents(dataset) if split in (each.split, "all"))
    own = [*map(Splitter(language).with_sentences, chosen)]
    return encode_documents(open_encoder(spec), own, f"Encoding {dataset}")
