"""Names of columns, as users type them."""

import difflib
import unicodedata
from collections.abc import Sequence

from basisfit.errors import InputError
from basisfit.messages import Note


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def matching_names(name: str, names: Sequence[str]) -> list[int]:
    """Positions of `name`: the exact match, or else all that differ only in case and spacing."""
    if name in names:
        return [names.index(name)]
    return [i for i, other in enumerate(names) if _plain(other) == _plain(name)]


def paired_names(wanted: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """The matches of each wanted name. T cannot stand for t where both are wanted."""
    return [
        [i for i in matching_names(name, names) if names[i] == name or names[i] not in wanted]
        for name in wanted
    ]


def find_name(name: str, names: Sequence[str]) -> int:
    """The position of the column called `name`, or an error that suggests the nearest."""
    matches = matching_names(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        both = " and ".join(repr(names[i]) for i in matches)
        raise InputError(
            f"The name {name!r} fits the columns {both}. Type one of them exactly.",
            code="ambiguous-column",
        )
    plain = {_plain(other): other for other in names}
    near = difflib.get_close_matches(_plain(name), plain, n=1, cutoff=0.6)
    near = near or [other for other in plain if _plain(name) and _plain(name) in other]
    if near:
        raise InputError(
            f"There is no column {name!r}. Did you mean {plain[near[0]]!r}?", code="unknown-column"
        )
    listed = ", ".join(repr(other) for other in names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(
        f"There is no column {name!r}. The columns are {listed}.", code="unknown-column"
    )


def distinct_names(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[Note, ...]]:
    """`names` with each repeat numbered (x, x_2, x_3), and a note for each name that changes."""
    taken, last_number = set(names), dict[str, int]()
    result, notes = [], []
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
    """The names in repeated flags and comma lists. A `known` name keeps its commas."""

    def plain(name: str) -> str:
        return "".join(name.split()).casefold()

    whole = {plain(name) for name in known if "," in name}
    names = []
    for value in values or ():
        parts = value.split(",")
        while parts:
            lengths = range(len(parts), 1, -1) if whole else ()
            length = next((n for n in lengths if plain(",".join(parts[:n])) in whole), 1)
            names.append(",".join(parts[:length]).strip())
            del parts[:length]
    return tuple(dict.fromkeys(name for name in names if name))
