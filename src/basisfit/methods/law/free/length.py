"""The description length of a law and of the rows given the law, in nats.

The lengths of a formula's parts are about minus the log of how often handbooks use them. They were
adjusted on the development set of `benchmarks/laws.py`.
"""

import math
from typing import NamedTuple

from basisfit.methods.law.free.forms import Form, Powers
from basisfit.methods.law.free.tidying import EXPONENT_LENGTHS
from basisfit.methods.law.free.units import SIMPLE_COEFFICIENTS
from basisfit.numerics.nonlinear import products as p

_FUNCTION_LENGTHS = {
    p.BRACKET: 0.0,
    p.EXP: 3.5,
    p.EXPM1: 4.5,
    p.LOG: 3.5,
    p.SIN: 5.0,
    p.COS: 5.0,
    p.TANH: 5.5,
    p.SINH: 6.5,
    p.COSH: 6.5,
    p.ASIN: 7.0,
    p.ATAN: 7.0,
}
# A function within a function is rare, and is longer by this much.
_NESTING_LENGTH = 3.0
# A few exponents are more common on a bracket or a function than on an input.
_FACTOR_EXPONENT_LENGTHS = EXPONENT_LENGTHS | {1.0: 0.0, -1.0: 1.0, 0.5: 2.0, -0.5: 2.5, 2.0: 2.0}
# Each term has this length beside that of its parts.
_TERM_LENGTH = 1.0
# A product of powers that the formula already has costs at most this much again.
_REPEAT_LENGTH = 2.5
# A fitted exponent has this length beside that of any constant.
FITTED_EXPONENT = 3.5
# About the length of a constant on some hundred rows.
_TYPICAL_CONSTANT_LENGTH = 3
# The share of the log of the signal-to-noise ratio that each constant pays for its digits.
_DIGITS_SHARE = 0.5
# A formula of more nats is no law, however well it fits.
LONGEST_LAW = 90.0


class Size(NamedTuple):
    """The length of a formula without its fitted constants, and how many those are."""

    length: float
    constants: int

    @property
    def total(self) -> float:
        """The length with the constants, each as long as it typically is."""
        return self.length + _TYPICAL_CONSTANT_LENGTH * self.constants


def size_of(form: Form) -> Size:
    """Return the length of a form and the number of its fitted constants."""
    seen: set[Powers] = set()
    input_length = 0.5 * math.log(len(form[0].powers))

    def size_of_sum(terms: Form, in_function: bool) -> Size:
        length = 0.0
        constants = 0
        for _, powers, factors, held in terms:
            exponents = [a for a in powers if a]
            monomial = sum(
                [EXPONENT_LENGTHS.get(a, FITTED_EXPONENT) + input_length for a in exponents]
            )
            if powers in seen:
                monomial = min(monomial, _REPEAT_LENGTH)
            seen.add(powers)
            length += _TERM_LENGTH + monomial
            constants += len([a for a in exponents if a not in EXPONENT_LENGTHS])
            if held:
                length += SIMPLE_COEFFICIENTS[held]
            else:
                constants += 1
            for kind, exponent, inside in factors:
                is_function = kind != p.BRACKET
                inner = size_of_sum(inside, in_function or is_function)
                if in_function and is_function:
                    length += _NESTING_LENGTH
                exponent_length = _FACTOR_EXPONENT_LENGTHS.get(exponent, FITTED_EXPONENT)
                length += _FUNCTION_LENGTHS[kind] + exponent_length + inner.length
                # The first term of a bracket has no coefficient of its own.
                constants += inner.constants if is_function else inner.constants - 1
                if exponent not in EXPONENT_LENGTHS:
                    constants += 1
        return Size(length, constants)

    return size_of_sum(form, in_function=False)


def constant_length(rows: int) -> float:
    """Return the length of one fitted constant, as in the BIC."""
    return 0.5 * math.log(rows)


def paid_for(unexplained: float, rows: int) -> float:
    """Return the size up to which a form that fits this closely cannot have done so by chance."""
    explained_nats = -rows / 2 * math.log(unexplained)
    return min(explained_nats / 2, LONGEST_LAW)


def description_length(size: Size, unexplained: float, rows: int) -> float:
    """Return the length of a law and its residuals. `unexplained` is 1 - R²."""
    if size.constants > rows - 2:
        return math.inf
    residuals = (rows - _DIGITS_SHARE * size.constants) / 2 * math.log(unexplained)
    # As in AICc: with few rows to spare, a close fit says little.
    small_sample = size.constants * (size.constants + 1) / (rows - size.constants - 1) / 2
    return residuals + size.length + size.constants * constant_length(rows) + small_sample
