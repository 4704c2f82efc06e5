"""Orthogonal tables as starts for the search for an optimal design.

They are optimal or nearly so for main effects, and a random start seldom ends at one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pydoe

from basisfit.arrays import Floats, Ints
from basisfit.use.planning.factors import Factor, points_at
from basisfit.use.planning.two_level import (
    MOST_PLACKETT_BURMAN_RUNS,
    fraction,
    is_power_of_two,
    plackett_burman,
)

# An array is still a good start without this many of its runs.
_MOST_RUNS_DROPPED = 3


def _two_level_tables(factors: Sequence[Factor], runs: int) -> Iterator[Floats]:
    """Yield the points of the two-level tables of about this many runs."""
    count = len(factors)
    below = runs - runs % 4
    for size in sorted({below, below + 4, 1 << (runs.bit_length() - 1)}):
        if size > count and is_power_of_two(size):
            yield points_at(factors, fraction(count, size))
        elif count < size <= MOST_PLACKETT_BURMAN_RUNS:
            yield points_at(factors, plackett_burman(count, size))


def _assigned(array: Ints, levels: Sequence[Floats]) -> Floats | None:
    """Return an array's points, if each factor finds a column that shares out its levels evenly."""
    sizes = array.max(axis=0) + 1
    unused = np.argsort(sizes, kind="stable").tolist()
    points = np.empty((len(array), len(levels)))
    for position in np.argsort([-len(own) for own in levels], kind="stable"):
        own = levels[position]
        column = next((j for j in unused if sizes[j] % len(own) == 0), None)
        if column is None:
            return None
        unused.remove(column)
        points[:, position] = own[array[:, column] % len(own)]
    return points


def _arrays(levels: Sequence[Floats], runs: int) -> Iterator[Floats]:
    """Yield the points of Taguchi's arrays that hold these levels, as often as the runs allow."""
    for name in pydoe.list_orthogonal_arrays():
        array = pydoe.get_orthogonal_array(name)
        copies = (runs + _MOST_RUNS_DROPPED) // len(array)
        if copies and (points := _assigned(array, levels)) is not None:
            yield np.tile(points, (copies, 1))


def orthogonal_starts(
    factors: Sequence[Factor], levels: Sequence[Floats], filling: Floats
) -> list[Floats]:
    """Return designs of as many runs as `filling`, from which a shorter table is made up."""
    runs = len(filling)
    tables = list(_two_level_tables(factors, runs))
    if max(map(len, levels)) > 2:
        tables += _arrays(levels, runs)
    return [np.vstack([table, filling])[:runs] for table in tables]
