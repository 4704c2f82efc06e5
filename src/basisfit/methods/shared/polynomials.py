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
# A trend helps beyond the rows, but may take only one part in this many from the basis.
_ROOM_A_SLOPE = 8


def highest_powers(data: Prepared) -> Ints:
    return np.minimum(data.levels - 1, HIGHEST_POWER)


def legendre(position: int, highest: int) -> Polynomials:
    """Legendre polynomials, scaled to a mean square of 1 on [-1, 1]."""
    k = np.arange(highest, dtype=float)
    alpha = np.sqrt((2 * k + 1) * (2 * k + 3)) / (k + 1)
    return Polynomials(position, alpha, k / (k + 1) * np.sqrt((2 * k + 3) / np.abs(2 * k - 1)))


def monomials(position: int, highest: int) -> Polynomials:
    return Polynomials(position, np.ones(highest), np.zeros(highest))


def product(
    terms: Sequence[Powers], family: Callable[[int, int], Polynomials] = legendre
) -> Product:
    highest: dict[int, int] = {}
    for term in terms:
        for position, power in term:
            highest[position] = max(highest.get(position, 0), power)
    inputs = sorted(highest)
    before = dict(zip(inputs, np.cumsum([0, *(highest[j] for j in inputs)]).tolist(), strict=False))
    table = np.zeros((len(terms), max([1, *map(len, terms)])), np.intp)
    for row, term in enumerate(terms):
        table[row, : len(term)] = [before[position] + power for position, power in term]
    return Product(tuple(family(j, highest[j]) for j in inputs), table)


def line(inputs: list[int]) -> Branch:
    return Branch((product([((j, 1),) for j in inputs], monomials),))


def trend_size(task: Task, room: int) -> int:
    """A linear trend joins a dense basis where it takes little of the room."""
    return task.data.inputs if task.data.inputs <= room / _ROOM_A_SLOPE else 0
