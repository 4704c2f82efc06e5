"""The low-order terms of a design, and which of them are the same column on its rows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.numerics.linear.terms import Powers

# Two terms are the same column if their correlation is 1 but for rounding.
_ALIAS_CORRELATION = 1 - 1e-6
# A term of features in [-1, 1] that varies by less than this is constant but for rounding.
_ROUNDING = 1e-9


def products(data: Prepared, order: int) -> list[Powers]:
    """Return the products of so many features, each of which is from another column."""
    columns = [feature.column for feature in data.encoder.features]
    return [
        tuple((j, 1) for j in features)
        for features in combinations(range(data.inputs), order)
        if len({columns[j] for j in features}) == order
    ]


def second_order_terms(data: Prepared) -> list[Powers]:
    """Return the main effects, then the squares that the levels can show, then the interactions."""
    squares: list[Powers] = [((j, 2),) for j in range(data.inputs) if data.levels[j] > 2]
    return [*products(data, 1), *squares, *products(data, 2)]


def term_columns(z: Floats, terms: Sequence[Powers]) -> Floats:
    """Return the value of each term at each row of features, as (rows, terms)."""
    columns = np.ones((len(z), len(terms)))
    for position, term in enumerate(terms):
        for feature, power in term:
            columns[:, position] *= z[:, feature] ** power
    return columns


def term_name(term: Powers, names: Sequence[str]) -> str:
    """Return a term as a formula has it, such as "temp*time" or "temp^2"."""
    return "*".join(names[j] if power == 1 else f"{names[j]}^{power}" for j, power in term)


def correlations(first: Floats, second: Floats) -> Floats:
    """Return the correlation of each column of `first` with each of `second`; 0 for a constant."""

    def standardised(columns: Floats) -> Floats:
        centred = columns - columns.mean(axis=0)
        sizes = np.linalg.norm(centred, axis=0)
        return centred / np.where(sizes > _ROUNDING, sizes, np.inf)

    return standardised(first).T @ standardised(second)


def are_aliased(first: Floats, second: Floats) -> Bools:
    """Tell for each column of `first` and each of `second` whether no fit can tell them apart."""
    return np.abs(correlations(first, second)) > _ALIAS_CORRELATION
