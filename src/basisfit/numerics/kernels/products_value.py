"""The residuals and the Jacobian of a formula of `products`, as part of the compiled kernel.

A term is worked out from the logarithms of its parts. The coefficients of the outermost sum are
solved exactly. Nothing here may raise or allocate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from basisfit.numerics.kernels.elementary import atan, cos, exp, expm1, inline, log, sin
from basisfit.numerics.kernels.in_place import (
    add,
    apart,
    dot,
    factorise,
    fill,
    fill_gram,
    product,
    solve,
    times,
)
from basisfit.numerics.nonlinear import products as p
from basisfit.numerics.nonlinear.products import KIND, MOST_PARAMETERS, PARENT, POWERS, TERM, VALUE

# Less than this is an exact zero, which an exponential's floor has kept from being one.
_ZERO = 1e-100


class Space(NamedTuple):
    """The data, and scratch arrays. The first five of these have a row for each row of a formula.

    For a term, `inner` is the logarithm of its product and `outer` the product. For a factor,
    they are its sum and the logarithm of its function, whose derivative is `slope`.
    """

    inner: Any
    sign: Any
    outer: Any
    slope: Any
    adjoint: Any
    columns: Any  # The residuals, and then the Jacobian.
    logs: Any
    signs: Any
    kinds: Any
    roots: Any
    wanted: Any
    rows: int
    places: Any  # The row and column of each parameter.
    gram: Any
    factor: Any
    vectors: Any
    simple: Any


@apart
def _function(kind: float, u: Any, value: Any, slope: Any) -> None:
    """The function of each u, and its derivative."""
    if kind == p.BRACKET:
        for r in range(len(u)):
            value[r], slope[r] = u[r], 1.0
    elif kind == p.EXPM1:
        for r in range(len(u)):
            value[r] = less_one = expm1(u[r])
            slope[r] = less_one + 1
    elif kind == p.LOG:
        for r in range(len(u)):
            value[r], slope[r] = log(u[r] if u[r] > _ZERO else np.nan), 1 / u[r]
    elif kind == p.SIN or kind == p.COS:
        shift = math.pi / 2 * (kind == p.COS)
        for r in range(len(u)):
            value[r], slope[r] = sin(u[r] + shift), cos(u[r] + shift)
    elif kind == p.ATAN:
        for r in range(len(u)):
            value[r], slope[r] = atan(u[r]), 1 / (1 + u[r] * u[r])
    elif kind == p.ASIN:
        for r in range(len(u)):
            slope[r] = secant = 1 / (1 - u[r] * u[r]) ** 0.5
            value[r] = atan(u[r] * secant)
    else:
        for r in range(len(u)):
            e = expm1(abs(u[r]))
            odd = math.copysign(e * (e + 2) / (2 * e + 2), u[r])
            even = abs(odd) + 1 / (e + 1)
            value[r] = odd / even if kind == p.TANH else odd if kind == p.SINH else even
            slope[r] = 1 / (even * even) if kind == p.TANH else even if kind == p.SINH else odd


@inline
def _is_whole(exponent: float) -> bool:
    return exponent == np.int64(exponent)


@apart
def _factor(s: Space, i: int, kind: float, exponent: float, host: int) -> bool:
    """Multiply the host by the factor. False if that is undefined, or has a pole among the rows."""
    outer, slope, sign = s.outer[i], s.slope[i], s.sign[i]
    if kind == p.EXP:
        fill(slope, 1.0)
        add(s.inner[host], exponent, s.inner[i])
        return True
    _function(kind, s.inner[i], outer, slope)
    negative, positive = 0, 0
    for r in range(len(outer)):
        value = outer[r] if outer[r] != 0 else _ZERO / 1e30
        negative, positive = negative + (value < -_ZERO), positive + (value > _ZERO)
        outer[r], slope[r], sign[r] = log(abs(value)), slope[r] / value, math.copysign(1.0, value)
    add(s.inner[host], exponent, outer)
    if negative and _is_whole(exponent) and np.int64(exponent) & 1:
        times(s.sign[host], sign)
    has_pole = exponent < 0 and max(negative, positive) < len(outer)
    return not (has_pole or (negative and not _is_whole(exponent)))


@apart
def _term(s: Space, i: int, powers: Any) -> bool:
    inner, sign, outer = s.inner[i], s.sign[i], s.outer[i]
    for j in range(len(powers)):
        if powers[j] != 0:
            add(inner, powers[j], s.logs[j])
            if s.kinds[j] == p.SIGNED and (powers[j] < 0 or not _is_whole(powers[j])):
                return False
            if s.kinds[j] == p.SIGNED and np.int64(powers[j]) & 1:
                times(sign, s.signs[j])
    for r in range(len(inner)):
        outer[r] = sign[r] * exp(inner[r])
    return True


@apart
def evaluate(s: Space, nodes: Any) -> float:
    """Solve the outermost coefficients, and return the sum of squares."""
    count, residuals, x = len(nodes), s.columns[0], s.vectors[0]
    for i in range(count):
        fill(s.inner[i], 0.0)
        fill(s.sign[i], 1.0)
    for back in range(count):
        i = count - 1 - back
        parent = np.intp(nodes[i, PARENT])
        if nodes[i, KIND] != TERM:
            if not _factor(s, i, nodes[i, KIND], nodes[i, VALUE], parent):
                return np.inf
        elif not _term(s, i, nodes[i][POWERS:]):
            return np.inf
        elif parent >= 0:
            add(s.inner[parent], nodes[i, VALUE], s.outer[i])
    fill(residuals, 0.0)
    add(residuals, 1.0, s.wanted)
    terms = 0
    for i in range(count):
        if nodes[i, PARENT] < 0:
            terms += 1
            product(s.columns[terms], 1.0, s.outer[i], s.roots)
    # The Gram matrix of the last step must survive a trial that fails, so this one lies below it.
    gram = s.gram[MOST_PARAMETERS + 4 :]
    fill_gram(s.columns, terms + 1, gram)
    fill(x[:terms], 0.0)
    factorise(gram, terms, x, s.factor)
    for k in range(terms):
        x[k] = gram[k + 1, 0]
    solve(s.factor, terms, x)
    terms = 0
    for i in range(count):
        if nodes[i, PARENT] < 0:
            nodes[i, VALUE] = x[terms]
            add(residuals, -x[terms], s.columns[terms + 1])
            terms += 1
    squares = dot(residuals, residuals)
    return squares if squares < np.inf else np.inf


@apart
def linearise(s: Space, nodes: Any, count: int) -> None:
    """The Jacobian at the formula that was last evaluated, by reverse accumulation."""
    for i in range(len(nodes)):
        parent = np.intp(nodes[i, PARENT])
        if nodes[i, KIND] == TERM:
            product(s.adjoint[i], 1.0, s.adjoint[parent] if parent >= 0 else s.roots, s.outer[i])
        else:
            scale = nodes[parent, VALUE] * nodes[i, VALUE]
            product(s.adjoint[i], scale, s.adjoint[parent], s.slope[i])
    for k in range(count):
        i, column = s.places[k, 0], s.places[k, 1]
        if column >= POWERS:
            product(s.columns[k + 1], nodes[i, VALUE], s.adjoint[i], s.logs[column - POWERS])
        elif nodes[i, KIND] == TERM:
            fill(s.columns[k + 1], 0.0)
            add(s.columns[k + 1], 1.0, s.adjoint[i])
        else:
            host = np.intp(nodes[i, PARENT])
            product(s.columns[k + 1], nodes[host, VALUE], s.adjoint[host], s.outer[i])
    fill_gram(s.columns, count + 1, s.gram)
