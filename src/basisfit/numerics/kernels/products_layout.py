"""How the formulas of `nonlinear.products`, their data and their scratch space lie in arrays.

A formula is a matrix with a row for each node, which is a term or a factor. A node comes after its
parent, and the outermost terms have a parent of -1.
"""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels.alignment import aligned_zeros

# The columns of a formula's matrix.
KIND = 0
PARENT = 1
HELD = 2  # The term's coefficient does not move.
SETTLED = 3  # The term takes no new input.
VALUE = 4  # A term's coefficient, or a factor's exponent.
POWERS = 5  # From here on, a term's exponent of each input.

# The kinds of node: a term, or a factor with this function of its sum. A bracket is the sum itself.
TERM, BRACKET, EXP, EXPM1, LOG, SIN, COS, TANH, SINH, COSH, ASIN, ATAN = range(12)

# The kinds of input.
POSITIVE = 0
REACHES_ZERO = 1
SIGNED = 2
LEVEL = 3  # The input is e to the flag of a category's level.

# Which exponents move in a fit.
UNSNAPPED = 0  # Only those that are not simple.
INPUTS = 1  # Also all those of inputs.
ALL = 2  # Also those of brackets.

# What the kernel does with each formula.
FIT = 0
FIT_AND_SNAP = 1
LINEARISE = 2

# A formula of more nodes than this counts as undefined.
MAX_NODES = 48
# This many parameters can move, and any further ones are held.
MAX_MOVING_PARAMETERS = 92
# A Gram matrix also has the residuals' column, and is filled four columns at a time.
_GRAM_SIZE = MAX_MOVING_PARAMETERS + 4
# Rows are padded to a multiple of this, so that loops over them run in whole vectors.
_ROWS_PER_BLOCK = 16


class Workspace(NamedTuple):
    """The data of a fit, and all the scratch arrays that the kernel needs."""

    # The data. Its rows are padded with rows of no weight.
    rows: int  # The count without the padding.
    logs: Floats  # The logarithms of the inputs' sizes, as (inputs, rows).
    signs: Floats  # The inputs' signs, as (inputs, rows).
    kinds: Ints  # The kind of each input.
    root_weights: Floats
    weighted_y: Floats

    # The description lengths of exponents, in nats.
    simple_exponents: Floats  # The first is 0.
    simple_lengths: Floats
    free_length: float  # That of any other exponent.

    # The formula that was last evaluated, as (nodes, rows).
    inner: Floats  # The logarithm of a term's product, or a factor's sum.
    outer: Floats  # A term's product, or the logarithm of a factor's function.
    sign: Floats  # The sign that the logarithm leaves out.
    slope: Floats  # The derivative of a factor's `outer` by its `inner`.
    adjoint: Floats  # The output's derivative by a term's coefficient, or by a factor's sum.

    # The linear algebra.
    places: Ints  # The node and the column of each moving parameter.
    columns: Floats  # The residuals, and then the Jacobian, as (1 + parameters, rows).
    gram: Floats  # The Gram matrix of `columns`, which must survive a trial that fails.
    terms_gram: Floats  # That of the target and the outermost terms.
    cholesky: Floats
    added_diagonal: Floats
    coefficients: Floats
    step: Floats
    trial: Floats  # A formula's matrix.

    # The snapping of exponents to simple values.
    covariance: Floats
    states: Ints  # For each moving parameter, whether it is open, refused or snapped.
    is_refused: Ints
    saved_nodes: Floats
    saved_places: Ints


def new_workspace(
    logs: Floats, signs: Floats, kinds: Ints, simple: dict[float, float], free_length: float
) -> Workspace:
    """Return a workspace for these inputs, whose weights and target are still zero.

    `simple` maps each simple exponent to its description length, and starts with 0.
    """
    inputs, rows = logs.shape
    padded = rows + -rows % _ROWS_PER_BLOCK

    def with_padding(values: Floats) -> Floats:
        result = aligned_zeros((inputs, padded))
        result[:] = values[:, np.arange(padded) % rows]
        return result

    by_node = (MAX_NODES, padded)
    square = (_GRAM_SIZE, _GRAM_SIZE)
    formula = (MAX_NODES, POWERS + inputs)
    return Workspace(
        rows=rows,
        logs=with_padding(logs),
        signs=with_padding(signs),
        kinds=kinds,
        root_weights=aligned_zeros((padded,)),
        weighted_y=aligned_zeros((padded,)),
        simple_exponents=np.array(list(simple), float),
        simple_lengths=np.array(list(simple.values()), float),
        free_length=float(free_length),
        inner=aligned_zeros(by_node),
        outer=aligned_zeros(by_node),
        sign=aligned_zeros(by_node),
        slope=aligned_zeros(by_node),
        adjoint=aligned_zeros(by_node),
        places=np.zeros((_GRAM_SIZE, 2), np.intp),
        columns=aligned_zeros((_GRAM_SIZE, padded)),
        gram=aligned_zeros(square),
        terms_gram=aligned_zeros(square),
        cholesky=aligned_zeros(square),
        added_diagonal=np.zeros(_GRAM_SIZE),
        coefficients=np.zeros(_GRAM_SIZE),
        step=np.zeros(_GRAM_SIZE),
        trial=np.zeros(formula),
        covariance=aligned_zeros(square),
        states=np.zeros(_GRAM_SIZE, np.intp),
        is_refused=np.zeros(_GRAM_SIZE, np.intp),
        saved_nodes=np.zeros(formula),
        saved_places=np.zeros((_GRAM_SIZE, 2), np.intp),
    )
