"""Rows in a canonical order and without exact copies, so that neither changes a fit."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.design import LEVELS_PER_POINT, SMALL_STUDY

# Beyond this many rows, copies are always merged, which saves time and memory.
_MOST_REPLICATES = 2_000_000
# A design seldom runs one setting more often; more copies than this are an artefact of the file.
_MOST_RUNS = 12
# Weights keep this many binary digits, so that the rounding of a common factor changes no bit.
_WEIGHT_BITS = 36


@dataclass(frozen=True, eq=False)
class MergedRows:
    """The `positions` of the rows that are kept, in order, and how many `copies` each stands for.

    `points` numbers their distinct inputs, and rises. They are `planned` if they are few runs, at
    combinations of a few levels of each input.
    """

    positions: Ints
    points: Ints
    copies: Ints
    planned: bool


def merge_rows(inputs: list[Floats], others: list[Floats], keep_copies: bool = False) -> MergedRows:
    """Sort rows by their inputs and then by the other columns, and merge those that are equal.

    Counts and censored values are often equal by nature, so for those one should `keep_copies`.
    """
    keys = inputs + others
    order = np.argsort(keys[0], kind="stable")
    has_ties = not _run_starts(keys[:1], order).all()
    if has_ties:
        order = np.lexsort(keys[::-1])
    starts_point = _run_starts(inputs, order)
    firsts = np.flatnonzero(starts_point | _run_starts(others, order))
    points = np.cumsum(starts_point)[firsts] - 1
    planned = _is_planned(inputs, points)

    copies = np.diff(firsts, append=len(order))
    if not keep_copies:
        # Copies of the whole table say nothing.
        copies //= np.gcd.reduce(copies)
    if keep_copies or _are_replicates(copies, points, planned=planned):
        place_among_copies = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
        firsts = np.repeat(firsts, copies) + place_among_copies
        points = np.repeat(points, copies)
        copies = np.ones(len(firsts), int)
    return MergedRows(positions=order[firsts], points=points, copies=copies, planned=planned)


def relative_weights(weights: Floats) -> Floats:
    """Return the weights over the largest, alike to the last bit for any common factor."""
    fractions, exponents = np.frexp(weights / weights.max())
    return np.ldexp(np.rint(np.ldexp(fractions, _WEIGHT_BITS)), exponents - _WEIGHT_BITS)


def _run_starts(keys: list[Floats], order: Ints) -> Bools:
    """Return where a run of equal rows starts, in the given order. Missing equals missing."""
    starts = np.arange(len(order)) == 0
    for key in keys:
        ordered = np.nan_to_num(key[order], nan=np.inf)
        starts[1:] |= ordered[1:] != ordered[:-1]
    return starts


def _is_planned(inputs: list[Floats], points: Ints) -> bool:
    count = int(points[-1]) + 1
    return count <= SMALL_STUDY and all(
        len(np.unique(values)) <= LEVELS_PER_POINT * count for values in inputs
    )


def _are_replicates(copies: Ints, points: Ints, *, planned: bool) -> bool:
    """Tell whether exact copies of rows look like replicates that happened to read alike.

    They do when most rows share their inputs with a row of another target, and in a small study
    that is `planned` or has any such row.
    """
    if copies.sum() > _MOST_REPLICATES:
        return False
    repeated = np.bincount(points)[points] > 1
    if repeated.mean() > 0.5:
        return True
    is_small_study = planned or (repeated.any() and points[-1] < SMALL_STUDY / 2)
    return bool(is_small_study and copies.max() <= _MOST_RUNS)
