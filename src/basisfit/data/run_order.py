"""The column of a run sheet that numbers the runs. It is no factor, but may show a drift."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.tables.table import Column, Table

# This covers "run", and "RunOrder", "Run #" and the like, as other programs write it.
_NAMES_THE_RUN = re.compile(r"run[ _.]*(order|no|nr|num|number|#)?\.?", re.IGNORECASE)
# Those programs also number the runs as they stood before they were shuffled.
_NAMES_THE_STANDARD_ORDER = re.compile(r"std|(std|standard)[ _.]*order", re.IGNORECASE)


class RunOrder(NamedTuple):
    """The column's `name`, and the number of the run in each of the table's rising `lines`."""

    name: str
    lines: Ints
    numbers: Floats

    def at(self, lines: Ints) -> Floats:
        """Return the numbers of the runs in some of the lines."""
        return self.numbers[np.searchsorted(self.lines, lines)]


def _is_numbering(column: Column, names: re.Pattern[str]) -> bool:
    """Tell whether a column of such a name gives each row a whole number of its own."""
    if column.kind != "number" or not names.fullmatch(column.name.strip()):
        return False
    known = column.values[~np.isnan(column.values)]
    return bool((known == np.rint(known)).all()) and 0 < len(known) == len(np.unique(known))


def numbers_the_runs(column: Column) -> bool:
    """Tell whether a column numbers the runs, as they were made or in their standard order."""
    return _is_numbering(column, _NAMES_THE_RUN) or _is_numbering(column, _NAMES_THE_STANDARD_ORDER)


def run_order_in(table: Table, but: Sequence[Column]) -> RunOrder | None:
    """Return the order of the runs, if a column has it that is not one of those set aside."""
    for column in table.columns:
        if column not in but and _is_numbering(column, _NAMES_THE_RUN):
            lines = np.arange(table.rows) + 1 if table.lines is None else table.lines
            # A table that was wide has several rows in a line, and stacked files share lines.
            if (np.diff(lines) > 0).all():
                return RunOrder(column.name, lines, column.values)
    return None
