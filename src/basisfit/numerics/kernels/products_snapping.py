"""Snapping a fitted formula's exponents to simple values, as part of the compiled kernel.

An exponent is snapped where that shortens the description of the formula and its residuals. The
surest goes first, and the estimates of the other parameters are then conditioned on it.
"""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.kernels.decorators import compiled, inlined
from basisfit.numerics.kernels.elementary import log
from basisfit.numerics.kernels.in_place import add_scaled, copy, factorise, fill, solve
from basisfit.numerics.kernels.products_descent import (
    descend,
    exponent_length,
    is_exponent,
    rounding_floor,
    take_step,
)
from basisfit.numerics.kernels.products_layout import LEVEL, POWERS, Workspace
from basisfit.numerics.kernels.products_value import evaluate, linearise

# Snaps that move no exponent further than this are made together, without a fit between them.
_NEAR = 0.1
# The other parameters are refitted with this many steps after near snaps, and after a far one.
_STEPS_AFTER_NEAR = 1
_STEPS_AFTER_FAR = 8
# Snapping ends when this many rounds have been undone, since each costs a fit.
_MAX_FAILURES = 4
# This faint prior keeps an exponent that does nothing within a few units of its value.
_EXPONENT_PRIOR_VARIANCE = 4

# The states of a moving parameter during a round of snaps.
_OPEN = 0
_REFUSED = 1
_SNAPPED = 2


@inlined
def _effective_rows(space: Workspace, count: int) -> float:
    """Return the rows that count as evidence when `count` parameters have been fitted to them."""
    return max(space.rows - count / 2, 2.0)


@compiled
def _fill_covariance(space: Workspace, nodes: Floats, count: int, squares: float) -> None:
    """Fill in the covariance of the moving parameters, divided by the variance of the noise."""
    linearise(space, nodes, count)
    prior = squares / space.rows / _EXPONENT_PRIOR_VARIANCE
    for k in range(count):
        space.added_diagonal[k] = prior if is_exponent(space, nodes, k) else 0.0
    factorise(space.gram, count, space.added_diagonal, space.cholesky)
    for k in range(count):
        fill(space.covariance[k][:count], 0.0)
        space.covariance[k, k] = 1
        solve(space.cholesky, count, space.covariance[k])


@compiled
def _surest_snap(space: Workspace, nodes: Floats, count: int, squares: float) -> tuple[int, float]:
    """Return the open exponent whose best simple value leads its other choices most, and the value.

    The position is -1 if every exponent is better left free.
    """
    rows = _effective_rows(space, count)
    surest = -1
    target = 0.0
    lead = 0.0
    for k in range(count):
        if space.states[k] != _OPEN or not is_exponent(space, nodes, k):
            continue
        node, column = space.places[k, 0], space.places[k, 1]
        shortest = space.free_length
        second_shortest = np.inf
        chosen = np.nan
        # A level's factor is 1, with the exponent 0, or else means nothing simple.
        is_level = column >= POWERS and space.kinds[column - POWERS] == LEVEL
        for option in range(1 if is_level else len(space.simple_exponents)):
            simple = space.simple_exponents[option]
            # The sum of squares would rise by this share of itself.
            rise = (simple - nodes[node, column]) ** 2 / (space.covariance[k, k] * squares)
            # The fraction stands in for log(1 + rise), which takes longer.
            length = space.simple_lengths[option] + rows / 2 * rise / (1 + rise / 4)
            if length < shortest:
                second_shortest = shortest
                shortest = length
                chosen = simple
            else:
                second_shortest = min(second_shortest, length)
        if not math.isnan(chosen) and second_shortest - shortest > lead:
            surest = k
            target = chosen
            lead = second_shortest - shortest
    return surest, target


@compiled
def _snap_one(space: Workspace, nodes: Floats, count: int, k: int, target: float) -> float:
    """Set the k-th parameter to `target`, and condition the others and their covariance on that.

    Return the furthest that an exponent has moved.
    """
    covariance = space.covariance
    node, column = space.places[k, 0], space.places[k, 1]
    gap = target - nodes[node, column]
    variance = covariance[k, k]
    furthest = 0.0
    for i in range(count):
        space.step[i] = 0.0 if space.states[i] == _SNAPPED else covariance[i, k] / variance * gap
        if is_exponent(space, nodes, i):
            furthest = max(furthest, abs(space.step[i]))
    take_step(space, nodes, count)
    nodes[node, column] = target
    space.states[k] = _SNAPPED
    for i in range(count):
        if i != k:
            add_scaled(covariance[i][:count], -covariance[i, k] / variance, covariance[k])
    return furthest


@inlined
def _drop_snapped_places(space: Workspace, count: int) -> int:
    """Remove the snapped parameters from `places`, and return how many parameters still move."""
    left = 0
    for k in range(count):
        if space.states[k] != _SNAPPED:
            space.places[left, 0] = space.places[k, 0]
            space.places[left, 1] = space.places[k, 1]
            left += 1
    return left


@inlined
def _drop_snapped_refusals(space: Workspace, count: int) -> None:
    """Remove the snapped parameters from `is_refused`, so that it matches `places` again."""
    left = 0
    for k in range(count):
        if space.states[k] != _SNAPPED:
            space.is_refused[left] = space.is_refused[k]
            left += 1


@compiled
def snap(space: Workspace, nodes: Floats, count: int, squares: float) -> float:
    """Snap exponents in place, and return the formula's new sum of squares.

    Each round makes some snaps and refits, and is undone if the description has not shortened.
    """
    saved_nodes = space.saved_nodes[: len(nodes)]
    floor = rounding_floor(space)
    one_at_a_time = False
    failures = 0
    fill(space.is_refused, False)
    for _ in range(2 * count):
        evaluate(space, nodes)
        _fill_covariance(space, nodes, count, squares + floor)
        copy(nodes, saved_nodes)
        copy(space.places[:count], space.saved_places)
        for k in range(count):
            space.states[k] = _REFUSED if space.is_refused[k] else _OPEN

        last = -1
        saved_nats = 0.0
        is_far = False
        while not is_far:
            k, target = _surest_snap(space, nodes, count, squares + floor)
            if k < 0:
                break
            is_far = _snap_one(space, nodes, count, k, target) > _NEAR
            last = k
            saved_nats = saved_nats + space.free_length - exponent_length(space, target)
            if one_at_a_time:
                break
        if last < 0:
            break

        left = _drop_snapped_places(space, count)
        new_squares = evaluate(space, nodes)
        if new_squares < np.inf:
            steps = _STEPS_AFTER_FAR if is_far else _STEPS_AFTER_NEAR
            new_squares = descend(space, nodes, left, steps, new_squares)[0]
        ratio = (new_squares + floor) / (squares + floor)
        lost_nats = _effective_rows(space, count) / 2 * log(ratio)
        if lost_nats < saved_nats:
            _drop_snapped_refusals(space, count)
            squares = new_squares
            count = left
            one_at_a_time = False
        else:
            copy(saved_nodes, nodes)
            copy(space.saved_places[:count], space.places)
            # Only a snap that was made alone is known to be at fault.
            space.is_refused[last] = count - left == 1
            one_at_a_time = True
            failures += 1
            if failures == _MAX_FAILURES:
                break
    return evaluate(space, nodes)
