"""What the user knows of the model that the rows need not show."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

from basisfit.data.ranges import Ends, ends_of
from basisfit.data.schema import Schema
from basisfit.errors import InputError
from basisfit.plain import Plain
from basisfit.tables.naming import find_name


def _columns(names: Sequence[str], schema: Schema, target: str) -> tuple[str, ...]:
    """Return the inputs of these names in the schema's order, and refuse any without an order."""
    found = set()
    for name in names:
        if name == target and name not in schema.names:
            raise InputError(
                f"{name!r} is the target. Name the inputs that it rises or falls with.",
                code="bad-constraint",
            )
        try:
            column = schema.columns[find_name(name, schema.names)]
        except InputError as error:
            raise InputError(
                "Only an input can be increasing or decreasing. ", error.message, code=error.code
            ) from None
        if column.kind == "category":
            raise InputError(
                f"{column.name!r} is a category, so it has no order in which to rise or fall. "
                "Give it as numbers, or leave out the constraint.",
                code="bad-constraint",
            )
        found.add(column.name)
    return tuple(name for name in schema.names if name in found)


class Constraints(Plain, frozen=True, eq=True):
    """The prediction never falls with an `increasing` input, and its worst error is `tolerance`."""

    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    target_range: Ends = (None, None)
    tolerance: float | None = None

    @classmethod
    def checked(
        cls,
        schema: Schema,
        target: str,
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
        target_range: Any = None,
        tolerance: Any = None,
    ) -> Self:
        """Return the constraints that a user gave, with the columns' exact names, or refuse."""
        rising = _columns(increasing, schema, target)
        falling = _columns(decreasing, schema, target)
        both = [name for name in rising if name in falling]
        if both:
            raise InputError(
                f"{both[0]!r} cannot be both increasing and decreasing. Keep one.",
                code="conflicting-options",
            )
        is_size = isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf
        if tolerance is not None and not is_size:
            raise InputError(
                f"The tolerance is {tolerance!r}. Give the largest error allowed, above 0 and in "
                "the target's units.",
                code="bad-option",
            )
        ends = (None, None) if target_range is None else ends_of(target_range, "The target's range")
        return cls(
            increasing=rising,
            decreasing=falling,
            target_range=ends,
            tolerance=None if tolerance is None else float(tolerance),
        )

    @property
    def signs(self) -> Mapping[str, int]:
        """By name, 1 for each increasing input and -1 for each decreasing one."""
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)

    @property
    def has_range(self) -> bool:
        return self.target_range != (None, None)

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the target's range, with infinity for an open one."""
        low, high = self.target_range
        return -math.inf if low is None else low, math.inf if high is None else high

    def sentences(self, quoted: Callable[[str], str]) -> list[str]:
        """Return what a model with these constraints promises. `quoted` writes a column's name."""
        low, high = self.target_range
        ways = [
            f"never {verb} as {' or '.join(map(quoted, names))} grows"
            for verb, names in (("falls", self.increasing), ("rises", self.decreasing))
            if names
        ]
        ends = [
            f"{word} {end:.12g}"
            for word, end in (("at least", low), ("at most", high))
            if end is not None
        ]
        sentences = []
        if ways:
            sentences.append(f"Within the ranges of the rows, it {' and '.join(ways)}.")
        if ends:
            sentences.append(f"Predictions and intervals are {' and '.join(ends)}.")
        return sentences


FREE = Constraints()
