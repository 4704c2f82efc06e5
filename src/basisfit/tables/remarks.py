"""What the reader has to tell: notes, and doubts that only the user can settle."""

from collections.abc import Callable

from basisfit.errors import InputError


class Remarks:
    """Collects notes, each once. A doubt is an error if the reading is strict and it matters."""

    def __init__(self, strict: bool = False, used: Callable[[str], bool] | None = None) -> None:
        self._strict = strict
        self._used = used
        self._delivered: dict[str, bool] = {}

    def note(self, text: str) -> None:
        self._delivered.setdefault(text, False)

    def matters(self, column: str | None) -> bool:
        return column is None or self._used is None or self._used(column)

    def note_on(self, column: str, text: str) -> None:
        """A note that is only noise if the column is not used."""
        if self.matters(column):
            self.note(text)

    def doubt(self, column: str | None, why: str, guess: str, cure: str) -> None:
        """Report an ambiguity in `column`, or in the whole table if that is None."""
        if not self.matters(column):
            return
        if self._strict:
            raise InputError(f"{why} {cure}")
        self.note(f"{why} {guess} {cure}")

    def take(self) -> tuple[str, ...]:
        """The notes that no earlier call has returned."""
        fresh = tuple(text for text, delivered in self._delivered.items() if not delivered)
        self._delivered = dict.fromkeys(self._delivered, True)
        return fresh


class MemoryRemarks(Remarks):
    """The options that settle a doubt about a file do not exist for data in memory."""

    def doubt(self, column: str | None, why: str, guess: str, cure: str) -> None:
        super().doubt(column, why, guess, "Convert the column to numbers or dates first.")

    def note(self, text: str) -> None:
        super().note(". ".join(part for part in text.split(". ") if "--" not in part) or text)


def quoted(cell: str) -> str:
    """A cell as a message shows it: short, and with control characters escaped."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
