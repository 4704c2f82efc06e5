"""Fitting and snapping the formulas of `products`, as one compiled function.

A term is worked out from the logarithms of its parts. The coefficients of the outermost sum are
solved exactly, and the other parameters take Levenberg-Marquardt steps. The first term in a
bracket is fixed, since the term around the bracket can do all that it could.

Nothing here may raise or allocate, or the code would need Python and not be kept.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import carray, cfunc, njit, types

from basisfit.solve import products as p
from basisfit.solve.elementary import atan, cos, exp, expm1, inline, log, sin
from basisfit.solve.products import KIND, MOST_NODES, MOST_PARAMETERS, PARENT, POWERS, TERM, VALUE

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_apart = njit(**_OPTIONS, _nrt=False, fastmath={"contract"})
_summing = njit(**_OPTIONS, _nrt=False, fastmath={"contract", "reassoc"})

# Less than this is an exact zero, which an exponential's floor has kept from being one.
_ZERO = 1e-100
# The ridge that keeps a Gram matrix of columns of size 1 positive in double precision.
_RIDGE = 1e-14
# A fit ends at steps that gain less than this many nats. Less than this share is only rounding.
_LEAST_GAIN, _ROUNDING = 0.1, 1e-25
# Snaps that move no exponent further than this are made together, without a fit between them.
_NEAR, _MOST_FAILURES = 0.1, 4


class _Space(NamedTuple):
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


@inline
def _copy(source: Any, target: Any) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@inline
def _fill(target: Any, value: float) -> None:
    for r in range(len(target)):
        target[r] = value


@inline
def _add(target: Any, scale: float, source: Any) -> None:
    for r in range(len(target)):
        target[r] += scale * source[r]


@inline
def _product(target: Any, scale: float, a: Any, b: Any) -> None:
    for r in range(len(target)):
        target[r] = scale * a[r] * b[r]


@inline
def _times(target: Any, source: Any) -> None:
    for r in range(len(target)):
        target[r] *= source[r]


@_summing
def _dot(a: Any, b: Any) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@_summing
def _gram(columns: Any, count: int, gram: Any) -> None:
    """The lower triangle. Four sums at once save loads, and may run into spare columns."""
    for i in range(count):
        for j in range((i + 4) // 4):
            a, b, c, d = columns[4 * j], columns[4 * j + 1], columns[4 * j + 2], columns[4 * j + 3]
            own, s0, s1, s2, s3 = columns[i], 0.0, 0.0, 0.0, 0.0
            for r in range(len(own)):
                s0, s1 = s0 + own[r] * a[r], s1 + own[r] * b[r]
                s2, s3 = s2 + own[r] * c[r], s3 + own[r] * d[r]
            gram[i, 4 * j], gram[i, 4 * j + 1] = s0, s1
            gram[i, 4 * j + 2], gram[i, 4 * j + 3] = s2, s3


@_summing
def _factorise(gram: Any, count: int, extra: Any, factor: Any) -> None:
    """Cholesky's factor of the Gram matrix, less its first row and column, plus a diagonal."""
    for i in range(count):
        for j in range(i + 1):
            total = gram[i + 1, j + 1]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = total / factor[j, j]
            else:
                least = _RIDGE * gram[i + 1, i + 1] + 1e-280
                factor[i, i] = (max(total + extra[i], 0.0) + least) ** 0.5


@_summing
def _solve(factor: Any, count: int, x: Any) -> None:
    for i in range(count):
        total = x[i]
        for k in range(i):
            total -= factor[i, k] * x[k]
        x[i] = total / factor[i, i]
    for back in range(count):
        i = count - 1 - back
        x[i] /= factor[i, i]
        for k in range(i):
            x[k] -= factor[i, k] * x[i]


@_apart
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


@_apart
def _factor(s: _Space, i: int, kind: float, exponent: float, host: int) -> bool:
    """Multiply the host by the factor. False if that is undefined, or has a pole among the rows."""
    outer, slope, sign = s.outer[i], s.slope[i], s.sign[i]
    if kind == p.EXP:
        _fill(slope, 1.0)
        _add(s.inner[host], exponent, s.inner[i])
        return True
    _function(kind, s.inner[i], outer, slope)
    negative, positive = 0, 0
    for r in range(len(outer)):
        value = outer[r] if outer[r] != 0 else _ZERO / 1e30
        negative, positive = negative + (value < -_ZERO), positive + (value > _ZERO)
        outer[r], slope[r], sign[r] = log(abs(value)), slope[r] / value, math.copysign(1.0, value)
    _add(s.inner[host], exponent, outer)
    if negative and _is_whole(exponent) and np.int64(exponent) & 1:
        _times(s.sign[host], sign)
    has_pole = exponent < 0 and max(negative, positive) < len(outer)
    return not (has_pole or (negative and not _is_whole(exponent)))


@_apart
def _term(s: _Space, i: int, powers: Any) -> bool:
    inner, sign, outer = s.inner[i], s.sign[i], s.outer[i]
    for j in range(len(powers)):
        if powers[j] != 0:
            _add(inner, powers[j], s.logs[j])
            if s.kinds[j] == p.SIGNED and (powers[j] < 0 or not _is_whole(powers[j])):
                return False
            if s.kinds[j] == p.SIGNED and np.int64(powers[j]) & 1:
                _times(sign, s.signs[j])
    for r in range(len(inner)):
        outer[r] = sign[r] * exp(inner[r])
    return True


@_apart
def _evaluate(s: _Space, nodes: Any) -> float:
    """Solve the outermost coefficients, and return the sum of squares."""
    count, residuals, x = len(nodes), s.columns[0], s.vectors[0]
    for i in range(count):
        _fill(s.inner[i], 0.0)
        _fill(s.sign[i], 1.0)
    for back in range(count):
        i = count - 1 - back
        parent = np.intp(nodes[i, PARENT])
        if nodes[i, KIND] != TERM:
            if not _factor(s, i, nodes[i, KIND], nodes[i, VALUE], parent):
                return np.inf
        elif not _term(s, i, nodes[i][POWERS:]):
            return np.inf
        elif parent >= 0:
            _add(s.inner[parent], nodes[i, VALUE], s.outer[i])
    _fill(residuals, 0.0)
    _add(residuals, 1.0, s.wanted)
    terms = 0
    for i in range(count):
        if nodes[i, PARENT] < 0:
            terms += 1
            _product(s.columns[terms], 1.0, s.outer[i], s.roots)
    # The Gram matrix of the last step must survive a trial that fails, so this one lies below it.
    gram = s.gram[MOST_PARAMETERS + 4 :]
    _gram(s.columns, terms + 1, gram)
    _fill(x[:terms], 0.0)
    _factorise(gram, terms, x, s.factor)
    for k in range(terms):
        x[k] = gram[k + 1, 0]
    _solve(s.factor, terms, x)
    terms = 0
    for i in range(count):
        if nodes[i, PARENT] < 0:
            nodes[i, VALUE] = x[terms]
            _add(residuals, -x[terms], s.columns[terms + 1])
            terms += 1
    squares = _dot(residuals, residuals)
    return squares if squares < np.inf else np.inf


@_apart
def _linearise(s: _Space, nodes: Any, count: int) -> None:
    """The Jacobian at the formula that was last evaluated, by reverse accumulation."""
    for i in range(len(nodes)):
        parent = np.intp(nodes[i, PARENT])
        if nodes[i, KIND] == TERM:
            _product(s.adjoint[i], 1.0, s.adjoint[parent] if parent >= 0 else s.roots, s.outer[i])
        else:
            scale = nodes[parent, VALUE] * nodes[i, VALUE]
            _product(s.adjoint[i], scale, s.adjoint[parent], s.slope[i])
    for k in range(count):
        i, column = s.places[k, 0], s.places[k, 1]
        if column >= POWERS:
            _product(s.columns[k + 1], nodes[i, VALUE], s.adjoint[i], s.logs[column - POWERS])
        elif nodes[i, KIND] == TERM:
            _fill(s.columns[k + 1], 0.0)
            _add(s.columns[k + 1], 1.0, s.adjoint[i])
        else:
            host = np.intp(nodes[i, PARENT])
            _product(s.columns[k + 1], nodes[host, VALUE], s.adjoint[host], s.outer[i])
    _gram(s.columns, count + 1, s.gram)


@_apart
def _length(s: _Space, exponent: float) -> float:
    for k in range(1, len(s.simple)):
        if s.simple[k, 0] == exponent:
            return s.simple[k, 1]
    return s.simple[0, 1]


@_apart
def _choose(s: _Space, nodes: Any, moving: int) -> int:
    """List the parameters that move in `places`, and return how many they are."""
    count = 0
    for i in range(len(nodes)):
        kind = nodes[i, KIND]
        if kind == TERM and nodes[i, PARENT] == i - 1 >= 0 and nodes[i - 1, KIND] == p.BRACKET:
            continue
        for column in range(VALUE, nodes.shape[1] if kind == TERM else POWERS):
            value = nodes[i, column]
            moves = _length(s, value) == s.simple[0, 1]
            if column >= POWERS:
                sort = s.kinds[column - POWERS]
                moves |= moving >= p.INPUTS and value != 0 and sort != p.SIGNED
                open_to_all = moving >= p.INPUTS and not nodes[i, p.SETTLED]
                moves |= open_to_all and (sort == p.POSITIVE or sort == p.LEVEL)
            elif kind == p.BRACKET and moving == p.ALL:
                moves = True
                for r in range(s.rows):
                    moves &= s.sign[i, r] > 0
            elif kind == TERM:
                moves = not nodes[i, p.HELD]
            if moves and count < MOST_PARAMETERS - 4:
                s.places[count, 0], s.places[count, 1] = i, column
                count += 1
    return count


@inline
def _is_exponent(s: _Space, nodes: Any, k: int) -> bool:
    return s.places[k, 1] >= POWERS or nodes[s.places[k, 0], KIND] != TERM


@_apart
def _move(s: _Space, nodes: Any, count: int, step: Any) -> None:
    for k in range(count):
        i, column = s.places[k, 0], s.places[k, 1]
        # Beside an exponential, a coefficient trades with its rate along a line of its logarithm.
        if column == VALUE and i + 1 < len(nodes) and nodes[i + 1, KIND] == p.EXP:
            nodes[i, VALUE] *= exp(step[k] / nodes[i, VALUE])
        else:
            nodes[i, column] += step[k]


@_apart
def _descend(s: _Space, nodes: Any, count: int, steps: int, squares: float, trial: Any) -> float:
    """From a formula that was last evaluated, with these `squares`."""
    damping, slow, fresh, step, extra = 1e-3, 0, True, s.vectors[1], s.vectors[2]
    floor = _ROUNDING * _dot(s.wanted, s.wanted)
    for _ in range(steps):
        if fresh:
            _linearise(s, nodes, count)
        for k in range(count):
            i, column = s.places[k, 0], s.places[k, 1]
            step[k], extra[k] = s.gram[k + 1, 0], damping * s.gram[k + 1, k + 1]
            if _is_exponent(s, nodes, k):
                # The exponents of a faint term must not leap: a change of 1 is like the misfit.
                extra[k] += damping * 100 * squares
            elif column == VALUE and nodes[i, PARENT] < 0:
                extra[k] = 0.0
        _factorise(s.gram, count, extra, s.factor)
        _solve(s.factor, count, step)
        _copy(nodes, trial)
        _move(s, trial, count, step)
        new = _evaluate(s, trial)
        faint = abs(squares - new) < 2 * _LEAST_GAIN / s.rows * squares + floor
        slow, fresh = slow + 1 if faint else 0, new < squares
        damping *= 0.15 if fresh else 6.0
        if fresh:
            squares = new
            _copy(trial, nodes)
        if slow >= 2 or (slow and damping < 1e-5) or damping > 1e4:
            break
    return squares


@_apart
def _covariance(s: _Space, nodes: Any, count: int, squares: float, covariance: Any) -> None:
    """Over the noise's variance. A faint prior keeps exponents that do nothing within a few."""
    _linearise(s, nodes, count)
    extra = s.vectors[2]
    for k in range(count):
        extra[k] = squares / s.rows / 4 if _is_exponent(s, nodes, k) else 0.0
    _factorise(s.gram, count, extra, s.factor)
    for k in range(count):
        _fill(covariance[k][:count], 0.0)
        covariance[k, k] = 1
        _solve(s.factor, count, covariance[k])


@_apart
def _surest(s: _Space, nodes: Any, count: int, squares: float, covariance: Any, done: Any) -> Any:
    """The exponent whose best simple value leads its other choices most, and that value."""
    surest, target, lead, rows = -1, 0.0, 0.0, max(s.rows - count / 2, 2.0)
    for k in range(count):
        if done[k] or not _is_exponent(s, nodes, k):
            continue
        value = nodes[s.places[k, 0], s.places[k, 1]]
        best, second, chosen = s.simple[0, 1], np.inf, np.nan
        # A level's factor is 1, or else means nothing simple.
        is_level = s.places[k, 1] >= POWERS and s.kinds[s.places[k, 1] - POWERS] == p.LEVEL
        for option in range(1, 2 if is_level else len(s.simple)):
            rise = (s.simple[option, 0] - value) ** 2 / (covariance[k, k] * squares)
            length = s.simple[option, 1] + rows / 2 * rise / (1 + rise / 4)
            if length < best:
                best, second, chosen = length, best, s.simple[option, 0]
            else:
                second = min(second, length)
        if not math.isnan(chosen) and second - best > lead:
            surest, target, lead = k, chosen, second - best
    return surest, target


@_apart
def _snap(s: _Space, nodes: Any, count: int, squares: float, spare: Any) -> float:
    """Fix exponents one by one, the surest first, each time updating the others' estimates."""
    trial, before, covariance = spare[0][: len(nodes)], spare[1][: len(nodes)], spare[2]
    step, done, refused = s.vectors[3], s.vectors[4], s.vectors[5]
    floor, alone, failures = _ROUNDING * _dot(s.wanted, s.wanted), False, 0
    _fill(refused, 0.0)
    for _ in range(2 * count):
        _evaluate(s, nodes)
        _covariance(s, nodes, count, squares + floor, covariance)
        _copy(nodes, before)
        for k in range(count):
            done[k] = refused[k]
        made, last, saved, far = 0, 0, 0.0, 0.0
        while not (made and (alone or far > _NEAR)):
            k, target = _surest(s, nodes, count, squares + floor, covariance, done)
            if k < 0:
                break
            gap, variance = target - nodes[s.places[k, 0], s.places[k, 1]], covariance[k, k]
            for i in range(count):
                step[i] = covariance[i, k] / variance * gap * (done[i] != 2)
                far = max(far, abs(step[i]) * _is_exponent(s, nodes, i))
            _move(s, nodes, count, step)
            nodes[s.places[k, 0], s.places[k, 1]], done[k] = target, 2
            for i in range(count):
                if i != k:
                    _add(covariance[i][:count], -covariance[i, k] / variance, covariance[k])
            made, last, saved = made + 1, k, saved + s.simple[0, 1] - _length(s, target)
        if not made:
            break
        left, kept = 0, s.places[MOST_PARAMETERS:]
        _copy(s.places[:count], kept)
        for k in range(count):
            if done[k] != 2:
                s.places[left, 0], s.places[left, 1] = kept[k, 0], kept[k, 1]
                left += 1
        new = _evaluate(s, nodes)
        if new < np.inf:
            new = _descend(s, nodes, left, 8 if far > _NEAR else 1, new, trial)
        if max(s.rows - count / 2, 2.0) / 2 * log((new + floor) / (squares + floor)) < saved:
            squares, count, alone = new, 0, False
            for k in range(left + made):
                refused[count] = refused[k]
                count += done[k] != 2
        else:
            _copy(before, nodes)
            _copy(kept[:count], s.places)
            refused[last], alone, failures = made == 1, True, failures + 1
            if failures == _MOST_FAILURES:
                break
    return _evaluate(s, nodes)


_INT, _INTS, _DOUBLES = types.intp, types.CPointer(types.intp), types.CPointer(types.float64)


@cfunc(
    _INT(_DOUBLES, _INTS, _INT, _DOUBLES, _DOUBLES, _INTS, *[_INT] * 3, _DOUBLES, _DOUBLES,
         _INTS, _DOUBLES, *[_INT] * 4),
    error_model="numpy",
)  # fmt: skip
def entry(
    matrices: Any, ends: Any, formulas: int, squares: Any,
    data: Any, kinds: Any, inputs: int, rows: int, padded: int,
    work: Any, small: Any, places: Any, simple: Any, choices: int,
    moving: int, steps: int, snap: int,
) -> int:  # fmt: skip
    """Fit each formula in place. Returns how many parameters of the last one moved.

    With negative `steps`, it leaves the Jacobian in `work` instead.
    """
    matrix = carray(matrices, (ends[formulas], POWERS + inputs))
    table, arrays = carray(data, (2 * inputs + 2, padded)), carray(work, (5, MOST_NODES, padded))
    columns = carray(work, (5 * MOST_NODES + MOST_PARAMETERS + 8, padded))[5 * MOST_NODES :]
    square = carray(small, (8, MOST_PARAMETERS, MOST_PARAMETERS))
    s = _Space(
        arrays[p.INNER], arrays[p.SIGN], arrays[p.OUTER], arrays[p.SLOPE], arrays[p.ADJOINT],
        columns, table[:inputs], table[inputs:], carray(kinds, inputs),
        table[2 * inputs], table[2 * inputs + 1], rows, carray(places, (2 * MOST_PARAMETERS, 2)),
        carray(small, (2 * MOST_PARAMETERS, MOST_PARAMETERS)), square[2], square[3],
        carray(simple, (choices, 2)),
    )  # fmt: skip
    shape = 8, MOST_PARAMETERS**2 // (POWERS + inputs) + 1, POWERS + inputs
    spare, count = (carray(small, shape)[4], carray(small, shape)[5], square[7]), 0
    for k in range(formulas):
        nodes = matrix[ends[k] : ends[k + 1]]
        squares[k] = _evaluate(s, nodes) if len(nodes) <= MOST_NODES else np.inf
        if squares[k] < np.inf:
            count = _choose(s, nodes, moving)
            if steps < 0:
                _linearise(s, nodes, count)
            squares[k] = _descend(s, nodes, count, steps, squares[k], spare[0][: len(nodes)])
            if snap:
                squares[k] = _snap(s, nodes, count, squares[k], spare)
    return count
