"""The terms that a screening considers, and the regression on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.aliases import are_aliased, products, second_order_terms, term_columns
from basisfit.data.prepared import Prepared
from basisfit.numerics.linear.subsets import Regression
from basisfit.numerics.linear.terms import Powers

# With more features, products of three would far outnumber all the other terms.
_MAX_FEATURES_FOR_TRIPLES = 6
# Noise is at least this share of the target's deviation, so that rounding errors are no effects.
_LEAST_NOISE = 1e-7
# The step in which a target was recorded is looked for down to this many decimal places.
_MAX_DECIMALS = 6


def _recording_step(values: Floats) -> float:
    """Return the unit of the last decimal place that the values use, or 0 if they use many."""
    for decimals in range(_MAX_DECIMALS + 1):
        if np.allclose(values, values.round(decimals), rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0


def _least_variance(data: Prepared) -> float:
    """Return the variance of rounding, in the units of `data.y`.

    Whole numbers often leave residuals of exactly 0 by chance, which is no sign of a perfect model.
    """
    step = _recording_step(data.source.y) / data.unit
    return max(step**2 / 12, _LEAST_NOISE**2)


def _triples(data: Prepared, lower_columns: Floats) -> list[Powers]:
    """Return the products of three factors that a two-level design can tell from lower terms."""
    if data.inputs > _MAX_FEATURES_FOR_TRIPLES:
        return []
    triples = products(data, 3)
    aliased = are_aliased(term_columns(data.z, triples), lower_columns)
    return [term for term, row in zip(triples, aliased, strict=True) if not row.any()]


@dataclass(frozen=True, eq=False)
class Candidates:
    """The `terms` by rising degree, with their weighted `means` over the rows.

    `aliased` tells for each pair whether they are the same column, as each term is with itself.
    """

    terms: list[Powers]
    means: Floats
    aliased: Bools
    regression: Regression

    @classmethod
    def of(cls, data: Prepared) -> Self:
        terms = second_order_terms(data)
        terms += _triples(data, term_columns(data.z, terms))
        columns = term_columns(data.z, terms)
        aliased = are_aliased(columns, columns)
        # A constant column is aliased with nothing, not even itself.
        varies = np.diagonal(aliased)
        terms = [term for term, kept in zip(terms, varies, strict=True) if kept]
        columns = columns[:, varies]

        means = np.average(columns, axis=0, weights=data.weights)
        root_weights = np.sqrt(data.weights)
        regression = Regression(
            columns=root_weights[:, None] * (columns - means),
            target=root_weights * data.y,
            dof=len(data) - 1,
            least_variance=_least_variance(data),
        )
        return cls(terms, means, aliased[np.ix_(varies, varies)], regression)
