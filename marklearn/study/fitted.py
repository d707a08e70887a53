"""A method fitted to some of the pool, which an unbalanced order may leave short of classes."""

from dataclasses import dataclass, replace

import numpy as np

from marklearn.encoders.base import Encoder
from marklearn.encoders.encoded import EncodedCorpus, encode_documents
from marklearn.learners import fit
from marklearn.learners.base import Predictor, Task
from marklearn.learners.scores import decide


@dataclass(frozen=True)
class Fitted:
    # None if the training documents are all of one class.
    predictor: Predictor | None
    reader: Encoder
    # The positions in the task's classes of those that it knows.
    known: np.ndarray
    multi_label: bool

    @classmethod
    def of(cls, method: str, task: Task) -> "Fitted":
        known = np.arange(len(task.classes))
        if not task.multi_label:
            known = np.unique(task.targets(task.train))
        if len(known) < len(task.classes):
            held_out = task.validation
            if held_out:
                rows = np.flatnonzero(np.isin(task.targets(held_out), known))
                held_out = held_out.take(rows.tolist()) or None
            task = replace(task, classes=[task.classes[i] for i in known], validation=held_out)  # type: ignore[call-overload]
        if len(known) == 1 and not task.multi_label:
            return cls(None, task.train.encoder, known, task.multi_label)
        predictor = fit(method, task)
        reader = predictor.reader(task.train.encoder, task.device)
        return cls(predictor, reader, known, task.multi_label)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        """[documents, known classes]."""
        if self.predictor is None:
            return np.ones((len(corpus), 1))
        if self.reader is not corpus.encoder:
            corpus = encode_documents(self.reader, corpus.documents)
        return self.predictor.probabilities(corpus)

    def predict(self, corpus: EncodedCorpus) -> np.ndarray:
        """In the form of `Task.targets`."""
        decided = decide(self.probabilities(corpus), self.multi_label)
        return decided if self.multi_label else self.known[decided]
