"""Multivariate polynomial terms. A term is a sorted tuple of (input, power) pairs."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from basisfit.arrays import Floats, Ints

Powers: TypeAlias = tuple[tuple[int, int], ...]


def degree(term: Powers) -> int:
    return sum(dict(term).values())


def shifted(term: Powers, position: int, by: int) -> Powers:
    """Return the term with one input's power changed, and never below zero."""
    powers = dict(term)
    powers[position] = powers.get(position, 0) + by
    return tuple(sorted(pair for pair in powers.items() if pair[1] > 0))


def graded(highest: Ints, cost: Callable[[Powers], float] = degree) -> Iterator[Powers]:
    """Yield terms lazily from the cheapest up, without the constant.

    `highest` limits each input's power. `cost` must not fall when a power rises.
    """
    limits = highest.tolist()
    waiting: list[tuple[float, int, Powers]] = [(0.0, 0, ())]
    while waiting:
        term = heapq.heappop(waiting)[2]
        if term:
            yield term
        # Raising only the last input or a later one reaches each term exactly once.
        last, power = term[-1] if term else (-1, 0)
        children = [(*term, (j, 1)) for j in range(last + 1, len(limits)) if limits[j]]
        if term and power < limits[last]:
            children.append((*term[:-1], (last, power + 1)))
        for child in children:
            heapq.heappush(waiting, (cost(child), len(child), child))


def count_up_to(highest: Ints, total: int) -> int:
    """Return how many terms, with the constant, have a degree of at most `total`."""
    total = min(total, int(highest.sum()))
    counts = np.array([1] + [0] * total, dtype=object)
    for limit in highest:
        sums = np.cumsum(counts)
        counts = sums.copy()
        counts[limit + 1 :] -= sums[: max(total - limit, 0)]
    return int(counts.sum())


def power_table(terms: Sequence[Powers], inputs: int) -> Floats:
    """Return each term's power of each input, as (terms, inputs)."""
    table = np.zeros((len(terms), inputs))
    for row, term in enumerate(terms):
        for position, power in term:
            table[row, position] = power
    return table
