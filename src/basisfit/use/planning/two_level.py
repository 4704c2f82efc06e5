"""Orthogonal tables of -1 and 1: regular fractions and Plackett-Burman designs."""

import numpy as np
import pydoe
from scipy.linalg import hadamard
from scipy.special import comb

from basisfit.arrays import Floats
from basisfit.seeds import generator

# pyDOE has a Plackett-Burman design for every multiple of 4 up to this.
MOST_PLACKETT_BURMAN_RUNS = 112
# Choosing among the columns of a larger one takes seconds, and its aliasing is slight anyway.
_MOST_RUNS_TO_CHOOSE_COLUMNS = 32
# Fractions are compared by their defining words of up to this length.
_LONGEST_WORD = 6
# Exchanging columns ends in a local optimum, so it also starts from so many random choices.
_RANDOM_STARTS = 20


def is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def plackett_burman(factors: int, runs: int) -> Floats:
    """Return the columns of a Plackett-Burman design that are least aliased with interactions."""
    table = pydoe.pbdesign(runs - 1)
    if runs > _MOST_RUNS_TO_CHOOSE_COLUMNS:
        return table[:, :factors]
    # Such a design is no group, so every pair of runs counts, and not only those with the first.
    first, second = np.triu_indices(runs, 1)
    agreements = (table[first] * table[second]).T
    return table[:, _least_aberrant(agreements, list(range(factors)))]


def fraction_of_resolution(factors: int, resolution: int) -> Floats:
    """Return the smallest regular fraction that has at least this resolution."""
    if factors < resolution:
        return pydoe.ff2n(factors)
    return pydoe.fracfact_by_res(factors, resolution)


def _aberrations(row_sums: Floats) -> Floats:
    """Return power moments that rank fractions as their counts of short words do (Xu, 2003).

    `row_sums` is (fractions, pairs of runs): the factors in which a pair agrees, less the others.
    """
    moments = []
    powers = row_sums * row_sums
    for _ in range(3, _LONGEST_WORD + 1):
        powers = powers * row_sums
        moments.append(powers.sum(axis=1))
    return np.column_stack(moments)


def _improved(columns: Floats, chosen: list[int]) -> tuple[list[float], list[int]]:
    """Exchange chosen columns for others while that lowers the aberration, and return both."""
    least = _aberrations(columns[chosen].sum(axis=0)[None])[0].tolist()
    has_improved = len(chosen) < len(columns)
    while has_improved:
        has_improved = False
        for place in range(len(chosen)):
            others = np.setdiff1d(range(len(columns)), chosen)
            rest = columns[chosen].sum(axis=0) - columns[chosen[place]]
            aberrations = _aberrations(rest + columns[others])
            best = np.lexsort(aberrations.T[::-1])[0]
            if aberrations[best].tolist() < least:
                least = aberrations[best].tolist()
                chosen[place] = int(others[best])
                has_improved = True
    return least, chosen


def _least_aberrant(columns: Floats, start: list[int]) -> list[int]:
    """Return the best choice of columns that exchanges reach from this start and random ones."""
    rng = generator("fraction")
    others = [rng.permutation(len(columns))[: len(start)].tolist() for _ in range(_RANDOM_STARTS)]
    _, chosen = min(_improved(columns, each) for each in [start, *others])
    return sorted(chosen)


def _tabled_fraction(factors: int, runs: int) -> Floats:
    """Return pyDOE's fraction of resolution V, IV or III, the first that fits in these runs."""
    pairs = factors * (factors - 1) // 2
    for resolution, fewest_runs in ((5, 1 + factors + pairs), (4, 2 * factors)):
        if (
            runs >= fewest_runs
            and len(table := fraction_of_resolution(factors, resolution)) <= runs
        ):
            return table
    return fraction_of_resolution(factors, 3)


def fraction(factors: int, runs: int) -> Floats:
    """Return a regular fraction of highest resolution and least aberration in 2^m runs.

    pyDOE's table has the resolution, but may have more aliases than it need, or fewer runs.
    """
    if runs >= 2**factors:
        return np.tile(pydoe.ff2n(factors), (runs // 2**factors, 1))
    table = _tabled_fraction(factors, runs)
    table = np.tile(table, (runs // len(table), 1))
    columns = hadamard(runs, float)[1:]
    start = np.abs(columns @ table).argmax(axis=0).tolist()
    return columns[_least_aberrant(columns, start)].T


def orthogonal_runs(most: int) -> int:
    """Return the largest number of runs, up to `most`, for which there is an orthogonal table."""
    power_of_two = 1 << (most.bit_length() - 1)
    return max(power_of_two, min(most - most % 4, MOST_PLACKETT_BURMAN_RUNS))


def resolution_of(fraction: Floats) -> int | None:
    """Return the length of a regular fraction's shortest defining word, if it has any.

    The counts of words follow from the distances between runs, by MacWilliams's identity.
    """
    runs, factors = fraction.shape
    distances = (fraction != fraction[0]).sum(axis=1)[:, None]
    for length in range(1, factors + 1):
        shared = np.arange(length + 1)
        signed = (
            (-1) ** shared * comb(distances, shared) * comb(factors - distances, length - shared)
        )
        if signed.sum() > runs / 2:
            return length
    return None
