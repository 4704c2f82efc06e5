"""Which columns a law may use, and a sample of the rows in the form that the search takes."""

import re
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import varies
from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol
from basisfit.expr.verbatim import shifted
from basisfit.messages import Note
from basisfit.parametric.origins import far_origins
from basisfit.seeds import generator

# A named law may have a constant for each of this many levels.
_MOST_LEVELS_OF_A_NAMED_LAW = 12
# More rows tell few more laws apart. The constants are then fitted to all.
_SEARCHED_ROWS = 512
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

    def raw(self, data: Dataset) -> Floats:
        """Return the column's values as the table has them."""
        return data.x[:, data.schema.names.index(self.column)]

    def filled(self, data: Dataset) -> Floats:
        """Return the column's values from its origin. A missing number is the mean."""
        values = self.raw(data)
        is_missing = np.isnan(values)
        if is_missing.any():
            mean = np.average(values[~is_missing], weights=data.weights[~is_missing])
            values = np.where(is_missing, mean, values)
        return values - self.origin


def taken_names(data: Dataset) -> set[str]:
    """Return the names that no constant may have."""
    return {*data.schema.names, data.target}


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


def numeric_inputs(data: Dataset) -> list[Input]:
    """Return the columns of numbers that vary and that a formula can name."""
    origins = origins_of(data)
    skipped = unwritable(data)
    found = []
    for j in data.numeric:
        name = data.schema.names[j]
        present = data.x[~np.isnan(data.x[:, j]), j]
        if len(present) and varies(present) and name not in skipped:
            found.append(Input(name, origin=origins.get(name, 0.0)))
    return found


def categories_of(data: Dataset) -> list[str]:
    """Return the categories by which the constants of a named law may differ."""
    skipped = unwritable(data)
    found = []
    for column, codes in zip(data.schema.columns, data.x.T, strict=True):
        is_usable = column.used and column.kind == "category" and column.name not in skipped
        has_few_levels = 1 < len(np.unique(codes)) <= _MOST_LEVELS_OF_A_NAMED_LAW
        if is_usable and has_few_levels and np.isin(codes, column.codes).all():
            found.append(column.name)
    return found


def sample_of(data: Dataset, count: int = _SEARCHED_ROWS) -> Dataset:
    """Return all rows, or a sample of up to `count` that has each input's extremes."""
    if len(data) <= count:
        return data
    extremes = []
    for j in data.numeric:
        extremes.append(np.nan_to_num(data.x[:, j], nan=np.inf).argmin())
        extremes.append(np.nan_to_num(data.x[:, j], nan=-np.inf).argmax())
    drawn = generator("law rows").choice(len(data), count, replace=False)
    return data[np.unique([*extremes, *drawn[len(extremes) :]])]
