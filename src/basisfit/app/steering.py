"""The heart of a tab: a table and the user's choices, and the fit that always follows from them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from shiny import reactive

from basisfit.api.first_look import FirstLook
from basisfit.app.answers import Summary
from basisfit.app.choices import FORMULA, Choices
from basisfit.app.jobs import Job
from basisfit.app.questions import Fit, Read
from basisfit.app.tab import Tab

FitJob = Job[Fit, Summary]
Held = TypeVar("Held")


def set_if_changed(value: reactive.Value[Held], new: Held) -> None:
    """Set a value without waking what depends on it, if it equals the one before."""
    with reactive.isolate():
        if value() != new:
            value.set(new)


def _for_table(old: Choices, before: FirstLook | None, table: FirstLook, is_same: bool) -> Choices:
    """Return the choices for a table that has just been read, or read again if it `is_same`.

    They stay if the columns do, as for the next of a day's runs. A typed formula is never lost.
    """
    if before is None or (before.names, before.numeric) != (table.names, table.numeric):
        is_typed = is_same and old.law == FORMULA
        guessed = replace(Choices.guessed(table), formula=old.formula)
        return replace(guessed, law=FORMULA, derive=old.derive) if is_typed else guessed
    sheets = {each.reading.get("sheet") for each in (before, table)}
    has_same_rows = is_same and len(sheets) == 1 and before.lines == table.lines
    return old if has_same_rows else replace(old, leave_out=(), reference="")


class Steering:
    """The `choices` and their `fit`.

    `constants` and `curve_names` are those of the last result. They outlast a refusal, so that the
    control which caused it can still be put right.
    """

    def __init__(
        self, tab: Tab, read: Callable[[], Read | None], table: Callable[[], FirstLook | None]
    ) -> None:
        self.read = read
        self.table: reactive.Value[FirstLook | None] = reactive.value(None)
        self.choices = reactive.value(Choices())
        self.left_out: reactive.Value[tuple[str, ...]] = reactive.value(())
        self.constants: reactive.Value[tuple[str, ...]] = reactive.value(())
        self.curve_names: reactive.Value[tuple[str, ...]] = reactive.value(())
        self.last_summary: Summary | None = None
        self._last_read: Read | None = None
        self._last_table: FirstLook | None = None
        self.fit: FitJob = Job(tab, self._question, "Fitting")

        # This runs before the job, which so never pairs a new table with the old choices.
        @reactive.effect(priority=3)
        @reactive.event(read, table, ignore_none=False)
        def _take_table() -> None:
            self._take(read(), table())

        @reactive.effect
        def _follow_left_out() -> None:
            set_if_changed(self.left_out, self.choices().leave_out)

        @reactive.effect
        def _remember_result() -> None:
            if summary := self.fit.answer():
                self.last_summary = summary
                set_if_changed(self.constants, summary.constants)
                set_if_changed(self.curve_names, summary.curve_names)

    def _take(self, read: Read | None, table: FirstLook | None) -> None:
        self.table.set(table)
        if read is None or table is None:
            return
        is_same = self._last_read is not None and self._last_read.source == read.source
        choices = _for_table(self.choices(), self._last_table, table, is_same)
        if not (choices.fixed or choices.shared):
            self.constants.set(())
        self.choices.set(choices)
        self._last_read, self._last_table = read, table

    def _question(self) -> Fit | None:
        read, table, choices = self.read(), self.table(), self.choices()
        if read is None or table is None or choices.missing():
            return None
        return choices.fit(read, table)
