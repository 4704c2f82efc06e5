"""Moving many points of the unit cube at once into a region that smooth functions bound."""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Bools, Floats

# From (points, coordinates) to (points, conditions).
Gaps = Callable[[Floats], Floats]

# Newton's method needs a handful of steps, and a few more where it meets a corner.
_MAX_STEPS = 30
# The step of the finite differences.
_DIFFERENCE_STEP = 1e-7
# An inequality is aimed at with this distance to spare, so that a strict one holds too.
_SPARE = 1e-9
# A point that moves less than this has arrived, or is stuck.
_STILL = 1e-14
# Conditions whose directions differ by less than this are the same one.
_SAME_DIRECTION = 1e-6
# Holding one coordinate at its end may push another beyond its own, so a step has these tries.
_TRIES_PER_STEP = 3


def _slopes(gaps: Gaps, points: Floats, at: Floats, movable: list[int]) -> Floats:
    """Return the derivatives of the gaps, which are `at` now, as (points, conditions, movable)."""
    slopes = np.empty((*at.shape, len(movable)))
    for place, coordinate in enumerate(movable):
        # Each step goes towards the middle, so that it stays within the cube.
        step = np.where(points[:, coordinate] < 0.5, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        moved = points.copy()
        moved[:, coordinate] += step
        slopes[:, :, place] = (gaps(moved) - at) / step[:, None]
    return slopes


def _shortest_step(values: Floats, directions: Floats, distances: Floats) -> Floats:
    """Return the shortest moves by these `distances` along the `directions`, within the cube."""
    for _ in range(_TRIES_PER_STEP):
        step = np.einsum("pmc,pc->pm", np.linalg.pinv(directions, _SAME_DIRECTION), distances)
        leaves = ((values <= 0) & (step < 0)) | ((values >= 1) & (step > 0))
        if not leaves.any():
            break
        directions = np.where(leaves[:, None], 0, directions)
    return step


def projected(points: Floats, gaps: Gaps, is_equation: Bools, movable: list[int]) -> Floats:
    """Return points nearby at which the gaps of equations are 0, and the others at least 0.

    Only the `movable` coordinates change. A point may fail to arrive, so the caller must check.
    """
    points = points.copy()
    travelling = np.arange(len(points))
    for _ in range(_MAX_STEPS):
        if not (len(travelling) and movable):
            break
        own = points[travelling]
        at = gaps(own)
        slopes = _slopes(gaps, own, at, movable)
        steepness = np.linalg.norm(slopes, axis=2)
        steepness[steepness == 0] = np.inf
        distances = np.where(is_equation, 0, _SPARE) - at / steepness
        # A point that is on one boundary follows it towards the next.
        binds = is_equation | (distances > -_SPARE)
        directions = np.where(binds[:, :, None], slopes / steepness[:, :, None], 0)
        before = own[:, movable]
        after = (before + _shortest_step(before, directions, binds * distances)).clip(0, 1)
        points[np.ix_(travelling, np.array(movable, int))] = after
        travelling = travelling[np.abs(after - before).max(axis=1) > _STILL]
    return points
