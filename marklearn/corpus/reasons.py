"""Why a prediction has no label. A served model imports these, and has none of the readers."""

LOW_CONFIDENCE, UNLIKE_ANY, UNPROVEN = "low confidence", "unlike any class", "unproven class"
NONE_OF_THESE, NO_ANSWER, EMPTY = "none of these", "no answer", "empty text"
UNREADABLE = "unreadable"
# What people call the class of the documents that fit no other.
CATCH_ALLS = (
    *("other", "others", "none", NONE_OF_THESE),
    *("neither", "irrelevant", "misc", "miscellaneous"),
)
