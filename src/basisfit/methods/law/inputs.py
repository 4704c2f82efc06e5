"""Which columns a law may use, and a sample of the rows in the form that the search takes."""

import re
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import gap_name, varies
from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol
from basisfit.expr.verbatim import shifted
from basisfit.messages import Note
from basisfit.methods.law.rows import Rows
from basisfit.parametric.origins import far_origins

# Pieces grow as the square or cube of the inputs, and a law seldom has more than nine.
MOST_INPUTS = 12
# A category with more levels is left out, since each level is an input of the search.
MOST_LEVELS = 6
# More rows tell few more laws apart. The constants are then fitted to all.
_SEARCHED_ROWS = 512
# An input's effect is judged from the target's mean rank in this many bins.
_EFFECT_BINS = 6
# The zero of a calendar means nothing, unlike that of a kelvin scale, which can be as far away.
_CALENDAR = re.compile(r"(?i)(^|[^a-z])(years?|yr|date|[bhm]?jd|julian|epoch)([^a-z]|$)")
# At this many times their range from 0, no rows could tell a power from an exponential.
_FAR_FOR_ANY_INPUT = 30


class Input(NamedTuple):
    """A column of numbers, counted from an `origin`, or the flag of one `level` of a category."""

    column: str
    level: str | None = None
    origin: float = 0.0

    @property
    def node(self) -> Node:
        """The input as a formula has it, counted from its origin."""
        return shifted(Symbol(self.column).node, self.origin)


def origins_of(data: Dataset) -> dict[str, float]:
    """Return origins for dates, years and other inputs whose own zero no law should rest on."""
    origins = {}
    for name, origin in far_origins(data).items():
        position = data.schema.names.index(name)
        spread = np.nanmax(data.x[:, position]) - np.nanmin(data.x[:, position])
        is_calendar = data.schema.columns[position].kind == "date" or _CALENDAR.search(name)
        if is_calendar or abs(origin) > _FAR_FOR_ANY_INPUT * spread:
            origins[name] = origin
    return origins


def unwritable(data: Dataset) -> list[str]:
    """Return the inputs that no formula can name, because backticks are what quotes a name."""
    return [name for name in data.schema.kinds if "`" in name]


def backtick_note(name: str) -> Note:
    """Return the note on an input that no formula can name."""
    return Note(
        "unwritable-name",
        f"A formula cannot name {name!r}, since it has a backtick. Rename it for a law to use it.",
    )


def _all_inputs(data: Dataset, sample: Floats) -> dict[Input, Floats]:
    """Return each usable input's values. A missing number is the mean, beside a flag of gaps."""
    origins = origins_of(data)
    skipped = unwritable(data)
    found = {}
    for column, values in zip(data.schema.columns, sample.T, strict=True):
        present = values[~np.isnan(values)]
        if not (column.used and len(present) and varies(present)) or column.name in skipped:
            continue
        if column.kind != "category":
            origin = origins.get(column.name, 0.0)
            filled = np.nan_to_num(values, nan=present.mean())
            found[Input(column.name, origin=origin)] = filled - origin
            if len(present) < len(values):
                found[Input(gap_name(column.name))] = np.isnan(values).astype(float)
            continue
        codes = np.unique(present).tolist()
        if len(codes) <= MOST_LEVELS:
            for code in codes[1:]:
                level = column.labels[column.codes.index(code)]
                found[Input(column.name, level)] = (values == code).astype(float)
    return found


def _effect(values: Floats, ranks: Floats) -> float:
    """Return the sum of squares of the target's centred ranks between bins of an input."""
    edges = np.quantile(values, np.arange(1, _EFFECT_BINS) / _EFFECT_BINS)
    bins = np.searchsorted(edges, values)
    return float(np.sum(np.bincount(bins, ranks) ** 2 / np.maximum(np.bincount(bins), 1)))


def _searched_rows(data: Dataset, rng: np.random.Generator) -> Ints:
    """Return the positions of all rows, or of a sample that has each input's extremes."""
    if len(data) <= _SEARCHED_ROWS:
        return np.arange(len(data))
    extremes = []
    for j in data.numeric:
        extremes.append(np.nan_to_num(data.x[:, j], nan=np.inf).argmin())
        extremes.append(np.nan_to_num(data.x[:, j], nan=-np.inf).argmax())
    drawn = rng.choice(len(data), _SEARCHED_ROWS, replace=False)
    return np.unique([*extremes, *drawn[len(extremes) :]])


def sampled(data: Dataset, rng: np.random.Generator) -> tuple[Rows, list[Input], float]:
    """Return the rows to search, their inputs, and the scale by which their target was divided."""
    kept = _searched_rows(data, rng)
    columns = _all_inputs(data, data.x[kept])
    y = data.y[kept]
    ranks = y.argsort().argsort() - (len(y) - 1) / 2
    strongest = sorted(columns, key=lambda each: -_effect(columns[each], ranks))[:MOST_INPUTS]
    inputs = [each for each in columns if each in strongest]
    target_scale = float(np.abs(y).max()) or 1.0
    x = np.reshape([columns[each] for each in inputs], (len(inputs), len(y)))
    levels = [each.level is not None for each in inputs]
    return Rows.of(x, y / target_scale, data.weights[kept], levels), inputs, target_scale
