"""Levenberg-Marquardt steps for a formula of products, as part of the compiled kernel.

The parameters that move are the first `count` of `Workspace.places`.
"""

from basisfit.arrays import Floats
from basisfit.numerics.kernels import products_layout as layout
from basisfit.numerics.kernels.decorators import compiled, inlined
from basisfit.numerics.kernels.elementary import exp
from basisfit.numerics.kernels.in_place import copy, dot, factorise, solve
from basisfit.numerics.kernels.products_layout import KIND, PARENT, POWERS, TERM, VALUE, Workspace
from basisfit.numerics.kernels.products_value import evaluate, linearise
from basisfit.numerics.kernels.stopping import Stop

# A step that changes the log likelihood by less than this many nats cannot affect a search.
_MIN_GAIN_NATS = 0.1
# A sum of squares below this share of the target's is only rounding.
_ROUNDING_SHARE = 1e-25
# Less damping at the start takes longer first steps, at the risk of refused ones.
_FIRST_DAMPING = 1e-3
# Damping is multiplied by these after a step that is accepted, and after one that is refused.
_DAMPING_FALL = 0.15
_DAMPING_RISE = 6.0
# Below this damping a step is Gauss-Newton's, so a single small gain shows convergence.
_NEGLIGIBLE_DAMPING = 1e-5
# Above this damping a step is too short to be worth trying.
_MAX_DAMPING = 1e4
# The exponents of a faint term must not leap, so their damping also has this many times the cost.
_EXPONENT_DAMPING = 100


@inlined
def exponent_length(space: Workspace, exponent: float) -> float:
    """Return the description length of an exponent, in nats."""
    for k in range(len(space.simple_exponents)):
        if space.simple_exponents[k] == exponent:
            return space.simple_lengths[k]
    return space.free_length


@inlined
def rounding_floor(space: Workspace) -> float:
    """Return the sum of squares below which a fit is exact but for rounding."""
    return _ROUNDING_SHARE * dot(space.weighted_y, space.weighted_y)


@inlined
def is_exponent(space: Workspace, nodes: Floats, k: int) -> bool:
    """Return whether the k-th moving parameter is an exponent, and not a coefficient."""
    node, column = space.places[k, 0], space.places[k, 1]
    return column >= POWERS or nodes[node, KIND] != TERM


@inlined
def _moves(space: Workspace, nodes: Floats, node: int, column: int, moving: int) -> bool:
    """Return whether a number of the formula is fitted, if `moving` says which exponents are."""
    value = nodes[node, column]
    is_free = exponent_length(space, value) == space.free_length
    if column >= POWERS:
        if is_free or moving < layout.INPUTS:
            return is_free
        kind = space.kinds[column - POWERS]
        if value != 0 and kind != layout.SIGNED:
            return True
        takes_any_power = kind == layout.POSITIVE or kind == layout.LEVEL
        return takes_any_power and not nodes[node, layout.SETTLED]
    if nodes[node, KIND] == layout.BRACKET and moving == layout.ALL:
        is_positive = True
        for r in range(space.rows):
            is_positive &= space.sign[node, r] > 0
        return is_positive
    if nodes[node, KIND] == TERM:
        return not nodes[node, layout.HELD]
    return is_free


@compiled
def choose_parameters(space: Workspace, nodes: Floats, moving: int) -> int:
    """List the parameters that move in `places`, and return how many they are."""
    count = 0
    for node in range(len(nodes)):
        is_term = nodes[node, KIND] == TERM
        follows_parent = node > 0 and nodes[node, PARENT] == node - 1
        if is_term and follows_parent and nodes[node - 1, KIND] == layout.BRACKET:
            # A bracket's first term is fixed: the term around the bracket can do all that it could.
            continue
        for column in range(VALUE, nodes.shape[1] if is_term else POWERS):
            if count < layout.MAX_MOVING_PARAMETERS and _moves(space, nodes, node, column, moving):
                space.places[count, 0] = node
                space.places[count, 1] = column
                count += 1
    return count


@compiled
def take_step(space: Workspace, nodes: Floats, count: int) -> None:
    """Move the parameters by `Workspace.step`."""
    for k in range(count):
        node, column = space.places[k, 0], space.places[k, 1]
        if column == VALUE and node + 1 < len(nodes) and nodes[node + 1, KIND] == layout.EXP:
            # Beside an exponential, a coefficient's logarithm trades linearly with the rate.
            nodes[node, VALUE] *= exp(space.step[k] / nodes[node, VALUE])
        else:
            nodes[node, column] += space.step[k]


@inlined
def _solve_step(
    space: Workspace, nodes: Floats, count: int, damping: float, squares: float
) -> None:
    """Fill `Workspace.step` from the damped normal equations of the last linearisation."""
    added = space.added_diagonal
    for k in range(count):
        node, column = space.places[k, 0], space.places[k, 1]
        space.step[k] = space.gram[k + 1, 0]
        added[k] = damping * space.gram[k + 1, k + 1]
        if is_exponent(space, nodes, k):
            added[k] += damping * _EXPONENT_DAMPING * squares
        elif column == VALUE and nodes[node, PARENT] < 0:
            # An outermost coefficient enters linearly, and is solved exactly after the step.
            added[k] = 0.0
    factorise(space.gram, count, added, space.cholesky)
    solve(space.cholesky, count, space.step)


@compiled
def descend(
    space: Workspace, nodes: Floats, count: int, steps: int, squares: float
) -> tuple[float, Stop]:
    """Fit the formula in place, and return its sum of squares and the reason for stopping.

    The formula must be the one that was last evaluated, with these `squares`.
    """
    trial = space.trial[: len(nodes)]
    floor = rounding_floor(space)
    damping = _FIRST_DAMPING
    has_moved = True
    was_small = False
    for _ in range(steps):
        if has_moved:
            linearise(space, nodes, count)
        _solve_step(space, nodes, count, damping, squares)
        copy(nodes, trial)
        take_step(space, trial, count)
        trial_squares = evaluate(space, trial)
        is_small = abs(squares - trial_squares) < 2 * _MIN_GAIN_NATS / space.rows * squares + floor
        has_moved = trial_squares < squares
        damping *= _DAMPING_FALL if has_moved else _DAMPING_RISE
        if has_moved:
            squares = trial_squares
            copy(trial, nodes)
        if is_small and (was_small or damping < _NEGLIGIBLE_DAMPING):
            return squares, Stop.CONVERGED
        if damping > _MAX_DAMPING:
            return squares, Stop.NO_DESCENT
        was_small = is_small
    return squares, Stop.STEP_LIMIT
