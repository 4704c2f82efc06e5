"""Least squares for nested sums of products of powers, by way of a compiled kernel.

    sum    = term + term + ...
    term   = coefficient * x1^a1 * x2^a2 * ... * factor * factor * ...
    factor = function(sum)^exponent

A formula is a matrix with a row for each term and each factor, after the row that it belongs to.
`kernels.products_layout` describes the columns and the codes that this module exports.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels import products_layout as layout
from basisfit.numerics.kernels.loader import load
from basisfit.numerics.kernels.products_layout import (
    ALL,
    ASIN,
    ATAN,
    BRACKET,
    COS,
    COSH,
    EXP,
    EXPM1,
    HELD,
    INPUTS,
    KIND,
    LEVEL,
    LOG,
    MAX_NODES,
    PARENT,
    POSITIVE,
    POWERS,
    REACHES_ZERO,
    SETTLED,
    SIGNED,
    SIN,
    SINH,
    TANH,
    TERM,
    UNSNAPPED,
    VALUE,
)
from basisfit.numerics.nonlinear.solution import Solution

__all__ = [
    "ALL",
    "ASIN",
    "ATAN",
    "BRACKET",
    "COS",
    "COSH",
    "EXP",
    "EXPM1",
    "HELD",
    "INPUTS",
    "KIND",
    "LEVEL",
    "LOG",
    "MAX_NODES",
    "PARENT",
    "POSITIVE",
    "POWERS",
    "REACHES_ZERO",
    "SETTLED",
    "SIGNED",
    "SIMPLE",
    "SIN",
    "SINH",
    "TANH",
    "TERM",
    "UNSNAPPED",
    "VALUE",
    "Fitter",
    "Linearised",
]

# Simple exponents of either sign, and their description lengths in nats: about minus the log of
# their odds against 0 in a handbook's formulas.
SIMPLE = {
    0: 0,
    1: 2,
    2: 3,
    1 / 2: 3.5,
    3: 4.5,
    4: 5,
    3 / 2: 5,
    1 / 3: 5.5,
    1 / 4: 5.5,
    2 / 3: 6,
    5: 6,
    3 / 4: 6,
    5 / 2: 6.5,
    6: 6.5,
    4 / 3: 7,
}


@dataclass(frozen=True, eq=False)
class Linearised:
    """A formula's weighted residuals and its derivatives, with the data's rows on the last axis.

    For each factor, `values` has its sum and `slopes` has the derivative of the weighted output by
    that sum. For each term, they have the term itself and the derivative by the term.
    """

    residuals: Floats
    jacobian: Floats
    values: Floats
    slopes: Floats


class Fitter:
    """Fits formulas to one set of rows.

    `logs` and `signs` are those of the inputs, as (inputs, rows). An exponent that is not simple
    has a description length of `free_length`. In each method, `moving` says which exponents are
    fitted: `UNSNAPPED`, `INPUTS` or `ALL`.
    """

    def __init__(
        self, logs: Floats, signs: Floats, kinds: Sequence[int], y: Floats, free_length: float
    ) -> None:
        self._y = y
        self._width = POWERS + len(logs)
        simple = {sign * size: length for size, length in SIMPLE.items() for sign in (1, -1)}
        self._space = layout.new_workspace(
            logs, signs, np.array(kinds, np.intp), simple, free_length
        )
        self.weigh(np.ones(len(y)))

    def weigh(self, roots: Floats) -> None:
        """Give the rows weights, of which `roots` are the square roots."""
        self._space.root_weights[: len(self._y)] = roots
        self._space.weighted_y[: len(self._y)] = roots * self._y

    def _run(
        self, matrix: Floats, bounds: Ints, task: int, moving: int, steps: int
    ) -> tuple[Floats, Ints, int]:
        """Return each formula's sum of squares and stop, and the last one's moving parameters."""
        squares = np.empty(len(bounds) - 1)
        stops = np.empty(len(bounds) - 1, np.intp)
        kernel = load("products")
        parameters = kernel(self._space, matrix, bounds, task, moving, steps, squares, stops)
        return squares, stops, parameters

    def _stacked(self, formulas: Sequence[Sequence[float]]) -> tuple[Floats, Ints]:
        """Return flat formulas as one matrix, and the rows of it that bound each formula."""
        ends = np.cumsum([0, *map(len, formulas)], dtype=np.intp)
        numbers = np.fromiter(chain(*formulas), float, ends[-1])
        return numbers.reshape(-1, self._width), ends // self._width

    def solve(
        self, formulas: Sequence[Sequence[float]], moving: int, steps: int, snap: bool = False
    ) -> Solution[list[Floats]]:
        """Return the fitted matrices of formulas that are given as flattened matrices.

        With `snap`, exponents then take simple values where that shortens the description.
        """
        matrix, bounds = self._stacked(formulas)
        task = layout.FIT_AND_SNAP if snap else layout.FIT
        squares, stops, _ = self._run(matrix, bounds, task, moving, steps)
        return Solution([matrix[start:end] for start, end in pairwise(bounds)], squares, stops)

    def solve_in_place(self, matrices: Floats, moving: int, steps: int) -> Solution[Floats]:
        """Fit a contiguous stack of matrices in place, and return it as the solution's points."""
        bounds = np.arange(len(matrices) + 1, dtype=np.intp) * matrices.shape[1]
        matrix = matrices.reshape(-1, self._width)
        squares, stops, _ = self._run(matrix, bounds, layout.FIT, moving, steps)
        return Solution(matrices, squares, stops)

    def linearised(self, formula: Sequence[float], moving: int) -> Linearised:
        """Return the residuals and the derivatives of a formula, given as a flattened matrix."""
        matrix, bounds = self._stacked([formula])
        _, _, parameters = self._run(matrix, bounds, layout.LINEARISE, moving, steps=0)
        space = self._space
        used = np.s_[: len(matrix), : space.rows]
        is_term = matrix[:, KIND] == TERM
        slopes = space.adjoint[used].copy()
        for node in np.flatnonzero(is_term):
            parent = int(matrix[node, PARENT])
            slopes[node] = slopes[parent] if parent >= 0 else space.root_weights[: space.rows]
        terms = matrix[:, VALUE, None] * space.outer[used]
        return Linearised(
            residuals=space.columns[0, : space.rows].copy(),
            jacobian=space.columns[1 : 1 + parameters, : space.rows].copy(),
            values=np.where(is_term[:, None], terms, space.inner[used]),
            slopes=slopes,
        )
