"""Short sums of monomials, such as a*mass + b*mass*grade + c*speed**2, by a beam search.

They are linear in their constants, so NumPy finds them in milliseconds and with no compiled code.
"""

from contextlib import suppress
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.methods.law.free.forms import Term, number
from basisfit.methods.law.free.length import size_of
from basisfit.methods.law.free.pieces import Pieces
from basisfit.methods.law.free.pool import Pool
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.running import Searched
from basisfit.methods.law.free.sampling import search_rows
from basisfit.methods.shared.method import Task

# A longer sum is seldom a law, and more often the series of one that the full search can find.
_MOST_TERMS = 4
# This many sums of each length grow by a further term.
_BEAM_WIDTH = 8
# A term is a combination of others if they leave under this share of its squared length.
_DEPENDENT = 1e-10

# A sum, as the positions of its terms in rising order.
_Sum = tuple[int, ...]


def _squares_with_each(columns: Floats, y: Floats, chosen: _Sum) -> Floats:
    """Return the sum of squares that each column of length 1 leaves, beside the chosen ones."""
    basis = np.linalg.qr(columns[list(chosen)].T)[0]
    residuals = y - basis @ (basis.T @ y)
    novel = columns - columns @ basis @ basis.T
    norms = np.einsum("ij,ij->i", novel, novel)
    left = residuals @ residuals - (novel @ residuals) ** 2 / np.maximum(norms, _DEPENDENT)
    return np.where(norms > _DEPENDENT, np.maximum(left, np.finfo(float).tiny), np.inf)


def _longer_sums(columns: Floats, y: Floats, lengths: Floats, sums: list[_Sum]) -> list[_Sum]:
    """Return the sums with one more term that have the shortest descriptions."""
    costs = {}
    for chosen in sums:
        misfits = len(y) / 2 * np.log(_squares_with_each(columns, y, chosen))
        own = misfits + lengths + lengths[list(chosen)].sum()
        for k in np.argsort(own)[:_BEAM_WIDTH].tolist():
            if np.isfinite(own[k]):
                costs[tuple(sorted((*chosen, k)))] = own[k]
    return sorted(costs, key=costs.__getitem__)[:_BEAM_WIDTH]


def _leading_powers(rows: Rows) -> Floats:
    """Return the powers of the one monomial that best fits the logarithms, rounded to halves."""
    free = [j for j in rows.numeric if rows.positive[j]]
    # Noise of one size blurs the logarithms of small values most.
    sizes = np.abs(rows.y)
    design = np.vstack([np.ones(len(rows)), rows.logs[free]]) * sizes
    slopes = np.linalg.lstsq(design.T, sizes * np.log(sizes + np.finfo(float).tiny))[0][1:]
    powers = np.zeros(rows.inputs)
    # Adding 0 turns a negative zero into the zero that has no sign.
    powers[free] = np.rint(2 * slopes) / 2 + 0.0
    return powers


def search_sums(task: Task, data: Dataset) -> Searched:
    """Return the best sums of each length, as the full search would give them."""
    task.progress("Searching for a law")
    rows, inputs, target_scale = search_rows(data)
    monomials = Pieces(rows).monomials
    terms = [number(1.0, rows.inputs), *map(monomials.build, range(len(monomials.values)))]
    leading = Term(1.0, tuple(_leading_powers(rows).tolist()))
    terms = list(dict.fromkeys([*terms, leading]))
    lengths = np.array([size_of((term,)).length for term in terms])
    roots = np.sqrt(rows.weights)
    y = roots * rows.y
    columns = roots * rows.products(np.array([term.powers for term in terms]))
    sizes = np.linalg.norm(columns, axis=1) + np.finfo(float).tiny
    columns /= sizes[:, None]

    pool = Pool(rows, longest=np.inf)
    sums: list[_Sum] = [()]
    for size in range(1, _MOST_TERMS + 1):
        sums = _longer_sums(columns, y, lengths, sums)
        for _ in range(size - 1):
            # An early term was the best only by itself, so each may give way to another.
            shorter = {part: None for chosen in sums for part in combinations(chosen, size - 1)}
            sums = _longer_sums(columns, y, lengths, list(shorter))
        for chosen in map(list, sums):
            coefficients = np.linalg.lstsq(columns[chosen].T, y)[0]
            residuals = y - coefficients @ columns[chosen]
            scaled = zip(chosen, (coefficients / sizes[chosen]).tolist(), strict=True)
            form = tuple(terms[k].scaled(coefficient) for k, coefficient in scaled)
            with suppress(ArithmeticError, ValueError):
                pool.enter(form, float(residuals @ residuals))
    return Searched(pool, inputs, target_scale)
