"""Recognising an unnamed column that only numbers or names the rows, as pandas and R write."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from basisfit.tables.cells.numerals import floats
from basisfit.tables.cells.survey import Survey, stripped

# No name at all, or one that pandas makes up for its index.
_NO_NAME = re.compile(r"|Unnamed: 0|__index_level_0__")


def find_index(
    names: Sequence[str], surveys: Sequence[Survey], head: pl.DataFrame, *, first: int, last: int
) -> int | None:
    """Return the position of the index, which is the `first` or the `last` column if there is one.

    `head` holds the first block of rows.
    """
    for position in (first, last):
        if not _NO_NAME.fullmatch(names[position]):
            continue
        cells = head[:, position]
        # An unnamed last column is more often remarks or data, unless it counts the rows.
        is_plausible = position == first or names[position] or _counts_rows(cells)
        if is_plausible and _names_rows(cells, surveys[position]):
            return position
    return None


def _names_rows(cells: pl.Series, survey: Survey) -> bool:
    """Tell whether a column only tells rows apart. Dates, years and measurements say more."""
    if cells.null_count() or stripped(cells).n_unique() < len(cells):
        return False
    if not survey.numbers:
        return not survey.any_order_dates and not survey.clocks
    values = floats(stripped(cells))
    if not np.all((values >= 0) & (values == np.floor(values))):
        return False
    # An even run that does not count the rows, such as years, is data.
    return _counts_rows(cells) or len(np.unique(np.diff(values))) != 1


def _counts_rows(cells: pl.Series) -> bool:
    values = floats(stripped(cells))
    return bool(values[0] in (0, 1) and np.all(np.diff(values) == 1))
