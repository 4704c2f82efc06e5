"""The values of the special functions and of the steps that a formula may use.

SciPy is imported by each function that needs it, so that other formulas do not load it.
"""

import numpy as np

from basisfit.arrays import Floats

# Lambert's W is real from here on. At this branch point it is -1.
BRANCH_POINT = -1 / np.e


def erf(a: Floats) -> Floats:
    from scipy import special

    return special.erf(a)


def erfc(a: Floats) -> Floats:
    from scipy import special

    return special.erfc(a)


def gamma(a: Floats) -> Floats:
    from scipy import special

    return special.gamma(a)


def polygamma(order: Floats, a: Floats) -> Floats:
    """Return a derivative of log(gamma(a)): the first at order 0, the second at 1, and so on."""
    from scipy import special

    if not order.any():
        return special.digamma(a)
    return special.polygamma(order, a)


def lambertw(a: Floats) -> Floats:
    """Return the w of at least -1 for which w*exp(w) is `a`, or NaN if there is none."""
    return lambertw_exp(a, np.zeros_like(a))


def lambertw_exp(factor: Floats, exponent: Floats) -> Floats:
    """Return lambertw(factor*exp(exponent)), even where that product would overflow."""
    from scipy import special

    logarithm = np.log(np.abs(factor)) + exponent
    result = np.asarray(special.wrightomega(logarithm))
    if np.any(factor < 0):
        is_negative = np.broadcast_to(factor < 0, result.shape)
        products = np.asarray(factor * np.exp(exponent))[is_negative]
        inside = products > BRANCH_POINT
        roots = np.where(products == BRANCH_POINT, -1.0, np.nan)
        roots[inside] = special.lambertw(products[inside], tol=1e-14).real
        result[is_negative] = roots
    return result


def voigt(x: Floats, sigma: Floats, gamma: Floats) -> Floats:
    """Return the Voigt profile, whose area is 1. The signs of the two widths do not count."""
    from scipy import special

    return special.voigt_profile(x, np.abs(sigma), np.abs(gamma))


def dispersion(x: Floats, sigma: Floats, gamma: Floats) -> Floats:
    """Return the imaginary part of the complex line shape whose real part is the Voigt profile."""
    from scipy import special

    width = np.abs(sigma) * 2**0.5
    return special.wofz((x + 1j * np.abs(gamma)) / width).imag / (width * np.pi**0.5)


def below(a: Floats, b: Floats) -> Floats:
    """Return 1 where a < b and else 0. Like the other comparisons, it is NaN if either side is."""
    return np.heaviside(b - a, 0)


def at_most(a: Floats, b: Floats) -> Floats:
    return np.heaviside(b - a, 1)


def above(a: Floats, b: Floats) -> Floats:
    return below(b, a)


def at_least(a: Floats, b: Floats) -> Floats:
    return at_most(b, a)


def where(condition: Floats, chosen: Floats, otherwise: Floats) -> Floats:
    """Return `otherwise` where the condition is 0, NaN where it is NaN, and else `chosen`."""
    return np.where(condition == 0, otherwise, np.where(np.isnan(condition), condition, chosen))
