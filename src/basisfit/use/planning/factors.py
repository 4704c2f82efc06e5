"""The factors of an experiment, in natural and in coded units.

A point has a value for each factor: a number, or the position of one of its listed levels.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import helmert

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn
from basisfit.errors import InputError
from basisfit.tables.cells.labels import canonical_label, number_label
from basisfit.tables.cells.spellings import MISSING_LABELS
from basisfit.tables.naming import find_name, matching_names, split_names
from basisfit.use.region import Axis

# The column that numbers the runs of a sheet.
RUN = "run"
# The table of all pairs of factors grows as the square of their number.
MAX_FACTORS = 40
# A range narrower than this share of its ends leaves no digits for the levels within it.
_NARROWEST = 1e-9
_EXAMPLE = "Give a range like 130:170, or levels like A,B."


@dataclass(frozen=True, eq=False)
class Factor:
    """An input that the experimenter sets: a range, or listed levels that may be `amounts`."""

    axis: Axis
    amounts: Floats | None = None

    @property
    def name(self) -> str:
        return self.axis.name

    @property
    def is_listed(self) -> bool:
        return bool(self.axis.labels)

    @property
    def is_category(self) -> bool:
        return self.is_listed and self.amounts is None

    @property
    def level_count(self) -> float:
        """How many values the factor can take. That is infinite if it is continuous."""
        return self.axis.high - self.axis.low + 1 if self.axis.whole else math.inf

    @property
    def has_middle(self) -> bool:
        """Whether the factor can be set halfway between its ends."""
        return not self.is_category and abs(self.coded(self.at(np.zeros(1))).item()) < 1e-6

    def at(self, coded: Floats) -> Floats:
        """Return the nearest values to coded ones, which run from -1 to 1."""
        axis = self.axis
        if self.amounts is not None:
            own = self.coded(np.arange(len(self.amounts), dtype=float))[:, 0]
            return np.abs(coded[:, None] - own).argmin(axis=1).astype(float)
        values = (axis.low * (1 - coded) + axis.high * (1 + coded)) / 2
        return values.round() if axis.whole else values

    def coded(self, values: Floats) -> Floats:
        """Return one column from -1 to 1, or a category's contrasts, each of mean square 1."""
        if self.is_category:
            count = len(self.axis.labels)
            return -np.sqrt(count) * helmert(count).T[values.astype(int)]
        low, high = self.axis.low, self.axis.high
        if self.amounts is not None:
            values = self.amounts[values.astype(int)]
            low, high = self.amounts[[0, -1]]
        return ((2 * values - low - high) / (high - low))[:, None]

    def shown(self, value: float) -> float | int | str:
        """Return a value as it stands in the sheet."""
        if self.amounts is not None:
            return float(self.amounts[int(value)])
        return int(value) if self.axis.whole and not self.is_listed else self.axis.shown(value)


def points_at(factors: Sequence[Factor], coded: Floats) -> Floats:
    """Return the points of a table in coded units."""
    return np.column_stack([each.at(own) for each, own in zip(factors, coded.T, strict=True)])


def _refusal(name: str, problem: str, cure: str) -> InputError:
    return InputError(f"The factor {name!r} {problem}. {cure}", code="bad-factor")


def _ranged(name: str, ends: Sequence[Any], is_whole: bool) -> Factor:
    try:
        low, high = map(float, ends)
    except ValueError:
        low = high = math.nan
    if not math.isfinite(high - low):
        raise _refusal(name, f"has the range {':'.join(map(str, ends))}", _EXAMPLE)
    if low > high:
        cure = f"Put the low end first: {high:.15g}:{low:.15g}."
        raise _refusal(name, "has a reversed range", cure)
    if is_whole:
        low, high = float(math.ceil(low)), float(math.floor(high))
    if high - low <= _NARROWEST * max(abs(low), abs(high)):
        cure = "Give a low end below the high one, or leave the factor out."
        raise _refusal(name, "has no room to vary", cure)
    return Factor(Axis(InputColumn(name, "number"), low, high, seen=(low, high), whole=is_whole))


def _amounts(labels: Sequence[str]) -> Floats | None:
    """Return the levels as numbers, if they all are."""
    try:
        amounts = np.array([float(label) for label in labels])
    except ValueError:
        return None
    return amounts if np.isfinite(amounts).all() else None


def _listed(name: str, levels: Sequence[Any]) -> Factor:
    labels = tuple(str(level).strip() for level in levels)
    if len(labels) < 2:
        raise _refusal(name, "needs at least two values", _EXAMPLE)
    for label in labels:
        if label in MISSING_LABELS:
            problem = f"has the level {label!r}, which would be read back as a gap"
            raise _refusal(name, problem, "Give it another name.")
    amounts = _amounts(labels)
    if amounts is not None:
        amounts = np.sort(amounts)
        labels = tuple(map(number_label, amounts.tolist()))
    if len(set(map(canonical_label, labels))) < len(labels):
        raise _refusal(name, "has the same level twice", "List each once.")
    last = len(labels) - 1
    column = InputColumn(name, "category", labels=labels, codes=tuple(range(len(labels))))
    return Factor(Axis(column, 0, last, seen=(0, last), labels=labels, whole=True), amounts)


def _factor(name: str, given: Any, is_whole: bool) -> Factor:
    """Return a factor from "low:high", "a,b,c", a pair of numbers or a list of levels."""
    if isinstance(given, str):
        is_range = ":" in given and "," not in given
        values = given.split(":" if is_range else ",")
        if not is_range and given.count(":") == 1:
            raise _refusal(name, f"is {given}", f"{_EXAMPLE} Decimals take a point.")
    elif isinstance(given, Collection):
        values = list(given)
        are_numbers = all(isinstance(end, Real) and not isinstance(end, bool) for end in values)
        is_range = len(values) == 2 and are_numbers
    else:
        raise _refusal(name, f"is {given!r}", 'Give a pair like (130, 170), or levels ["A", "B"].')
    return _ranged(name, values, is_whole) if is_range else _listed(name, values)


def _named(given: Any) -> list[tuple[str, Any]]:
    """Return each factor's name and values, from a dict or from texts like "temp=130:170"."""
    if isinstance(given, Mapping):
        return [(str(name).strip(), values) for name, values in given.items()]
    texts = given if isinstance(given, list | tuple) else [given]
    named = []
    for text in texts:
        name, _, values = str(text).rpartition("=")
        if not (isinstance(text, str) and name):
            raise InputError(
                f"The factor {text!r} lacks a name or its values. Write it like temp=130:170, or "
                "catalyst=A,B.",
                code="bad-factor",
            )
        named.append((name.strip(), values.strip()))
    return named


def factors_of(given: Any, whole: Collection[str] = ()) -> list[Factor]:
    """Return the factors that the user gave. Those named in `whole` take only whole numbers."""
    named = _named(given)
    if not 0 < len(named) <= MAX_FACTORS:
        raise InputError(
            f"A design takes from 1 to {MAX_FACTORS} factors, such as temp=130:170; not "
            f"{len(named)}.",
            code="bad-factor",
        )
    names = [name for name, _ in named]
    for position, name in enumerate(names):
        if name in names[:position]:
            raise _refusal(name, "is given twice", "Keep one.")
        if not name or matching_names(name, [RUN]):
            raise _refusal(name, "needs another name", f"The column {RUN!r} numbers the runs.")
    counts = {find_name(name, names) for name in split_names(list(whole), names)}
    return [_factor(name, values, j in counts) for j, (name, values) in enumerate(named)]
