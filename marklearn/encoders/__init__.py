"""Sentences to vectors."""

DEFAULT_ENCODER = "intfloat/e5-small-v2"
LARGE_ENCODER = "intfloat/e5-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TFIDF = "tfidf"
