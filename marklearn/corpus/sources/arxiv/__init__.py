"""Corpora of arXiv abstracts, and the client that fetches them."""
