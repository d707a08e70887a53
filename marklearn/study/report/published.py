"""The figures of the LwR-RC paper, and the conditions that it measured them under."""

from collections.abc import Mapping
from dataclasses import dataclass

CITATION = (
    "Wang, Sharma and Bilgic (2022), “Ranking-Constrained Learning with Rationales for Text "
    "Classification”"
)
ENCODER, EPOCHS, MAX_SENTENCES, MAX_TOKENS = "bert-base-uncased", 10, 64, 48
LWR_RC, RB_WAVG, LABELS_ONLY = "LwR-RC", "RB-WAVG-BERT", "Labels-only BERT"
# Our method that stands closest to each.
COUNTERPARTS = {LWR_RC: "lwr-rc", RB_WAVG: "rb-wavg", LABELS_ONLY: "labels-only"}
BUDGETS = tuple(range(10, 211, 20))
TARGETS = (0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
# Its appendix goes on to this budget. None stands for a target not reached by then.
LAST_BUDGET = 310


@dataclass(frozen=True)
class Published:
    # Per cent, at each of BUDGETS.
    accuracy: Mapping[str, tuple[float, ...]]
    # For each of TARGETS.
    documents_needed: Mapping[str, tuple[int | None, ...]]
    documents: str
    sentences_per_document: float
    rationale_sentences_per_document: float
    rationale_share: float
    # For each annotator: rationales and words a document, and the share overlapping the other's.
    agreement: tuple[tuple[float, float, float], ...] = ()


PUBLISHED = {
    "ASRS": Published(
        accuracy={
            LWR_RC: (63.57, 77.24, 81.33, 82.86, 85.0, 85.92, 85.2, 84.8, 84.8, 85.0, 85.61),
            RB_WAVG: (58.88, 63.47, 68.98, 71.73, 75.61, 73.88, 76.43, 77.86, 79.29, 79.9, 80.92),
            LABELS_ONLY: (
                58.98,
                60.2,
                67.45,
                70.2,
                68.67,
                70.41,
                72.96,
                71.53,
                73.16,
                72.24,
                72.04,
            ),
        },
        documents_needed={
            LWR_RC: (12, 19, 27, 44, 90, None),
            RB_WAVG: (36, 57, 87, 192, None, None),
            LABELS_ONLY: (43, 69, None, None, None, None),
        },
        documents="386 / 196 / 196",
        sentences_per_document=15.3,
        rationale_sentences_per_document=2.4,
        rationale_share=0.190,
    ),
    "IMDb": Published(
        accuracy={
            LWR_RC: (71.73, 84.27, 86.7, 87.6, 88.2, 89.1, 88.67, 89.43, 89.3, 89.77, 89.47),
            RB_WAVG: (66.03, 68.9, 78.43, 80.77, 83.93, 87.13, 88.77, 89.47, 89.23, 89.0, 90.13),
            LABELS_ONLY: (64.1, 68.13, 74.63, 79.3, 83.33, 82.8, 84.67, 85.03, 86.47, 85.7, 86.43),
        },
        documents_needed={
            LWR_RC: (5, 9, 15, 23, 36, 220),
            RB_WAVG: (9, 32, 43, 63, 97, 208),
            LABELS_ONLY: (14, 36, 52, 73, 148, None),
        },
        documents="600 / 600 / 600",
        sentences_per_document=33.7,
        rationale_sentences_per_document=7.9,
        rationale_share=0.257,
    ),
    "AIvsCR": Published(
        accuracy={
            LWR_RC: (84.02, 90.2, 91.62, 92.04, 92.3, 93.22, 92.94, 93.8, 93.06, 93.08, 93.48),
            RB_WAVG: (77.32, 85.88, 88.94, 89.82, 90.92, 91.8, 92.04, 92.84, 92.68, 92.54, 93.02),
            LABELS_ONLY: (80.44, 85.26, 88.66, 89.2, 89.8, 90.92, 91.78, 92.52, 92.1, 92.58, 92.82),
        },
        documents_needed={
            LWR_RC: (2, 3, 5, 8, 13, 29),
            RB_WAVG: (4, 6, 8, 10, 28, 73),
            LABELS_ONLY: (5, 7, 8, 10, 28, 93),
        },
        documents="394 / 1,000 / 1,000",
        sentences_per_document=8.5,
        rationale_sentences_per_document=2.5,
        rationale_share=0.305,
        agreement=((3.8, 17.4, 0.640), (8.4, 31.3, 0.305)),
    ),
}
