"""What outputs/word.py takes from the reader."""

from marklearn.corpus.readers.word.package import main_part

__all__ = ["CHARACTERS", "UNSEEN", "main_part"]
CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
UNSEEN = {"del", "moveFrom", "Fallback"}
