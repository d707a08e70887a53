"""Which column, key or question holds the text, the label and so on."""

import re
from collections.abc import Collection

from marklearn.corpus.readers.parsing.source import ReadOptions
from marklearn.errors import InputError, suggest

# A role's own name wins over its synonyms.
SYNONYMS = {
    "id": {"textid", "docid", "documentid"},
    "text": {"body", "content", "message", "document", "review", "tweet", "sentence", "abstract"},
    "label": {"labels", "class", "category", "sentiment"},
    "rationales": {"rationale", "highlights", "highlight", "phrases", "selectedtext"},
    "annotator": {"annotatorid", "rater", "coder", "labeler", "labeller"},
}
_NAMES_LISTED = 20


def plain(name: object) -> str:
    """Normalise a column's name, so that "Selected text" equals "selected_text"."""
    return re.sub(r"[\s_\ufeff-]", "", str(name)).casefold()


def flag(role: str, options: ReadOptions) -> str | None:
    return getattr(options, f"{role}_column")


def named(role: str, names: Collection[str], options: ReadOptions) -> str | None:
    """Return the name that the role's flag asks for, if the flag is given."""
    if (given := flag(role, options)) is None or given in names:
        return given
    if found := [name for name in names if plain(name) == plain(given)]:
        return only(role, found)
    advice = suggest(given, names) if names else "Leave that flag out."
    raise InputError(f'--{role}-column names "{given}", which is not there. {advice}')


def candidates(role: str, names: Collection[str], options: ReadOptions) -> list[str]:
    if (given := named(role, names, options)) is not None:
        return [given]
    taken = {plain(name) for other in SYNONYMS if (name := flag(other, options))}
    free = [name for name in names if plain(name) not in taken]
    own = [role] if role in free else [name for name in free if plain(name) == role]
    return own or [name for name in free if plain(name) in SYNONYMS[role]]


def only(role: str, found: Collection[str]) -> str | None:
    if len(found) > 1:
        raise InputError(ambiguity(role, found))
    return next(iter(found), None)


def ambiguity(role: str, found: Collection[str]) -> str:
    return f"any of {listed(found)} could hold the {role}. Name one with --{role}-column."


def choose(role: str, names: Collection[str], options: ReadOptions) -> str | None:
    """Pick among names that are all fit for the role, such as a task's questions."""
    return only(role, candidates(role, names, options) or names)


def no_text(names: Collection[str]) -> InputError:
    return InputError(
        f'nothing is named "text" (found: {listed(names) or "no names"}). '
        "Say where the text is with --text-column."
    )


def listed(names: Collection[str]) -> str:
    shown = [f'"{" ".join(name.split())[:40]}"' for name in list(names)[:_NAMES_LISTED]]
    return ", ".join(shown) + (" and more" if len(names) > _NAMES_LISTED else "")
