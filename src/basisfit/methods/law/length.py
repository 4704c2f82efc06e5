"""The description length of a law and of the rows given the law, in nats.

The lengths of a formula's parts are about minus the log of how often handbooks use them. They were
adjusted on the development set of `benchmarks/laws.py`.
"""

import math
from typing import NamedTuple

from basisfit.methods.law.forms import Form, Powers
from basisfit.methods.law.tidying import LENGTHS
from basisfit.methods.law.units import SIMPLE_COEFFICIENTS
from basisfit.numerics.nonlinear import products as p

_FUNCTIONS = {p.BRACKET: 0.0, p.EXP: 3.5, p.EXPM1: 4.5, p.LOG: 3.5, p.SIN: 5.0, p.COS: 5.0}
_FUNCTIONS |= {p.TANH: 5.5, p.SINH: 6.5, p.COSH: 6.5, p.ASIN: 7.0, p.ATAN: 7.0}
# A function within a function is rare. Of a factor's exponents, these few are common.
_WITHIN, _RAISING = 3.0, LENGTHS | {1.0: 0.0, -1.0: 1.0, 0.5: 2.0, -0.5: 2.5, 2.0: 2.0}
_TERM, _REPEATED = 1.0, 2.5
# A fitted exponent has this length beside that of any constant.
FITTED_EXPONENT = 3.5
# The share of the log of the signal-to-noise ratio that each constant pays for its digits.
_DIGITS = 0.5


class Size(NamedTuple):
    """The length of a formula without its fitted constants, and how many those are."""

    length: float
    constants: int

    @property
    def total(self) -> float:
        """With a constant as long as it is on some hundred rows."""
        return self.length + 3 * self.constants


def size_of(form: Form) -> Size:
    seen: set[Powers] = set()
    naming = 0.5 * math.log(len(form[0].powers))

    def of_sum(terms: Form, kind: int | None, within: bool) -> Size:
        length, constants = 0.0, -(kind == p.BRACKET)
        for _, powers, factors, held in terms:
            exponents = [a for a in powers if a]
            own = sum([LENGTHS.get(a, FITTED_EXPONENT) + naming for a in exponents])
            length += _TERM + (min(own, _REPEATED) if powers in seen else own)
            length += SIMPLE_COEFFICIENTS[held] if held else 0
            constants += (not held) + sum([a not in LENGTHS for a in exponents])
            seen.add(powers)
            for inner, exponent, inside in factors:
                size = of_sum(inside, inner, within or inner != p.BRACKET)
                raising = _RAISING.get(exponent, FITTED_EXPONENT)
                length += _WITHIN * (within and inner != p.BRACKET)
                length += _FUNCTIONS[inner] + raising + size.length
                constants += size.constants + (exponent not in LENGTHS)
        return Size(length, constants)

    return of_sum(form, None, False)


def constant_length(rows: int) -> float:
    return 0.5 * math.log(rows)


def description_length(size: Size, unexplained: float, rows: int) -> float:
    """`unexplained` is the sum of squares over that about the mean."""
    if size.constants > rows - 2:
        return math.inf
    fit = (rows - _DIGITS * size.constants) / 2 * math.log(unexplained)
    # As in AICc: with few rows to spare, a close fit says little.
    crowding = size.constants * (size.constants + 1) / (rows - size.constants - 1) / 2
    return fit + size.length + size.constants * constant_length(rows) + crowding
