"""Names of columns, as users type them."""

import difflib
import unicodedata
from collections.abc import Sequence

from basisfit.errors import InputError
from basisfit.messages import Note

# A message lists this many names of columns, which fill about a line or two.
_MAX_NAMES_LISTED = 12
# A name at least this similar to the one typed is suggested. It is difflib's default.
_MIN_SIMILARITY = 0.6


def first_names(names: Sequence[str]) -> str:
    """Return names joined by commas, with dots in place of the later ones if there are many."""
    shown = ", ".join(names[:_MAX_NAMES_LISTED])
    return f"{shown}, ..." if len(names) > _MAX_NAMES_LISTED else shown


def _folded(name: str) -> str:
    """Return a name without differences of case, spacing, underscores or encoding."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def matching_names(name: str, names: Sequence[str]) -> list[int]:
    """Return the position of `name`, or else of all names that differ only in case and spacing."""
    if name in names:
        return [names.index(name)]
    return [i for i, other in enumerate(names) if _folded(other) == _folded(name)]


def paired_names(wanted: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """Return the matches of each wanted name. T cannot stand for t where both are wanted."""
    return [
        [i for i in matching_names(name, names) if names[i] == name or names[i] not in wanted]
        for name in wanted
    ]


def _nearest_name(name: str, names: Sequence[str]) -> str | None:
    """Return the name that is most like `name`, or else the first that contains it."""
    typed = _folded(name)
    by_folded = {_folded(other): other for other in names}
    near = difflib.get_close_matches(typed, by_folded, n=1, cutoff=_MIN_SIMILARITY)
    if typed and not near:
        near = [other for other in by_folded if typed in other]
    return by_folded[near[0]] if near else None


def find_name(name: str, names: Sequence[str]) -> int:
    """Return the position of the column called `name`, or raise an error with the nearest name."""
    matches = matching_names(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        both = " and ".join(repr(names[i]) for i in matches)
        raise InputError(
            f"The name {name!r} fits the columns {both}. Type one of them exactly.",
            code="ambiguous-column",
        )
    nearest = _nearest_name(name, names)
    if nearest is not None:
        hint = f"Did you mean {nearest!r}?"
    else:
        hint = f"The columns are {first_names([repr(other) for other in names])}."
    raise InputError(f"There is no column {name!r}. {hint}", code="unknown-column")


def distinct_names(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[Note, ...]]:
    """Return the names with each repeat numbered (x, x_2, x_3), and a note for each change."""
    taken = set(names)
    last_number: dict[str, int] = {}
    result = []
    notes = []
    for position, name in enumerate(names, start=1):
        if name not in last_number:
            last_number[name] = 1
            result.append(name)
            continue
        renamed = name
        while renamed in taken:
            last_number[name] += 1
            renamed = f"{name}_{last_number[name]}"
        taken.add(renamed)
        result.append(renamed)
        text = f"The name {name!r} is repeated; column {position} is called {renamed!r}."
        notes.append(Note("repeated-name", text))
    return tuple(result), tuple(notes)


def split_names(values: Sequence[str] | None, known: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the distinct names in lists with commas. A `known` name keeps its own commas."""
    with_commas = {_without_spaces(name) for name in known if "," in name}
    names = []
    for value in values or ():
        parts = value.split(",")
        while parts:
            length = _parts_in_first_name(parts, with_commas)
            names.append(",".join(parts[:length]).strip())
            del parts[:length]
    return tuple(dict.fromkeys(name for name in names if name))


def _without_spaces(name: str) -> str:
    return "".join(name.split()).casefold()


def _parts_in_first_name(parts: list[str], with_commas: set[str]) -> int:
    """Return the most leading parts that together are a name with commas, or else 1."""
    if with_commas:
        for length in range(len(parts), 1, -1):
            if _without_spaces(",".join(parts[:length])) in with_commas:
                return length
    return 1
