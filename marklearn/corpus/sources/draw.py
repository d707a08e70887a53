"""A fixed draw of small splits from a large corpus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document
from marklearn.files import json_digest


def draw(documents: Sequence[Document], sizes: Mapping[str, int]) -> list[Document]:
    """Splits of these sizes, each with the corpus's mix of labels. No text is drawn twice."""
    by_label: dict[object, dict[str, Document]] = defaultdict(dict)
    seen = set()
    for document in sorted(documents, key=lambda document: str(document.id)):
        # Ordered by a hash, so the draw depends on neither file order nor a library's generator.
        if (key := json_digest(text_key(document.text))) not in seen:
            seen.add(key)
            by_label[document.label][key] = document

    # Each label is spread evenly along one queue, so that any stretch of it is stratified.
    queue = []
    for group in by_label.values():
        keys = sorted(group)
        # Without it, rare sets of labels would all stand at the same place.
        shift = int(json_digest(keys[0])[:8], 16) / 16**8
        queue += [((rank + shift) / len(keys), group[key]) for rank, key in enumerate(keys)]
    queue.sort(key=lambda entry: entry[0])
    splits = [split for split, size in sizes.items() for _ in range(size)]
    return [replace(each, split=split) for (_, each), split in zip(queue, splits, strict=False)]
