"""Which rows of a table can be fitted, and notes on those that are left out."""

from dataclasses import dataclass, field

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.tables.table import Column
from basisfit.wording import counted

# Enough of a label for the user to find it in the table.
_MAX_LABEL_CHARACTERS = 40


@dataclass(frozen=True)
class Extras:
    """Columns that shape a fit without being inputs. `left_out` is 1 in a row not to be fitted."""

    weights: Column | None = None
    groups: Column | None = None
    time: Column | None = None
    sigma: Column | None = None
    trials: Column | None = None
    input_sigmas: dict[str, Column] = field(default_factory=dict)
    left_out: Column | None = None

    @property
    def of_noise(self) -> list[Column]:
        """The columns that say how precise a row is."""
        given = [self.weights, self.sigma, self.trials, *self.input_sigmas.values()]
        return [column for column in given if column is not None]


class RowSelection:
    """The rows to `keep`, at first all of them, and `notes` on those that have been left out."""

    def __init__(self, rows: int) -> None:
        self.keep: Bools = np.ones(rows, bool)
        self.notes: list[Note] = []

    def pass_over(self, rows: Bools) -> None:
        """Leave out the rows that the user has named. The table has its own note on them."""
        if len(rows) != len(self.keep):
            raise InputError(
                f"There are {len(rows)} rows of inputs but {len(self.keep)} targets.",
                code="wrong-shape",
            )
        self.keep &= ~rows
        if not self.keep.any():
            raise InputError(
                "Every row is left out. Take some out of ", Option("leave_out"), ".", code="no-rows"
            )

    def require_value(self, column: Column, role: str) -> None:
        """Leave out the rows that have no value in a column. Errors call the column a `role`."""
        if len(column.values) != len(self.keep):
            raise InputError(
                f"There are {len(self.keep)} targets but {len(column.values)} {role}s.",
                code="wrong-shape",
            )
        self._leave_out(np.isnan(column.values), f"without a value of {column.name!r}")
        if not self.keep.any():
            raise InputError(
                f"No row has a value of the {role} {column.name!r}. Choose another.", code="no-rows"
            )

    def require_number(self, column: Column, role: str) -> None:
        """Leave out the rows that have no value in a column, and refuse a column of text."""
        if column.labels:
            example = column.labels[-1][:_MAX_LABEL_CHARACTERS]
            raise InputError(
                f"The {role} {column.name!r} holds text such as {example!r}, not numbers. "
                "Choose a numeric column, or name the text that means no value with ",
                Option("missing"),
                ".",
                code="wrong-column-kind",
            )
        self.require_value(column, role)

    def require_positive_weight(self, weights: Floats) -> None:
        """Leave out the rows of weight zero, and refuse negative weights."""
        if (weights[self.keep] < 0).any():
            raise InputError(
                "Some weights are negative. A weight is one over the row's variance, up to a "
                "common factor.",
                code="bad-weights",
            )
        self._leave_out(weights == 0, "of weight zero")
        if not self.keep.any():
            raise InputError(
                "All weights are zero. Give at least some rows a positive weight.",
                code="bad-weights",
            )

    def _leave_out(self, rows: Bools, reason: str) -> None:
        count = int((self.keep & rows).sum())
        self.keep &= ~rows
        if count:
            self.notes.append(Note("rows-left-out", f"Left out {counted(count, 'row')} {reason}."))


def select_rows(target: Column, extras: Extras) -> RowSelection:
    """Select the rows that have a target, and any positive weight, group and time that is asked."""
    selection = RowSelection(len(target.values))
    if extras.left_out is not None:
        selection.pass_over(extras.left_out.values == 1)
    selection.require_number(target, "target")
    if extras.weights is not None:
        selection.require_number(extras.weights, "weight")
    for sigma in (extras.sigma, *extras.input_sigmas.values()):
        if sigma is not None:
            selection.require_number(sigma, "sigma")
    if extras.trials is not None:
        selection.require_number(extras.trials, "trial count")
    if extras.groups is not None:
        selection.require_value(extras.groups, "group")
    if extras.time is not None:
        selection.require_number(extras.time, "time")
    if extras.weights is not None:
        selection.require_positive_weight(extras.weights.values)
    return selection
