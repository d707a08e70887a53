"""Which column, key or question holds the text, the label and so on."""

import re
from collections.abc import Collection, Sequence

from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.errors import InputError, suggest

# A role's own name wins over its synonyms.
SYNONYMS = {
    "id": {"textid", "docid", "documentid"},
    "text": {"body", "content", "message", "document", "review", "tweet", "sentence", "abstract"},
    "label": {"labels", "class", "category", "sentiment"},
    "rationales": {"rationale", "highlights", "highlight", "phrases", "selectedtext"},
    "annotator": {"annotatorid", "rater", "coder", "labeler", "labeller"},
}
# As the literature databases and reference managers name them.
TITLES = ("title", "articletitle", "documenttitle", "primarytitle", "ti")
ABSTRACTS = ("abstract", "abstractnote", "ab")
DOIS = ("doi", "di")
# The columns that are joined unaided.
_PAIRS = ((TITLES, ABSTRACTS), (("subject",), ("body",)))
_NAMES_LISTED = 20


def plain(name: object) -> str:
    """Normalise a column's name, so that "Selected text" equals "selected_text"."""
    return re.sub(r"[\s_\ufeff-]", "", str(name)).casefold()


def first_named(spellings: Sequence[str], names: Collection[str]) -> str | None:
    by_plain = {plain(name): name for name in names}
    return next((by_plain[each] for each in spellings if each in by_plain), None)


def is_title(name: str) -> bool:
    return plain(name) in (*TITLES, "subject", "headline", "heading")


def flag(role: str, options: ReadOptions) -> str | None:
    """Return the name that the role's flag gives. Of several text columns it is the main one."""
    if role == "text":
        return main_column(options.text_columns) if options.text_columns else None
    return getattr(options, f"{role}_column")


def main_column(names: Sequence[str]) -> str:
    """Return the text column that offsets count in: one named like a text, or else the last."""
    usual = [name for name in names if plain(name) in (*SYNONYMS["text"], *ABSTRACTS)]
    return first_named(["text"], names) or (usual or names)[-1]


def is_off(role: str, options: ReadOptions) -> bool:
    """Tell whether the role's flag says that no column has it."""
    return role != "text" and flag(role, options) in ("none", "None", "")


def named(role: str, names: Collection[str], options: ReadOptions) -> str | None:
    """Return the name that the role's flag asks for, if the flag is given."""
    given = flag(role, options)
    return None if given is None or is_off(role, options) else find(role, given, names)


def find(role: str, given: str, names: Collection[str]) -> str:
    found = [given] if given in names else [name for name in names if plain(name) == plain(given)]
    if (name := only(role, found)) is not None:
        return name
    advice = suggest(given, names) if names else "Leave that flag out."
    raise InputError(f'--{role}-column names "{given}", which is not there. {advice}')


def candidates(role: str, names: Collection[str], options: ReadOptions) -> list[str]:
    if is_off(role, options):
        return []
    if (given := named(role, names, options)) is not None:
        return [given]
    free = _free(names, options)
    own = [role] if role in free else [name for name in free if plain(name) == role]
    return own or [name for name in free if plain(name) in SYNONYMS[role]]


def _free(names: Collection[str], options: ReadOptions) -> list[str]:
    flags = [*options.text_columns, *(flag(role, options) for role in SYNONYMS)]
    taken = {plain(name) for name in flags if name}
    return [name for name in names if plain(name) not in taken]


def usual_texts(names: Collection[str]) -> list[str]:
    """Return a title and its abstract, a subject and its body, or a citation's title alone."""
    if first_named(["text"], names):
        return []
    for pair in _PAIRS:
        if len(found := [it for each in pair if (it := first_named(each, names))]) == 2:
            return found
    title = first_named(TITLES, names)
    return [title] if title and first_named((*DOIS, "pmid"), names) else []


def joined_texts(names: Collection[str], source: Source) -> list[str]:
    """Return the columns that the flags name or that usually make a text. There may be none."""
    options = source.options
    if options.text_columns:
        return [find("text", given, names) for given in options.text_columns]
    found = usual_texts(_free(names, options))
    if candidates("text", names, options) and (len(found) < 2 or not options.join_title):
        return []
    if len(found) == 1:
        source.note("titles", "it has no abstracts, so only the titles are read. RIS has them.")
    elif found:
        source.note(
            "joined", f'the text is "{found[0]}" and "{found[1]}" joined. --text-column picks one.'
        )
    return found


def only(role: str, found: Collection[str]) -> str | None:
    if len(found) > 1:
        raise InputError(ambiguity(role, found))
    return next(iter(found), None)


def ambiguity(role: str, found: Collection[str]) -> str:
    return f"any of {listed(found)} could hold the {role}. Name one with --{role}-column."


def choose(role: str, names: Collection[str], options: ReadOptions) -> str | None:
    """Pick among names that are all fit for the role, such as a task's questions."""
    if is_off(role, options):
        return None
    return only(role, candidates(role, names, options) or names)


def no_text(names: Collection[str]) -> InputError:
    return InputError(
        f'nothing is named "text" (found: {listed(names) or "no names"}). '
        "Say where the text is with --text-column."
    )


def listed(names: Collection[str]) -> str:
    shown = [f'"{" ".join(name.split())[:40]}"' for name in list(names)[:_NAMES_LISTED]]
    return ", ".join(shown) + (" and more" if len(names) > _NAMES_LISTED else "")
