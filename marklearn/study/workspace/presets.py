"""The studies that `marklearn init --preset` makes: what each changes in params.yaml."""

from typing import Any

from marklearn.encoders import TFIDF
from marklearn.learners import METHODS


def _cards(*names: str) -> dict[str, Any]:
    return {"fetch.datasets": {name: f"marklearn/datasets/{name}.toml" for name in names}}


_PAPERS_PROTOCOL = _cards("asrs", "imdb", "aivscr") | {
    "train.budgets": list(range(10, 311, 20)),
    "train.drop_large_budgets": True,
}
_PAPERS_LIMITS = {"encode.max_tokens": 48, "train.max_sentences": 64}
_PAPERS_MODEL = {
    **_PAPERS_LIMITS,
    "encode.encoder": "google-bert/bert-base-uncased",
    "encode.pooling": "cls",
    "train.finetune": "all",
    "train.epochs": 10,
    "train.batch_documents": 1,
    "train.validation_ratio": 0,
}
_PAPERS_FIGURE = {
    **_cards("asrs", "imdb", "aivscr"),
    "train.methods": ["lwr-rc", "rb-wavg", "labels-only"],
    "train.budgets": [10, 30, 110],
    "train.seeds": [0, 1, 2],
    "train.lambdas": [0.25],
}
_WITHOUT_FROZEN_VECTORS = [
    name for name, method in METHODS.items() if method.tunes or method.reads != "sentences"
]
_MAIN_METHODS = ["lwr-rc", "auto", "labels-only"]
_NDAS = ("nda-solicitation", "nda-retention", "nda-provisions")
_OTHER_TASKS = (
    "terms-en",
    "terms-de",
    "laptop-support",
    "laptop-topics",
    "privacy-policies",
    "exploration",
    "hatebr",
)
_ANSWERS = "llm-answers/{dataset}.jsonl"

# By "group.key".
PRESETS: dict[str, dict[str, Any]] = {
    "sample": {},
    "paper": {**_PAPERS_PROTOCOL, "train.methods": list(METHODS)},
    "paper-gpu": {
        **_PAPERS_PROTOCOL,
        **_PAPERS_MODEL,
        "train.methods": _WITHOUT_FROZEN_VECTORS,
        "train.cells_per_gpu": 12,
    },
    "paper-laptop": {
        **_PAPERS_FIGURE,
        **_PAPERS_LIMITS,
        "train.finetune": 1,
        "train.encoder_learning_rate": 2e-4,
        "train.max_tuning_steps": 440,
        "train.decay": True,
        # They are scored, and nothing is chosen on them.
        "train.validation_documents": 20,
    },
    "bert": {**_PAPERS_FIGURE, **_PAPERS_MODEL},
    "zaidan": {
        **_cards("imdb-zaidan"),
        "encode.encoder": TFIDF,
        "train.methods": ["ra-svm", "svm"],
        "split.cross_validate": ["imdb-zaidan"],
        "split.validation": 0,
        # A fold leaves about 1,600, and near-copies make the folds a little uneven.
        "train.budgets": [800, 1590],
        "experiments.highlighted": [100, 200, 400],
        "experiments.highlighted_at": [800, 1590],
        "experiments.lazy_shares": [0.25],
        "experiments.lazy_at": [800],
        "report.baselines": ["svm"],
        "report.targets": [0.85, 0.9],
    },
    "suite": {
        **_cards(*_NDAS, *_OTHER_TASKS),
        "split.groups": dict.fromkeys(("terms-en", "terms-de", "privacy-policies"), "group"),
        "split.cross_validate": list(_NDAS),
        "train.methods": ["auto", "auto-plain", "labels-only"],
        "train.budgets": [10, 30, 100],
        "train.drop_large_budgets": True,
        "report.measure": "macro_f1",
        "report.targets": [0.5, 0.6, 0.7, 0.8],
    },
    "teacher": {
        **_cards("laptop-support", "laptop-topics", "exploration", "terms-en", "privacy-policies"),
        "split.groups": dict.fromkeys(("terms-en", "privacy-policies"), "group"),
        "split.only_in": _ANSWERS,
        "encode.precision": "int8",
        "train.teacher": _ANSWERS,
        "train.methods": ["student", "student-plain", "teacher"],
        "train.budgets": [30, 100, 200],
        "report.measure": "macro_f1",
        "report.baselines": ["teacher"],
        "report.targets": [0.6, 0.7, 0.8, 0.9],
        "report.answer_budget": 100,
        "report.caveat": "Model-labelled teacher: its answers and quotes are a language model's.",
    },
    "classes": {
        **_cards("tweets", "hallmarks"),
        "train.methods": _MAIN_METHODS,
        "train.budgets": [30, 110, 310],
        "report.targets": [0.4, 0.5, 0.6, 0.7],
    },
    "yelp-hat": {
        **_cards("yelp-hat"),
        "train.methods": _MAIN_METHODS,
        "train.budgets": [10, 30, 110],
        "report.targets": [0.8, 0.85, 0.9, 0.95],
    },
    # It has a graph and a params.yaml of its own, in marklearn/study/screening.
    "screening": {"screening.seeds": [0, 1, 2, 3, 4]},
    "selection": {
        **_cards("asrs", "imdb"),
        "train.methods": ["auto"],
        "train.budgets": list(range(10, 51, 5)),
        "experiments.selection": ["auto"],
        "report.baselines": [],
    },
}
