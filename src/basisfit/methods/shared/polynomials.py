"""Polynomial terms as layers, and the linear trend that other bases add."""

from collections.abc import Callable, Sequence

import numpy as np

from basisfit.arrays import Ints
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.method import Task
from basisfit.model.function import Branch
from basisfit.model.layers import Polynomials, Product
from basisfit.numerics.linear.terms import Powers

# Higher powers overflow just outside the data, and no table has use for them.
HIGHEST_POWER = 60
# A trend helps beyond the rows, but may take at most an eighth of the room from the basis.
_ROOM_PER_SLOPE = 8


def highest_powers(data: Prepared) -> Ints:
    """Return the highest power of each input that its levels can determine."""
    return np.minimum(data.levels - 1, HIGHEST_POWER)


def legendre(position: int, highest: int) -> Polynomials:
    """Return the Legendre polynomials of one input, scaled to a mean square of 1 on [-1, 1]."""
    k = np.arange(highest, dtype=float)
    alpha = np.sqrt((2 * k + 1) * (2 * k + 3)) / (k + 1)
    beta = k / (k + 1) * np.sqrt((2 * k + 3) / np.abs(2 * k - 1))
    return Polynomials(position, alpha, beta)


def monomials(position: int, highest: int) -> Polynomials:
    """Return the powers of one input, from the first to the `highest`."""
    return Polynomials(position, np.ones(highest), np.zeros(highest))


def product(
    terms: Sequence[Powers], family: Callable[[int, int], Polynomials] = legendre
) -> Product:
    """Return the layer that computes these terms, as products of polynomials of one `family`."""
    highest: dict[int, int] = {}
    for term in terms:
        for position, power in term:
            highest[position] = max(highest.get(position, 0), power)
    inputs = sorted(highest)
    # The layer numbers all its factors' outputs in one sequence from 1, and pads terms with 0.
    offsets = np.cumsum([0, *(highest[j] for j in inputs)]).tolist()
    offset_of = dict(zip(inputs, offsets, strict=False))
    width = max([1, *map(len, terms)])
    table = np.zeros((len(terms), width), np.intp)
    for row, term in enumerate(terms):
        table[row, : len(term)] = [offset_of[position] + power for position, power in term]
    return Product(tuple(family(j, highest[j]) for j in inputs), table)


def legendre_branches(terms: Sequence[Powers]) -> list[Branch]:
    """Return the basis of these Legendre terms, which is empty if there are none."""
    return [Branch((product(terms),))] if terms else []


def line(slopes: int) -> Branch:
    """Return the basis of a linear function of the first so many inputs."""
    return Branch((product([((j, 1),) for j in range(slopes)], monomials),))


def trend_size(task: Task, room: int) -> int:
    """Return how many slopes join a dense basis: all if they take little room, and else none."""
    return task.data.inputs if task.data.inputs <= room / _ROOM_PER_SLOPE else 0
