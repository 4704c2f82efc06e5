"""What the reader has to tell: notes, and ambiguities that only the user can settle."""

from collections.abc import Callable, Mapping, Sequence

from basisfit.errors import InputError
from basisfit.messages import Note, Option, Part

# The reading options that exist for data in memory too. The others describe a file.
OPTIONS_IN_MEMORY = frozenset({"missing", "categorical"})
# A message shows no more of a cell than this, so that it stays readable.
MAX_QUOTED_CHARACTERS = 40


class Remarks:
    """A collector of notes, which keeps each note once.

    Remarks on a column that is not `used` are dropped. An ambiguity is an error if the reading is
    `strict`, and otherwise a note.
    """

    def __init__(self, strict: bool = False, used: Callable[[str], bool] | None = None) -> None:
        self._strict = strict
        self._used = used
        self._seen: set[Note] = set()
        self._pending: list[Note] = []

    def add(self, note: Note) -> None:
        """Keep a finished note, unless it has been made before."""
        if note not in self._seen:
            self._seen.add(note)
            self._pending.append(note)

    def note(
        self, code: str, finding: str, *, cure: Sequence[Part] = (), column: str | None = None
    ) -> None:
        """Note a finding about `column`, or about the whole table, and any way to change it."""
        if not self._matters(column):
            return
        if cure and self._can_apply(cure):
            self.add(Note(code, finding, " ", *cure))
        else:
            self.add(Note(code, finding))

    def ambiguity(
        self,
        code: str,
        finding: str,
        *,
        guess: str,
        cure: Sequence[Part],
        column: str | None = None,
    ) -> None:
        """Report that `column`, or the whole table, can be read in more than one way."""
        if not self._matters(column):
            return
        if not self._can_apply(cure):
            cure = ["Convert the column to numbers or dates first."]
        if self._strict:
            raise InputError(finding, " ", *cure, code=code)
        self.note(code, f"{finding} {guess}", cure=cure)

    def use_alike(self, series: Mapping[str, str]) -> None:
        """Count a column as used if the `series` is, of which it is a replicate."""
        if used := self._used:
            self._used = lambda name: used(name) or used(series.get(name) or name)

    def take(self) -> tuple[Note, ...]:
        """Return the notes that no earlier call has returned."""
        fresh = tuple(self._pending)
        self._pending.clear()
        return fresh

    def _matters(self, column: str | None) -> bool:
        return column is None or self._used is None or self._used(column)

    def _can_apply(self, cure: Sequence[Part]) -> bool:
        """Tell whether the user can give the options that a cure names. A file has them all."""
        return True


class MemoryRemarks(Remarks):
    """Remarks on data in memory, which leave out the cures that exist only for files."""

    def _can_apply(self, cure: Sequence[Part]) -> bool:
        return all(part.name in OPTIONS_IN_MEMORY for part in cure if isinstance(part, Option))


def quoted(cell: str) -> str:
    """Return a cell as a message shows it: short, and with control characters escaped."""
    if len(cell) > MAX_QUOTED_CHARACTERS:
        cell = cell[: MAX_QUOTED_CHARACTERS - len("...")] + "..."
    return repr(cell)
