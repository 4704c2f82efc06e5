"""The residuals and the Jacobian of a formula of products, as part of the compiled kernel.

A term is worked out from the logarithms of its parts. The coefficients of the outermost sum are
solved exactly.
"""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.kernels import products_layout as layout
from basisfit.numerics.kernels.decorators import compiled, inlined
from basisfit.numerics.kernels.elementary import atan, cos, exp, expm1, log, sin
from basisfit.numerics.kernels.in_place import (
    add_scaled,
    dot,
    factorise,
    fill,
    fill_gram,
    multiply,
    set_product,
    solve,
)
from basisfit.numerics.kernels.products_layout import KIND, PARENT, POWERS, TERM, VALUE, Workspace

# Less than this is an exact zero, which an exponential's floor has kept from being one.
_ZERO = 1e-100
# This stands in for a factor of exactly zero, which has no logarithm.
_TINY = _ZERO / 1e30


@inlined
def _apply_hyperbolic(kind: float, u: Floats, value: Floats, slope: Floats) -> None:
    for r in range(len(u)):
        e = expm1(abs(u[r]))
        sinh = math.copysign(e * (e + 2) / (2 * e + 2), u[r])
        cosh = abs(sinh) + 1 / (e + 1)
        if kind == layout.TANH:
            value[r] = sinh / cosh
            slope[r] = 1 / (cosh * cosh)
        elif kind == layout.SINH:
            value[r] = sinh
            slope[r] = cosh
        else:
            value[r] = cosh
            slope[r] = sinh


@compiled
def _apply_function(kind: float, u: Floats, value: Floats, slope: Floats) -> None:
    """Fill `value` with a factor's function of each `u`, and `slope` with its derivative."""
    if kind == layout.BRACKET:
        for r in range(len(u)):
            value[r] = u[r]
            slope[r] = 1.0
    elif kind == layout.EXPM1:
        for r in range(len(u)):
            less_one = expm1(u[r])
            value[r] = less_one
            slope[r] = less_one + 1
    elif kind == layout.LOG:
        for r in range(len(u)):
            value[r] = log(u[r] if u[r] > _ZERO else np.nan)
            slope[r] = 1 / u[r]
    elif kind == layout.SIN or kind == layout.COS:
        shift = math.pi / 2 if kind == layout.COS else 0.0
        for r in range(len(u)):
            angle = u[r] + shift
            value[r] = sin(angle)
            slope[r] = cos(angle)
    elif kind == layout.ATAN:
        for r in range(len(u)):
            value[r] = atan(u[r])
            slope[r] = 1 / (1 + u[r] * u[r])
    elif kind == layout.ASIN:
        for r in range(len(u)):
            secant = 1 / (1 - u[r] * u[r]) ** 0.5
            slope[r] = secant
            value[r] = atan(u[r] * secant)
    else:
        _apply_hyperbolic(kind, u, value, slope)


@inlined
def _is_whole(exponent: float) -> bool:
    return exponent == np.int64(exponent)


@inlined
def _is_odd(whole_exponent: float) -> bool:
    return bool(np.int64(whole_exponent) & 1)


@compiled
def _evaluate_factor(space: Workspace, node: int, kind: float, exponent: float, term: int) -> bool:
    """Multiply a factor into its term. Return False if it is undefined or has a pole among rows."""
    outer = space.outer[node]
    slope = space.slope[node]
    sign = space.sign[node]
    if kind == layout.EXP:
        fill(slope, 1.0)
        add_scaled(space.inner[term], exponent, space.inner[node])
        return True
    _apply_function(kind, space.inner[node], outer, slope)
    negatives = 0
    positives = 0
    for r in range(len(outer)):
        value = outer[r] if outer[r] != 0 else _TINY
        if value < -_ZERO:
            negatives += 1
        if value > _ZERO:
            positives += 1
        outer[r] = log(abs(value))
        slope[r] /= value
        sign[r] = math.copysign(1.0, value)
    add_scaled(space.inner[term], exponent, outer)
    if negatives > 0:
        if not _is_whole(exponent):
            return False
        if _is_odd(exponent):
            multiply(space.sign[term], sign)
    has_pole = exponent < 0 and max(negatives, positives) < len(outer)
    return not has_pole


@compiled
def _evaluate_term(space: Workspace, node: int, powers: Floats) -> bool:
    """Multiply the powers of the inputs into a term. Return False if one of them is undefined."""
    inner = space.inner[node]
    sign = space.sign[node]
    outer = space.outer[node]
    for j in range(len(powers)):
        if powers[j] == 0:
            continue
        add_scaled(inner, powers[j], space.logs[j])
        if space.kinds[j] == layout.SIGNED:
            if powers[j] < 0 or not _is_whole(powers[j]):
                return False
            if _is_odd(powers[j]):
                multiply(sign, space.signs[j])
    for r in range(len(inner)):
        outer[r] = sign[r] * exp(inner[r])
    return True


@inlined
def _evaluate_nodes(space: Workspace, nodes: Floats) -> bool:
    """Work out every node, each before its parent. Return False if one of them is undefined."""
    count = len(nodes)
    for node in range(count):
        fill(space.inner[node], 0.0)
        fill(space.sign[node], 1.0)
    for back in range(count):
        node = count - 1 - back
        parent = np.intp(nodes[node, PARENT])
        if nodes[node, KIND] != TERM:
            if not _evaluate_factor(space, node, nodes[node, KIND], nodes[node, VALUE], parent):
                return False
        elif not _evaluate_term(space, node, nodes[node][POWERS:]):
            return False
        elif parent >= 0:
            add_scaled(space.inner[parent], nodes[node, VALUE], space.outer[node])
    return True


@inlined
def _solve_outermost(space: Workspace, nodes: Floats) -> None:
    """Set the outermost coefficients by least squares, and leave the residuals in `columns[0]`."""
    residuals = space.columns[0]
    coefficients = space.coefficients
    fill(residuals, 0.0)
    add_scaled(residuals, 1.0, space.weighted_y)
    terms = 0
    for node in range(len(nodes)):
        if nodes[node, PARENT] < 0:
            terms += 1
            set_product(space.columns[terms], 1.0, space.outer[node], space.root_weights)
    fill_gram(space.columns, terms + 1, space.terms_gram)
    fill(space.added_diagonal[:terms], 0.0)
    factorise(space.terms_gram, terms, space.added_diagonal, space.cholesky)
    for term in range(terms):
        coefficients[term] = space.terms_gram[term + 1, 0]
    solve(space.cholesky, terms, coefficients)
    term = 0
    for node in range(len(nodes)):
        if nodes[node, PARENT] < 0:
            nodes[node, VALUE] = coefficients[term]
            add_scaled(residuals, -coefficients[term], space.columns[term + 1])
            term += 1


@compiled
def evaluate(space: Workspace, nodes: Floats) -> float:
    """Solve the outermost coefficients, and return the sum of squares, infinite if undefined."""
    if not _evaluate_nodes(space, nodes):
        return np.inf
    _solve_outermost(space, nodes)
    squares = dot(space.columns[0], space.columns[0])
    return np.inf if math.isnan(squares) else squares


@compiled
def linearise(space: Workspace, nodes: Floats, count: int) -> None:
    """Fill in the Jacobian by `count` moving parameters, and its Gram matrix.

    The formula must be the one that was last evaluated. The method is reverse accumulation.
    """
    adjoint = space.adjoint
    for node in range(len(nodes)):
        parent = np.intp(nodes[node, PARENT])
        if nodes[node, KIND] == TERM:
            by_sum = adjoint[parent] if parent >= 0 else space.root_weights
            set_product(adjoint[node], 1.0, by_sum, space.outer[node])
        else:
            scale = nodes[parent, VALUE] * nodes[node, VALUE]
            set_product(adjoint[node], scale, adjoint[parent], space.slope[node])
    for k in range(count):
        node, column = space.places[k, 0], space.places[k, 1]
        derivative = space.columns[k + 1]
        if column >= POWERS:
            set_product(derivative, nodes[node, VALUE], adjoint[node], space.logs[column - POWERS])
        elif nodes[node, KIND] == TERM:
            fill(derivative, 0.0)
            add_scaled(derivative, 1.0, adjoint[node])
        else:
            term = np.intp(nodes[node, PARENT])
            set_product(derivative, nodes[term, VALUE], adjoint[term], space.outer[node])
    fill_gram(space.columns, count + 1, space.gram)
