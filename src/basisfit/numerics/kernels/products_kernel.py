"""Fitting and snapping the formulas of `products`, as one compiled function.

The parameters that `products_value` does not solve take Levenberg-Marquardt steps. The first term
in a bracket is fixed, since the term around the bracket can do all that it could.

Nothing here may raise or allocate, or the code would need Python and not be kept.
"""

import math
from typing import Any

import numpy as np
from numba import carray, cfunc, types

from basisfit.numerics.kernels.elementary import exp, inline, log
from basisfit.numerics.kernels.in_place import add, apart, copy, dot, factorise, fill, solve
from basisfit.numerics.kernels.products_value import Space, evaluate, linearise
from basisfit.numerics.nonlinear import products as p
from basisfit.numerics.nonlinear.products import (
    KIND,
    MOST_NODES,
    MOST_PARAMETERS,
    PARENT,
    POWERS,
    TERM,
    VALUE,
)

# A fit ends at steps that gain less than this many nats. Less than this share is only rounding.
_LEAST_GAIN, _ROUNDING = 0.1, 1e-25
# Snaps that move no exponent further than this are made together, without a fit between them.
_NEAR, _MOST_FAILURES = 0.1, 4


@apart
def _length(s: Space, exponent: float) -> float:
    for k in range(1, len(s.simple)):
        if s.simple[k, 0] == exponent:
            return s.simple[k, 1]
    return s.simple[0, 1]


@apart
def _choose(s: Space, nodes: Any, moving: int) -> int:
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
def _is_exponent(s: Space, nodes: Any, k: int) -> bool:
    return s.places[k, 1] >= POWERS or nodes[s.places[k, 0], KIND] != TERM


@apart
def _move(s: Space, nodes: Any, count: int, step: Any) -> None:
    for k in range(count):
        i, column = s.places[k, 0], s.places[k, 1]
        # Beside an exponential, a coefficient trades with its rate along a line of its logarithm.
        if column == VALUE and i + 1 < len(nodes) and nodes[i + 1, KIND] == p.EXP:
            nodes[i, VALUE] *= exp(step[k] / nodes[i, VALUE])
        else:
            nodes[i, column] += step[k]


@apart
def _descend(s: Space, nodes: Any, count: int, steps: int, squares: float, trial: Any) -> float:
    """From a formula that was last evaluated, with these `squares`."""
    damping, slow, fresh, step, extra = 1e-3, 0, True, s.vectors[1], s.vectors[2]
    floor = _ROUNDING * dot(s.wanted, s.wanted)
    for _ in range(steps):
        if fresh:
            linearise(s, nodes, count)
        for k in range(count):
            i, column = s.places[k, 0], s.places[k, 1]
            step[k], extra[k] = s.gram[k + 1, 0], damping * s.gram[k + 1, k + 1]
            if _is_exponent(s, nodes, k):
                # The exponents of a faint term must not leap: a change of 1 is like the misfit.
                extra[k] += damping * 100 * squares
            elif column == VALUE and nodes[i, PARENT] < 0:
                extra[k] = 0.0
        factorise(s.gram, count, extra, s.factor)
        solve(s.factor, count, step)
        copy(nodes, trial)
        _move(s, trial, count, step)
        new = evaluate(s, trial)
        faint = abs(squares - new) < 2 * _LEAST_GAIN / s.rows * squares + floor
        slow, fresh = slow + 1 if faint else 0, new < squares
        damping *= 0.15 if fresh else 6.0
        if fresh:
            squares = new
            copy(trial, nodes)
        if slow >= 2 or (slow and damping < 1e-5) or damping > 1e4:
            break
    return squares


@apart
def _covariance(s: Space, nodes: Any, count: int, squares: float, covariance: Any) -> None:
    """Over the noise's variance. A faint prior keeps exponents that do nothing within a few."""
    linearise(s, nodes, count)
    extra = s.vectors[2]
    for k in range(count):
        extra[k] = squares / s.rows / 4 if _is_exponent(s, nodes, k) else 0.0
    factorise(s.gram, count, extra, s.factor)
    for k in range(count):
        fill(covariance[k][:count], 0.0)
        covariance[k, k] = 1
        solve(s.factor, count, covariance[k])


@apart
def _surest(s: Space, nodes: Any, count: int, squares: float, covariance: Any, done: Any) -> Any:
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


@apart
def _snap(s: Space, nodes: Any, count: int, squares: float, spare: Any) -> float:
    """Fix exponents one by one, the surest first, each time updating the others' estimates."""
    trial, before, covariance = spare[0][: len(nodes)], spare[1][: len(nodes)], spare[2]
    step, done, refused = s.vectors[3], s.vectors[4], s.vectors[5]
    floor, alone, failures = _ROUNDING * dot(s.wanted, s.wanted), False, 0
    fill(refused, 0.0)
    for _ in range(2 * count):
        evaluate(s, nodes)
        _covariance(s, nodes, count, squares + floor, covariance)
        copy(nodes, before)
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
                    add(covariance[i][:count], -covariance[i, k] / variance, covariance[k])
            made, last, saved = made + 1, k, saved + s.simple[0, 1] - _length(s, target)
        if not made:
            break
        left, kept = 0, s.places[MOST_PARAMETERS:]
        copy(s.places[:count], kept)
        for k in range(count):
            if done[k] != 2:
                s.places[left, 0], s.places[left, 1] = kept[k, 0], kept[k, 1]
                left += 1
        new = evaluate(s, nodes)
        if new < np.inf:
            new = _descend(s, nodes, left, 8 if far > _NEAR else 1, new, trial)
        if max(s.rows - count / 2, 2.0) / 2 * log((new + floor) / (squares + floor)) < saved:
            squares, count, alone = new, 0, False
            for k in range(left + made):
                refused[count] = refused[k]
                count += done[k] != 2
        else:
            copy(before, nodes)
            copy(kept[:count], s.places)
            refused[last], alone, failures = made == 1, True, failures + 1
            if failures == _MOST_FAILURES:
                break
    return evaluate(s, nodes)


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
    s = Space(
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
        squares[k] = evaluate(s, nodes) if len(nodes) <= MOST_NODES else np.inf
        if squares[k] < np.inf:
            count = _choose(s, nodes, moving)
            if steps < 0:
                linearise(s, nodes, count)
            squares[k] = _descend(s, nodes, count, steps, squares[k], spare[0][: len(nodes)])
            if snap:
                squares[k] = _snap(s, nodes, count, squares[k], spare)
    return count
