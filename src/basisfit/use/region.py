"""The settings that a search may try: an axis for each input of one or several models."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn, Schema
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.support import Bounds
from basisfit.tables.cells.convert import as_kind, date_labels
from basisfit.tables.cells.labels import number_label
from basisfit.tables.naming import find_name, matching_names
from basisfit.tables.table import Column
from basisfit.wording import listed

# An input that was spaced by ratios, and spans at least this one, is searched by its logarithm.
_LOGARITHMIC_RATIO = 100
# Shares along an axis that differ by less than this stand for the same value.
SAME_SHARE = 1e-9


@dataclass(frozen=True)
class Axis:
    """The values from `low` to `high` that one input may take.

    A category's values are positions in `labels`. `seen` is the range of the data.
    """

    column: InputColumn
    low: float
    high: float
    seen: tuple[float, float]
    labels: tuple[str, ...] = ()
    whole: bool = False
    by_ratios: bool = False

    @classmethod
    def of(cls, column: InputColumn, bounds: Bounds) -> Self:
        """Return the axis that spans what a column held in training."""
        if bounds.codes is None:
            # Over such a span, only a margin that is a ratio too stays above 0.
            by_ratios = (
                bounds.allowed[0] > 0 and bounds.seen[1] >= _LOGARITHMIC_RATIO * bounds.seen[0]
            )
            # A mistyped value was seen, but is not allowed.
            low, high = np.clip(bounds.seen, *bounds.allowed).tolist()
            return cls(column, low, high, bounds.seen, by_ratios=by_ratios)
        pairs = zip(column.labels, column.codes, strict=True)
        labels = tuple(label for label, code in pairs if code in bounds.codes)
        last = len(labels) - 1
        return cls(column, low=0, high=last, seen=(0, last), labels=labels, whole=True)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def codes(self) -> list[float]:
        """The code that stands for each of a category's labels in raw rows."""
        return [self.column.codes[self.column.labels.index(label)] for label in self.labels]

    @property
    def is_free(self) -> bool:
        return self.low < self.high

    @property
    def is_logarithmic(self) -> bool:
        return self.by_ratios and 0 < self.low < self.high

    @property
    def _ends(self) -> tuple[float, float]:
        """The values at the shares 0 and 1, which give every whole number an equal stretch."""
        margin = 0.5 if self.whole else 0.0
        return self.low - margin, self.high + margin

    def at(self, shares: Floats) -> Floats:
        """Return the values at these shares of the way along the axis."""
        low, high = self._ends
        if self.is_logarithmic:
            values = low * (high / low) ** shares
        else:
            values = low + (high - low) * shares
        return np.clip(values.round() if self.whole else values, self.low, self.high)

    def shares(self, values: Floats) -> Floats:
        """Return the share of the way along the axis at which each value lies."""
        low, high = self._ends
        values = np.clip(values, self.low, self.high)
        if self.is_logarithmic:
            return np.log(values / low) / np.log(high / low)
        return (values - low) / (high - low or 1)

    def slope(self, value: float) -> float:
        """Return the derivative of the value by its share."""
        if self.is_logarithmic:
            return value * math.log(self.high / self.low)
        return self.high - self.low

    def shown(self, value: float) -> float | str:
        """Return a value as the user knows it: a label, a date or a number."""
        if self.labels:
            return self.labels[int(value)]
        return date_labels(np.round([value]))[0] if self.column.kind == "date" else float(value)

    def _number(self, given: Any) -> float:
        """Return the raw value of a number or a date that the user gave."""
        try:
            value = float(given)
        except (TypeError, ValueError):
            cell = Column(self.name, "text", np.zeros(1), (str(given),))
            value = as_kind(cell, "date").values[0] if self.column.kind == "date" else math.nan
        if not math.isfinite(value):
            kind = "a date, like 2024-01-31" if self.column.kind == "date" else "a number, like 2.5"
            raise InputError(
                f"{given!r} is no value of {self.name!r}. Give {kind}.", code="bad-value"
            )
        return float(value)

    def fixed(self, given: Any) -> Self:
        """Return the axis held at a value or a label that the user gave."""
        if not self.labels:
            value = self._number(given)
            return replace(self, low=value, high=value, whole=False)
        is_number = isinstance(given, Real) and not isinstance(given, bool)
        found = matching_names(number_label(float(given)) if is_number else str(given), self.labels)
        if len(found) != 1:
            known = listed([*map(repr, self.labels)])
            raise InputError(
                f"{self.name!r} has no category {given!r}. Choose from {known}.",
                code="unknown-category",
            )
        return replace(self, low=found[0], high=found[0])

    def within(self, given: Any) -> Self:
        """Return the axis over a range that the user gave. An open end stays that of the data."""
        if self.labels:
            raise InputError(
                f"{self.name!r} is a category, so it has no range. Set it with ",
                Option("fix"),
                ".",
                code="bad-range",
            )
        ends = given.split(":") if isinstance(given, str) else given
        if np.shape(ends) != (2,):
            raise InputError(
                f"The range of {self.name!r} is {given!r}. Give low:high, like 0:10.",
                code="bad-range",
            )
        open_ends = (None, "", math.inf, -math.inf)
        low, high = (
            seen if end in open_ends else self._number(end)
            for seen, end in zip(self.seen, ends, strict=True)
        )
        if self.whole:
            low, high = math.ceil(low), math.floor(high)
        if low > high or (low == high and not self.whole):
            what = "holds no whole number" if self.whole else "is empty"
            raise InputError(
                f"The range of {self.name!r} {what}: the data run from {self.shown(self.seen[0])} "
                f"to {self.shown(self.seen[1])}. Give a low end below the high one, or use ",
                Option("fix"),
                ".",
                code="bad-range",
            )
        return replace(self, low=low, high=high)


def _shared(first: Axis, other: Axis, is_fixed: bool) -> Axis:
    """Return the part that two models' axes of one name have in common."""
    name = first.name
    units = first.column.unit, other.column.unit
    if first.column.kind != other.column.kind:
        raise InputError(
            f"{name!r} is a {first.column.kind} in one model and a {other.column.kind} in "
            "another. Fit both with the same reading of it.",
            code="models-differ",
        )
    if all(units) and units[0] != units[1]:
        raise InputError(
            f"{name!r} is in {units[0]} in one model and in {units[1]} in another. Convert it to "
            "one unit, and fit again.",
            code="models-differ",
        )
    labels = tuple(label for label in first.labels if label in other.labels)
    unshared = sorted(set(first.labels) ^ set(other.labels))
    if unshared and not (is_fixed and labels):
        raise InputError(
            f"The models have unlike categories of {name!r}: only some of them know "
            f"{listed([*map(repr, unshared)])}. Spell them alike and fit again, or ",
            Option("fix"),
            " it at one that all know.",
            code="models-differ",
        )
    if labels:
        low, high = 0.0, len(labels) - 1.0
    else:
        low, high = max(first.low, other.low), min(first.high, other.high)
    return replace(first, low=low, high=high, seen=(low, high), labels=labels)


@dataclass(frozen=True)
class Region:
    """A box of axes. A point has a value for each axis, and a setting has a share for each."""

    axes: tuple[Axis, ...]

    @classmethod
    def of(
        cls, axes: Iterable[Axis], fix: Mapping[str, Any] | None, within: Mapping[str, Any] | None
    ) -> Self:
        """Return the region of some axes, with the user's fixed values and ranges.

        Axes of one name become one, which spans what all of them have seen.
        """
        fix, within = fix or {}, within or {}
        named: dict[str, Axis] = {}
        for axis in axes:
            is_fixed = bool(matching_names(axis.name, list(fix)))
            named[axis.name] = _shared(named.get(axis.name, axis), axis, is_fixed)
        merged = list(named.values())
        changed = set()
        for given, change in (fix, Axis.fixed), (within, Axis.within):
            for name, value in given.items():
                j = find_name(str(name), list(named))
                if j in changed:
                    raise InputError(
                        f"{name!r} is both fixed and given a range. Keep one.",
                        code="conflicting-options",
                    )
                merged[j] = change(merged[j], value)
                changed.add(j)
        for axis in merged:
            if axis.low > axis.high:
                raise InputError(
                    f"The models' data have no range of {axis.name!r} in common. Check its unit, "
                    "or give a range with ",
                    Option("within"),
                    ".",
                    code="models-differ",
                )
        return cls(tuple(merged))

    @property
    def free(self) -> list[int]:
        """The positions of the axes that can take more than one value."""
        return [j for j, axis in enumerate(self.axes) if axis.is_free]

    @property
    def leaves_the_data(self) -> bool:
        """Whether the user has taken some axis beyond the range of the data."""
        return any(axis.low < axis.seen[0] or axis.high > axis.seen[1] for axis in self.axes)

    def at(self, shares: Floats) -> Floats:
        """Return the point of each setting."""
        columns = [axis.at(own) for axis, own in zip(self.axes, shares.T, strict=True)]
        return np.reshape(columns, shares.shape[::-1]).T

    def shares(self, points: Floats) -> Floats:
        """Return the setting of each point."""
        columns = [axis.shares(own) for axis, own in zip(self.axes, points.T, strict=True)]
        return np.reshape(columns, points.shape[::-1]).T

    def places(self, schema: Schema) -> list[tuple[int, int]]:
        """Return the position of each input among the schema's columns, and among the axes."""
        names = [axis.name for axis in self.axes]
        return [(i, names.index(c.name)) for i, c in enumerate(schema.columns) if c.used]

    def rows(self, schema: Schema, points: Floats) -> Floats:
        """Return the points as raw rows for a model of this schema."""
        x = np.full((len(points), len(schema.columns)), np.nan)
        for i, j in self.places(schema):
            # Each model has its own codes for the same labels.
            axis = replace(self.axes[j], column=schema.columns[i])
            values = points[:, j]
            x[:, i] = np.array(axis.codes)[values.astype(int)] if axis.labels else values
        return x

    def shown(self, point: Sequence[float]) -> dict[str, float | str]:
        """Return a point as the user knows it, by the names of the inputs."""
        return {axis.name: axis.shown(v) for axis, v in zip(self.axes, point, strict=True)}


def axes_of(schema: Schema, bounds: Iterable[Bounds]) -> list[Axis]:
    """Return an axis for each input that has bounds."""
    return [Axis.of(schema.columns[each.column], each) for each in bounds]
