"""Least squares for nested sums of products of powers: lays arrays out for the compiled kernel.

    sum    = term + term + ...
    term   = coefficient * x1^a1 * x2^a2 * ... * factor * factor * ...
    factor = function(sum)^exponent

A formula is a matrix with a row for each term and each factor, after the row that it belongs to.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from basisfit.arrays import Floats, Ints

# The columns. A term's value is its coefficient, which may be held; a factor's is its exponent.
# A settled term takes no new input.
KIND, PARENT, HELD, SETTLED, VALUE, POWERS = range(6)
TERM, BRACKET, EXP, EXPM1, LOG, SIN, COS, TANH, SINH, COSH, ASIN, ATAN = range(12)
# An input is positive, reaches zero, takes either sign, or is e to the flag of a category's level.
POSITIVE, REACHES_ZERO, SIGNED, LEVEL = range(4)
# Which exponents move: those that are not simple; also all of inputs; also those of brackets.
UNSNAPPED, INPUTS, ALL = range(3)

# Simple exponents of either sign, and their lengths in nats: about minus the log of their odds
# against 0 in a handbook's formulas.
SIMPLE = {0: 0, 1: 2, 2: 3, 1 / 2: 3.5, 3: 4.5, 4: 5, 3 / 2: 5, 1 / 3: 5.5, 1 / 4: 5.5, 2 / 3: 6}
SIMPLE |= {5: 6, 3 / 4: 6, 5 / 2: 6.5, 6: 6.5, 4 / 3: 7}
# Rows are padded to whole vectors.
_ROWS_A_VECTOR = 16
# The scratch space has these arrays of a formula's rows by the data's rows.
INNER, SIGN, OUTER, SLOPE, ADJOINT = range(5)
MOST_NODES, MOST_PARAMETERS = 48, 96


def _aligned(*shape: int) -> Floats:
    size = int(np.prod(shape))
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)


@dataclass(frozen=True, eq=False)
class Linearised:
    """A formula at its weighted rows: each term's or factor's sum, and the slope by that sum.

    For a term, `values` is the term itself, and `slopes` is by it.
    """

    residuals: Floats
    jacobian: Floats
    values: Floats
    slopes: Floats


class Fitter:
    """Fits formulas to one set of rows. `logs` and `signs` are of the inputs, as (inputs, rows).

    An exponent that is not simple has a length of `free_length`.
    """

    def __init__(
        self, logs: Floats, signs: Floats, kinds: Sequence[int], y: Floats, free_length: float
    ) -> None:
        self._rows, self._inputs, self._kinds = len(y), len(logs), np.array(kinds, np.intp)
        padded = np.arange(len(y) + -len(y) % _ROWS_A_VECTOR) % len(y)
        self._data = _aligned(2 * len(logs) + 2, len(padded))
        self._data[:-2], self._y = np.vstack([logs, signs])[:, padded], y
        self._work = _aligned(5 * MOST_NODES + MOST_PARAMETERS + 8, len(padded))
        self._small = _aligned(8, MOST_PARAMETERS, MOST_PARAMETERS)
        self._places = np.zeros((2 * MOST_PARAMETERS, 2), np.intp)
        simple = [(sign * value, SIMPLE[value]) for value in SIMPLE for sign in (1, -1)]
        self._simple = np.array([(np.nan, free_length), *simple[1:]])
        self.weigh(np.ones(len(y)))

    def weigh(self, roots: Floats) -> None:
        """`roots` are those of the rows' weights."""
        self._data[-2:, : self._rows] = roots, roots * self._y

    def _call(self, matrix: Floats, ends: Ints, *options: int) -> tuple[Floats, int]:
        from basisfit.numerics.kernels import machine_code

        squares = np.empty(len(ends) - 1)
        parameters = machine_code.call(
            "products",
            *(matrix, ends, len(squares), squares),
            *(self._data, self._kinds, self._inputs, self._rows, self._data.shape[1]),
            *(self._work, self._small, self._places, self._simple, len(self._simple), *options),
        )
        return squares, parameters

    def _matrix(self, formulas: Sequence[Sequence[float]]) -> tuple[Floats, Ints]:
        width = POWERS + self._inputs
        ends = np.cumsum([0, *map(len, formulas)], dtype=np.intp)
        return np.fromiter(chain(*formulas), float, ends[-1]).reshape(-1, width), ends // width

    def fit(
        self, formulas: Sequence[Sequence[float]], moving: int, steps: int, snap: bool = False
    ) -> tuple[list[Floats], Floats]:
        """Flat matrices in; fitted ones out, with their sums of squares, infinite if undefined.

        With `snap`, exponents then take simple values where that shortens the description.
        """
        matrix, ends = self._matrix(formulas)
        squares, _ = self._call(matrix, ends, moving, steps, snap)
        return [matrix[a:b] for a, b in pairwise(ends)], squares

    def fit_matrices(self, matrices: Floats, moving: int, steps: int) -> Floats:
        """Fit a contiguous stack of matrices in place, and return their sums of squares."""
        ends = np.arange(len(matrices) + 1, dtype=np.intp) * matrices.shape[1]
        return self._call(matrices, ends, moving, steps, False)[0]

    def linearised(self, formula: Sequence[float], moving: int) -> Linearised:
        matrix, ends = self._matrix([formula])
        _, parameters = self._call(matrix, ends, moving, -1, False)
        work, count = self._work[:, : self._rows], len(matrix)
        arrays = work[: 5 * MOST_NODES].reshape(5, MOST_NODES, -1)[:, :count]
        is_term, rest = matrix[:, KIND, None] == TERM, work[5 * MOST_NODES :]
        slopes = arrays[ADJOINT].copy()
        for k in np.flatnonzero(is_term):
            parent = int(matrix[k, PARENT])
            slopes[k] = slopes[parent] if parent >= 0 else self._data[-2, : self._rows]
        values = np.where(is_term, matrix[:, VALUE, None] * arrays[OUTER], arrays[INNER])
        return Linearised(rest[0].copy(), rest[1 : 1 + parameters].copy(), values, slopes)
