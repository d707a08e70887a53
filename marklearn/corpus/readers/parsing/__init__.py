"""What several formats share: encodings, JSON, tables, offsets and marks."""
