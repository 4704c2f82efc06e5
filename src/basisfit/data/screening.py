"""Which columns are no use as inputs, and which look too good."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.encoder import span, varies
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


def unusable(columns: Sequence[Column], trusted: bool) -> dict[int, str]:
    """The positions of columns to leave out, each with a reason that follows "it".

    Columns that the user chose, and an only input, are `trusted` to be no identifiers.
    """
    reasons: dict[int, str] = {}
    for position, column in enumerate(columns):
        values = _present(column)
        if not len(values):
            reasons[position] = "is empty"
        elif len(values) == len(column.values) and not varies(values):
            reasons[position] = "is constant"
        elif column.kind == "text" and not (trusted and len(column.labels) <= len(values) / 2):
            reasons[position] = "is free text or an identifier"
    left = [i for i in range(len(columns)) if i not in reasons]
    suspects = [] if trusted else [i for i in left if _is_identifier(columns[i])]
    if len(suspects) < len(left):
        reasons |= dict.fromkeys(suspects, "looks like an identifier (--inputs keeps it)")
    alike: dict[bytes, list[int]] = {}
    for i in (i for i in left if i not in reasons):
        earlier = alike.setdefault((_pattern(columns[i], slice(64)).round(3) + 0).tobytes(), [])
        for j in earlier:
            mine, theirs = (_pattern(columns[k], slice(None)) for k in (i, j))
            if len(mine) > 2 and np.allclose(mine, theirs, rtol=0, atol=1e-12):
                reasons[i] = f"is a copy of {columns[j].name!r}"
                break
        else:
            earlier.append(i)
    return reasons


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
