"""Which columns are no use as inputs, and which look too good."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.encoder import span, varies
from basisfit.data.run_order import numbers_the_runs
from basisfit.messages import Note, Option, Part
from basisfit.tables.table import Column

_NAMES_A_ROW = re.compile(
    r"(^|[^a-z])(id|uid|uuid|index|idx|key|serial|row|rownames|unnamed)([^a-z]|$)"
    r"|^(run|case|sample|record|obs|observation|specimen|test|trial|part|order)?[ _.]*"
    r"(no|nr|num|number|#)?\.?$"
)
_NAMES_A_QUANTITY = re.compile(
    r"time|sec|minute|hour|day|week|month|year|step|cycle|age|period|^[a-z]_?\d*$"
)
_SUMMARY = re.compile(r"(?i)(sub-?)?total|sum|mean|average|avg|sd|std|st\.? ?dev|sem")
# Only columns that agree on this many first rows are compared in full.
_ROWS_TO_PRESELECT_COPIES = 64
# Among fewer values than these, labels all differ and numbers count upwards by chance.
_MIN_LABELS_OF_IDENTIFIER = 10
_MIN_NUMBERS_OF_IDENTIFIER = 5
# Labels are identifiers if more than this share are distinct.
_DISTINCT_SHARE_OF_LABELS = 0.9
# Numbers under a name such as "id" need only this share.
_DISTINCT_SHARE_OF_NAMED_NUMBERS = 0.5
# In the search for copies, this marks a gap. It lies outside the [-1, 1] of scaled numbers.
_GAP_MARK = 9.0
# Labels are numbered from here, above that mark.
_FIRST_LABEL_MARK = 10.0
# An input gives the target away if their correlation is above this.
_LEAK_CORRELATION = 0.995
# The correlation is measured on about this many rows at most, which bounds its cost.
_MAX_LEAK_ROWS = 5_000
# In fewer rows, so high a correlation is unremarkable.
_MIN_LEAK_ROWS = 20
# A slipped decimal point moves a value tenfold, of which half shows beyond an even spread.
_FAR_RATIO = 5
# Typing errors are few: at most this many distinct values,
_MAX_FAR_VALUES = 3
# one among this many distinct values,
_VALUES_PER_FAR_VALUE = 8
# and, where they repeat, one among this many rows.
_ROWS_PER_FAR_ROW = 50
# Up to this many other labels may be a scale, such as low and high, in which "average" is a level.
_MAX_LABELS_OF_SCALE = 4


def _present(column: Column) -> Floats:
    return column.values[~np.isnan(column.values)]


def _is_identifier(column: Column) -> bool:
    """Tell whether a column only tells rows apart, by its name or by its values."""
    if numbers_the_runs(column):
        return True
    values = _present(column)
    if column.kind == "category":
        return len(values) >= _MIN_LABELS_OF_IDENTIFIER and len(
            np.unique(values)
        ) > _DISTINCT_SHARE_OF_LABELS * len(values)
    if (
        column.kind != "number"
        or len(values) < _MIN_NUMBERS_OF_IDENTIFIER
        or (values != np.rint(values)).any()
    ):
        return False
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower().strip()
    if _NAMES_A_ROW.search(name):
        return len(np.unique(values)) >= _DISTINCT_SHARE_OF_NAMED_NUMBERS * len(values)
    counts_rows = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(counts_rows) and not _NAMES_A_QUANTITY.search(name)


def _unit_free(column: Column, rows: slice) -> Floats:
    """Return values that are the same for two columns that differ only in units or in labels."""
    values = column.values[rows]
    present = ~np.isnan(values)
    if not present.any():
        return np.full(len(values), _GAP_MARK)
    if column.labels:
        _, first, level = np.unique(values, return_index=True, return_inverse=True)
        return first[level] + _FIRST_LABEL_MARK
    center, scale = span(values[present])
    z = (values - center) / (scale or 1)
    if scale:
        # A unit may also reverse the direction, so the first value far from the middle sets it.
        z *= np.sign(z[np.abs(z) > 0.5][0])
    return np.where(present, z, _GAP_MARK)


def unusable(columns: Sequence[Column], *, trusted: bool) -> dict[int, Note]:
    """Return the positions of the columns to leave out, each with a note that says why.

    Columns that the user chose, and an only input, are `trusted` to be no identifiers.
    """
    notes: dict[int, Note] = {}
    for position, column in enumerate(columns):
        if reason := _why_uninformative(column, trusted=trusted):
            notes[position] = _left_out(column, reason)
    remaining = {i: column for i, column in enumerate(columns) if i not in notes}
    identifiers = [] if trusted else [i for i in remaining if _is_identifier(columns[i])]
    if len(identifiers) < len(remaining):
        for position in identifiers:
            column = remaining.pop(position)
            reason = "numbers the runs" if numbers_the_runs(column) else "looks like an identifier"
            notes[position] = _left_out(column, f"{reason} (", Option("inputs"), " keeps it)")
    for position, original in _copies(remaining).items():
        notes[position] = _left_out(columns[position], f"is a copy of {original.name!r}")
    return notes


def _left_out(column: Column, *reason: Part) -> Note:
    return Note("column-left-out", f"Left out {column.name!r}: it ", *reason, ".")


def _why_uninformative(column: Column, *, trusted: bool) -> str | None:
    """Return why nothing can be learnt from a column, in words that follow "it"."""
    values = _present(column)
    if not len(values):
        return "is empty"
    if len(values) == len(column.values) and not varies(values):
        return "is constant"
    labels_recur = len(column.labels) <= len(values) / 2
    if column.kind == "text" and not (trusted and labels_recur):
        return "is free text or an identifier"
    return None


def _copies(columns: dict[int, Column]) -> dict[int, Column]:
    """Return the position of each column that repeats an earlier one, with that earlier column."""
    copies = {}
    originals_by_start: dict[bytes, list[Column]] = {}
    for position, column in columns.items():
        # Adding zero turns -0.0 into 0.0, whose bytes differ.
        start = _unit_free(column, slice(_ROWS_TO_PRESELECT_COPIES)).round(3) + 0
        originals = originals_by_start.setdefault(start.tobytes(), [])
        original = next((other for other in originals if _are_copies(column, other)), None)
        if original is None:
            originals.append(column)
        else:
            copies[position] = original
    return copies


def _are_copies(first: Column, second: Column) -> bool:
    # Any two columns of two rows are the same but for their units.
    if len(first.values) <= 2:
        return False
    every_row = slice(None)
    return np.allclose(
        _unit_free(first, every_row), _unit_free(second, every_row), rtol=0, atol=1e-12
    )


def gives_away(column: Column, y: Floats) -> bool:
    """Tell whether one numeric input, or its rank, all but equals the target."""
    rows = np.flatnonzero(~np.isnan(column.values + y))
    rows = rows[:: max(1, len(rows) // _MAX_LEAK_ROWS)]
    if column.labels or len(rows) < _MIN_LEAK_ROWS:
        return False
    pair = [column.values[rows], y[rows]]
    if not all(map(varies, pair)):
        return False
    scaled = np.array([_scaled(values) for values in pair])
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in scaled])
    correlation = max(abs(np.corrcoef(both)[0, 1]) for both in (scaled, ranks))
    return bool(correlation > _LEAK_CORRELATION)


def _scaled(values: Floats) -> Floats:
    center, scale = span(values)
    return (values - center) / scale


def far_values(values: Floats) -> Bools:
    """Return which few values, if any, lie many times further out than the rest, as typos do.

    The long tail of a skewed or log-spaced input must be outdone by its own measure.
    """
    none = np.zeros(len(values), bool)
    distinct = np.unique(values[~np.isnan(values)])
    most = min(_MAX_FAR_VALUES, len(distinct) // _VALUES_PER_FAR_VALUE)
    if not most:
        return none
    median = distinct[len(distinct) // 2]
    # Among few values, a wide gap arises by chance.
    min_ratio = _FAR_RATIO * (1 + 10 / len(distinct))
    # Halving keeps the differences from overflowing.
    distances = np.sort(np.abs(distinct / 2 - median / 2))
    typical = distances[len(distances) // 2]
    for count in range(most, 0, -1):
        last_inside = distances[-count - 1]
        first_outside = distances[-count]
        outside = np.abs(values / 2 - median / 2) > last_inside
        are_rare = outside.sum() <= max(count, len(values) // _ROWS_PER_FAR_ROW)
        if are_rare and first_outside / last_inside > max(min_ratio, last_inside / typical):
            return outside
    return none


def near_twins(labels: Sequence[str]) -> tuple[str, str] | None:
    """Return two labels that differ only in case, spacing or a final point, unless very short."""
    seen: dict[str, str] = {}
    for label in labels:
        key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if len(key) > 2 and seen.setdefault(key, label) != label:
            return seen[key], label
    return None


def summary_labels(labels: Sequence[str]) -> list[str]:
    """Return the labels, such as "total", of rows that seem to sum up a group."""
    found = [label for label in labels if _SUMMARY.fullmatch(label)]
    return found if len(labels) - len(found) > _MAX_LABELS_OF_SCALE or len(found) > 1 else []
