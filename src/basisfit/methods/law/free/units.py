"""Coefficients in the user's units, in which each bracket's first term has none."""

import math

from basisfit.methods.law.free.forms import Term
from basisfit.methods.law.free.rows import Rows
from basisfit.numerics.nonlinear.products import BRACKET

# The numbers at which a coefficient may be held, and the length of each in nats.
SIMPLE_COEFFICIENTS = {1.0: 1.5, 2.0: 3.0, 0.5: 3.0, math.pi: 3.5, 2 * math.pi: 3.0}


def coefficient_unit(term: Term, rows: Rows) -> float:
    """Return a term's coefficient in the search, over the one in the user's units."""
    unit = rows.unit(term.powers)
    for kind, exponent, (first, *_) in term.factors:
        if kind == BRACKET:
            unit /= abs(first.coefficient / coefficient_unit(first, rows)) ** exponent
    return unit
