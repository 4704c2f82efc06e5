"""Whether all curves could share a constant: the rise in the cost when they are made to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtr

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.blocks import Blocks, JointSolution
from basisfit.numerics.nonlinear.separable import SeparableProblem

# The cost with one more constant shared is sought to this share, which no p-value shows.
_TOLERANCE = 1e-4
# A constant that is this many standard errors from 0 keeps its sign.
_SURE_SIGN_ERRORS = 3.0
# Up to this many curves may be pulled far by the common value, so they get a second descent.
_FEW_CURVES = 4
# A probability is taken to be at least this, so that its normal quantile is finite.
_LEAST_PROBABILITY = 1e-300


def _with_one_more_shared(
    blocks: Blocks, points: Floats, constant: int, errors: Floats
) -> JointSolution:
    """Return the best fit in which the curves share this constant too.

    `errors` are the standard errors (curves, constants) at `points`, with NaN where there is none.
    """
    shared = blocks.shared.copy()
    shared[constant] = True
    # A curve could else agree by turning into its twin, whose top is the other's bottom.
    signs = np.where(np.abs(points) > _SURE_SIGN_ERRORS * errors, np.sign(points), 0)
    tied = replace(blocks, shared=shared).keeping_signs(signs)
    is_sound = np.asarray((errors > 0).all(axis=1))
    if not is_sound.any():
        is_sound[:] = True
    sound = points[is_sound]
    guess = sound[np.argsort(sound[:, constant])[len(sound) // 2]].copy()
    has_error = errors[:, constant] > 0
    if has_error.any():
        own_errors = errors[has_error, constant]
        precisions = (own_errors.min() / own_errors) ** 2
        guess[constant] = np.average(points[has_error, constant], weights=precisions)
    # Constants that have run far along a valley seldom find their way back, so they start afresh.
    start = tied.refitted(
        guess[shared], [np.where(is_sound[:, None], points, guess), guess], _TOLERANCE
    )
    minima = [tied.minimised(start, _TOLERANCE)]
    if len(points) <= _FEW_CURVES and len(tied.stacks) == 1:
        alike = np.tile(guess, (len(points), 1))
        minima.append(tied.minimised_as_one(start._replace(points=alike), _TOLERANCE))
    return min(minima, key=lambda minimum: minimum.cost)


def _rises(blocks: Blocks, points: Floats, constant: int, errors: Floats) -> Floats:
    """Return how much each curve's weighted cost rises when the constant is shared."""
    return _with_one_more_shared(blocks, points, constant, errors).costs - blocks.costs_at(points)


def p_value_with_one_noise(
    blocks: Blocks, points: Floats, constant: int, *, errors: Floats, variance: float, dof: float
) -> float | None:
    """Return the p-value of the extra-sum-of-squares F test, for a global fit.

    The noise has this `variance` in the weighted costs, and `dof` is infinite if that is known.
    """
    statistic = max(float(_rises(blocks, points, constant, errors).sum()), 0) / variance
    tied = len(points) - 1
    p_value = fdtrc(tied, dof, statistic / tied) if np.isfinite(dof) else chdtrc(tied, statistic)
    return float(p_value) if np.isfinite(statistic) else None


def p_value_with_own_noises(
    stacks: Sequence[SeparableProblem],
    points: Floats,
    constant: int,
    *,
    errors: Floats,
    variances: Floats,
    dofs: Floats,
) -> float | None:
    """Return the p-value of Alexander and Govern's test, for curves that each have their own noise.

    The root of a curve's rise at the common value, in units of its own noise, follows Student's t.
    Each is turned into a normal score, and the sum of their squares follows chi-squared.
    """
    blocks = Blocks(stacks, 1 / variances, np.zeros(points.shape[1], bool))
    rises = _rises(blocks, points, constant, errors)
    if not np.isfinite(rises).all():
        return None
    tails = stdtr(dofs, -np.sqrt(np.maximum(rises, 0)))
    scores = ndtri(np.maximum(tails, _LEAST_PROBABILITY))
    return float(chdtrc(len(points) - 1, scores @ scores))
