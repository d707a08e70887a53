"""Sentences to vectors."""

DEFAULT_ENCODER = "intfloat/e5-small-v2"
TFIDF = "tfidf"
