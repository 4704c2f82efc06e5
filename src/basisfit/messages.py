"""Notes for the user, as records that every front can put in its own terms.

A note names an option through an `Option`, never by typing its flag. The command line then shows
`--target-range 0:`, and Python shows `target_range=(0, None)`.
"""

from collections.abc import Callable
from typing import Any, Self

import msgspec


class Option(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An option that a message names, by its keyword in Python, and any `value` to give it.

    A value is True for a switch, a number, a text, a list of names, a (low, high) range with None
    for an open end, or a dict of those.
    """

    name: str
    value: Any = None


Part = str | Option
# How one front writes an option.
Spelling = Callable[[Option], str]


def is_range(value: Any) -> bool:
    """Tell whether an option's value is a pair of ends, as opposed to a list of names."""
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and not any(isinstance(end, str) for end in value)


def _python_literal(value: Any) -> str:
    if isinstance(value, dict):
        items = (f"{key!r}: {_python_literal(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    # A range that was read back from a file is a list.
    return repr(tuple(value) if is_range(value) else value)


def as_keyword(option: Option) -> str:
    """Spell an option as a keyword argument."""
    if option.value is None:
        return f"{option.name}="
    return f"{option.name}={_python_literal(option.value)}"


class Note(str):
    """Something that the user should know, with the option that cures it.

    A note is a string, so it can be printed, searched and joined like one.

    Attributes
    ----------
    code : str
        A short, stable name for the kind of note, such as "gross-outlier".
    text : str
        The note as a plain string.
    option : str or None
        The keyword of the first option that the note names.

    Examples
    --------
    >>> import basisfit
    >>> y = [0.0, 1.1, 1.9, 3.2, 3.9, 5.1, 5.9, 7.0, 8.1, 8.9]
    >>> notes = basisfit.fit(range(10), y, method="linear").notes
    >>> [note.option for note in notes if note.code == "negative-interval"]
    ['target_range']
    """

    code: str
    parts: tuple[Part, ...]

    def __new__(cls, code: str, *parts: Part, spelling: Spelling = as_keyword) -> Self:
        """Join texts and options. A note among the `parts` keeps its own options."""
        flat = tuple(
            inner for part in parts for inner in (part.parts if isinstance(part, Note) else [part])
        )
        texts = (spelling(part) if isinstance(part, Option) else part for part in flat)
        note = super().__new__(cls, "".join(texts))
        note.code = code
        note.parts = flat
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        """Keep the text as it is spelled. Pickle restores the parts as attributes."""
        return self.code, self.text

    @property
    def text(self) -> str:
        """The note as a plain string."""
        return str(self)

    @property
    def option(self) -> str | None:
        """The keyword of the first option that the note names, if it names any."""
        return next((part.name for part in self.parts if isinstance(part, Option)), None)

    def spelled(self, spelling: Spelling) -> "Note":
        """Return the same note with its options written as another front writes them."""
        return Note(self.code, *self.parts, spelling=spelling)
