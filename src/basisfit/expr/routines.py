"""The special functions and the steps of a formula in elementary operations, for the exports.

Each routine takes scalars, has no loop of unknown length, and is accurate to about 1e-13.
"""

import numpy as np

from basisfit.expr.node import Node, apply, cast, constant, reduce, select
from basisfit.expr.rewriting import Rule
from basisfit.expr.special import BRANCH_POINT

# The error function and the Voigt profile are integrals of exp(-t^2) over a pole. The trapezoidal
# rule with a term for that pole has an error of exp(-(pi/step)^2), which is 7e-18 at this step
# (Al Azah and Chandler-Wilde, 2021).
_STEP = 0.5
# The rule's points on one side of 0. Beyond the last, exp(-t^2) is below 1e-20.
_POINTS = _STEP * (np.arange(14) + 0.5)
# A pole that is further from the real axis than this needs no term.
_NEAR_POLE = np.pi / _STEP
# Beyond this, exp(-t^2) is 0 in floating point.
_VANISHED = 28.0

# Stirling's series is used this far to the right of its argument, where these terms reach 1e-15.
_SHIFT = 10
_BERNOULLI_NUMBERS = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
# The gamma function has overflowed before this.
_OVERFLOWED_GAMMA = 200.0

# Newton's steps square the error of 2% with which Lambert's W starts.
_NEWTON_STEPS = 4
# Where the logarithm of its argument a is below this, W is a - a^2 to the last digit.
_TINY_LOGARITHM = -20.0
# Where it is above this, log(1 + a) is log(a).
_HUGE_LOGARITHM = 40.0


def _number(value: float, like: Node) -> Node:
    return cast(constant(float(value)), like.type)


def _exp(a: Node) -> Node:
    return apply("exp", a)


def _log(a: Node) -> Node:
    return apply("log", a)


def _abs(a: Node) -> Node:
    return apply("abs", a)


def _tail_sum(size: Node) -> Node:
    """Return the trapezoidal rule's part of erfc, for an argument that is not negative."""
    weights = constant(2 * _STEP / np.pi * np.exp(-(_POINTS**2)), "erf_weights")
    square = size * size
    terms = weights / (square + constant(_POINTS**2, "erf_squares"))
    return size * _exp(-square) * reduce("sum", terms)


def _erf(a: Node) -> Node:
    size = apply("minimum", _abs(a), _VANISHED)
    value = apply("tanh", _NEAR_POLE * size) - _tail_sum(size)
    return select(a < 0, -value, value)


def _erfc(a: Node) -> Node:
    size = apply("minimum", _abs(a), _VANISHED)
    pole = select(size < _NEAR_POLE, 2 / (1 + _exp(2 * _NEAR_POLE * size)), 0)
    value = pole + _tail_sum(size)
    return select(a < 0, 2 - value, value)


def _line_shape(x: Node, sigma: Node, gamma: Node) -> tuple[Node, Node]:
    """Return the Voigt profile and its dispersion.

    The rule's points are shifted so that x lies midway between two, where no term is large.
    """
    width = _abs(sigma) * 2**0.5
    gamma = _abs(gamma)
    is_central = _abs(x) < _VANISHED * width
    u = select(is_central, x / width, 0)
    shift = u - _STEP * apply("round", u / _STEP)
    t = shift + constant(np.r_[-_POINTS[::-1], _POINTS], "voigt_points")
    offsets = x - width * t
    terms = _exp(-(t * t)) / (offsets * offsets + gamma * gamma)
    real = gamma * reduce("sum", terms) * (_STEP / np.pi**1.5)
    imaginary = reduce("sum", offsets * terms) * (_STEP / np.pi**1.5)

    v = gamma / width
    has_pole = is_central & (gamma < _NEAR_POLE * width)
    pole = _exp(v * v - u * u) / (1 + _exp(2 * _NEAR_POLE * v)) * (2 / np.pi**0.5) / width
    angle = 2 * u * v
    return (
        real + select(has_pole, pole * apply("cos", angle), 0),
        imaginary - select(has_pole, pole * apply("sin", angle), 0),
    )


def _series(coefficients: list[float], a: Node) -> Node:
    """Return a polynomial in `a` by Horner's rule. The first coefficient is the constant term."""
    total = _number(coefficients[-1], a)
    for coefficient in reversed(coefficients[:-1]):
        total = total * a + coefficient
    return total


def _reflected(a: Node) -> Node:
    """Return `a` or 1 - a, whichever is at least 1/2."""
    return select(a < 0.5, 1 - a, a)


def _gamma(a: Node) -> Node:
    right = apply("minimum", _reflected(a), _OVERFLOWED_GAMMA)
    far = right + _SHIFT
    coefficients = [number / (n * (n - 1)) for n, number in _BERNOULLI_NUMBERS.items()]
    stirling = (far - 0.5) * _log(far) - far + _series(coefficients, 1 / (far * far)) / far
    rising = right
    for k in range(1, _SHIFT):
        rising = rising * (right + k)
    logarithm = stirling + np.log(2 * np.pi) / 2 - _log(rising)

    # The sine is taken of a small angle, so that it keeps its digits beside each pole.
    whole = apply("round", a)
    sine = apply("sin", np.pi * (a - whole))
    is_even = apply("equal", whole, 2 * apply("round", whole / 2))
    left = np.pi * _exp(-logarithm) / select(is_even, sine, -sine)
    is_undefined = (a < 0) & apply("equal", a, whole)
    return select(a < 0.5, select(is_undefined, np.nan, left), _exp(logarithm))


def _digamma(y: Node, order: Node, a: Node) -> Node:
    assert not order.value.any(), "an export has only first derivatives"
    right = _reflected(a)
    far = right + _SHIFT
    coefficients = [0.0, *(number / n for n, number in _BERNOULLI_NUMBERS.items())]
    steps = 1 / (right + constant(np.arange(float(_SHIFT)), "digamma_steps"))
    value = _log(far) - 0.5 / far - _series(coefficients, 1 / (far * far)) - reduce("sum", steps)
    angle = np.pi * (a - apply("round", a))
    return select(a < 0.5, value - np.pi / apply("tan", angle), value)


def _lambertw(factor: Node, exponent: Node) -> Node:
    """Solve w + log|w| = log|a| for a = factor*exp(exponent), from Winitzki's (2003) starts."""
    logarithm = _log(_abs(factor)) + exponent
    a = factor * _exp(exponent)
    soft = _log(1 + _exp(apply("minimum", logarithm, _HUGE_LOGARITHM)))
    soft = apply("maximum", soft, logarithm)
    positive_start = soft * (1 - _log(1 + soft) / (2 + soft))
    root = apply("sqrt", 2 * np.e * (a - BRANCH_POINT))
    negative_start = np.e * a / (1 + root / (1 + root * (1 / (np.e - 1) - 0.5**0.5)))
    w = select(factor < 0, negative_start, positive_start)
    for _ in range(_NEWTON_STEPS):
        w = w / (1 + w) * (1 + logarithm - _log(_abs(w)))
    # Newton's step is 0/0 at the branch point, and undefined at 0.
    w = select(factor < 0, select(apply("equal", root, 0), -1, w), w)
    return select(apply("equal", factor, 0), 0, select(logarithm < _TINY_LOGARITHM, a - a * a, w))


def _comparison(holds: Node, fails: Node, like: Node) -> Node:
    """Return 1 or 0, or NaN where a comparison neither holds nor fails."""
    return select(holds, 1, select(fails, 0, _number(np.nan, like)))


def _where(y: Node, condition: Node, chosen: Node, otherwise: Node) -> Node:
    if_not_zero = select(apply("isnan", condition), np.nan, chosen)
    return select(apply("equal", condition, 0), otherwise, if_not_zero)


ROUTINES: dict[str, Rule] = {
    "erf": lambda y, a: _erf(a),
    "erfc": lambda y, a: _erfc(a),
    "gamma": lambda y, a: _gamma(a),
    "polygamma": _digamma,
    "lambertw": lambda y, a: _lambertw(a, _number(0, a)),
    "lambertw_exp": lambda y, factor, exponent: _lambertw(factor, exponent),
    "voigt": lambda y, *arguments: _line_shape(*arguments)[0],
    "dispersion": lambda y, *arguments: _line_shape(*arguments)[1],
    "sign": lambda y, a: select(a < 0, -1, select(_number(0, a) < a, 1, a)),
    "below": lambda y, a, b: _comparison(a < b, b <= a, y),
    "at_most": lambda y, a, b: _comparison(a <= b, b < a, y),
    "above": lambda y, a, b: _comparison(b < a, a <= b, y),
    "at_least": lambda y, a, b: _comparison(b <= a, a < b, y),
    "where": _where,
}
