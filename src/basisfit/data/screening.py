"""Which columns are no use as inputs, and which look too good."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.encoder import span, varies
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
_SAMPLE = 5_000
_GIVEAWAY = 0.995
# A slipped decimal point moves a value tenfold, of which half shows beyond an even spread.
_FAR = 5


def _present(column: Column) -> Floats:
    return column.values[~np.isnan(column.values)]


def _is_identifier(column: Column) -> bool:
    values = _present(column)
    if column.kind == "category":
        return len(values) >= 10 and len(np.unique(values)) > 0.9 * len(values)
    if column.kind != "number" or len(values) < 5 or (values != np.rint(values)).any():
        return False
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower().strip()
    if _NAMES_A_ROW.search(name):
        return len(np.unique(values)) >= 0.5 * len(values)
    counts_rows = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(counts_rows) and not _NAMES_A_QUANTITY.search(name)


def _pattern(column: Column, rows: slice) -> Floats:
    """Values that are the same for two columns that differ only in units or in labels."""
    values = column.values[rows]
    present = ~np.isnan(values)
    if not present.any():
        return np.full(len(values), 9.0)
    if column.labels:
        _, first, level = np.unique(values, return_index=True, return_inverse=True)
        return first[level] + 10.0
    center, scale = span(values[present])
    z = (values - center) / (scale or 1)
    return np.where(present, z * (np.sign(z[np.abs(z) > 0.5][0]) if scale else 1), 9.0)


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
            notes[position] = _left_out(
                column, "looks like an identifier (", Option("inputs"), " keeps it)"
            )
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
        start = _pattern(column, slice(_ROWS_TO_PRESELECT_COPIES)).round(3) + 0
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
    return np.allclose(_pattern(first, every_row), _pattern(second, every_row), rtol=0, atol=1e-12)


def gives_away(column: Column, y: Floats) -> bool:
    """Whether one numeric input, or its rank, all but equals the target."""
    rows = np.flatnonzero(~np.isnan(column.values + y))
    rows = rows[:: max(1, len(rows) // _SAMPLE)]
    if column.labels or len(rows) < 20 or not (varies(column.values[rows]) and varies(y[rows])):
        return False
    pair = np.array([(v - span(v)[0]) / span(v)[1] for v in (column.values[rows], y[rows])])
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in pair])
    return bool(max(abs(np.corrcoef(both)[0, 1]) for both in (pair, ranks)) > _GIVEAWAY)


def far_out(values: Floats) -> Bools:
    """The few values, if any, that lie many times further out than all the rest, as typos do.

    The long tail of a skewed or log-spaced input must be outdone by its own measure.
    """
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) >= 8:
        # Among few values, a wide gap arises by chance.
        middle, far = distinct[len(distinct) // 2], _FAR * (1 + 10 / len(distinct))
        distances = np.sort(np.abs(distinct / 2 - middle / 2))
        for count in range(min(3, len(distinct) // 8), 0, -1):
            rest, nearest = distances[-count - 1], distances[-count]
            flags = np.abs(values / 2 - middle / 2) > rest
            rare = flags.sum() <= max(count, len(values) // 50)
            if rare and nearest / rest > max(far, rest / distances[len(distances) // 2]):
                return flags
    return np.zeros(len(values), bool)


def near_twins(labels: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that differ only in case, spacing or a final point. A and a may well be meant."""
    seen: dict[str, str] = {}
    for label in labels:
        key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if len(key) > 2 and seen.setdefault(key, label) != label:
            return seen[key], label
    return None


def summary_labels(labels: Sequence[str]) -> list[str]:
    """Labels of rows that sum up a group. Beside low and high, `average` is a level."""
    found = [label for label in labels if _SUMMARY.fullmatch(label)]
    return found if len(labels) - len(found) > 4 or len(found) > 1 else []
