"""Confidence limits from the profile likelihood (Bates and Watts, 1988, section 6.1).

An end is where the least cost, with one parameter fixed and the others refitted, has risen by a
given amount. All ends are sought side by side.
"""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.solve.separable import Problem, descend

# Steps outwards grow by at most this factor, so that the other parameters can follow.
_GROWTH = 3.0
# This many first steps away, or times the value itself, a parameter has no end in sight.
_ENDLESS = 1e5
_MOST_ROUNDS, _STEPS, _TOLERANCE = 60, 25, 1e-5


def profile_limits(
    problem: Problem, point: Floats, which: Ints, covariance: Floats, rises: Floats
) -> Floats:
    """The lower and upper ends of some parameters, as (len(which), 2); infinite if there is none.

    `covariance` is the linearised one for a noise of variance 1. It gives the first steps.
    """
    own, side = np.repeat(which, 2), np.tile([-1.0, 1.0], len(which))
    each, free = np.arange(len(own)), np.arange(len(point)) != own[:, None]
    least = descend(problem, point[None], 0)[1][0]
    rise = np.repeat(rises, 2)
    first = np.sqrt(rise * covariance[own, own])
    room = np.where(side < 0, point[own] - problem.low[own], problem.high[own] - point[own])
    endless = _ENDLESS * np.maximum(np.abs(point[own]), np.minimum(first, 1e3 * np.abs(point[own])))
    endless = np.where(endless > 0, endless, _ENDLESS * first)
    # The farthest point within the interval, the way on from there, and the nearest beyond it.
    inner, ways = np.tile(point, (len(own), 1)), covariance[own] / covariance[own, own, None]
    near, near_height = np.zeros(len(own)), np.zeros(len(own))
    far, far_height = np.full(len(own), np.inf), np.full(len(own), np.inf)
    distance = np.minimum(first / 2, np.where(point[own] != 0, np.abs(point[own]) / 2, np.inf))
    distance = np.where(problem.linear[own], first / 4, distance)
    ends, going = np.full(len(own), np.inf), each
    for turn in range(_MOST_ROUNDS):
        distance = np.minimum(distance, room)
        moves = (side * (distance - near))[going, None]
        starts = np.vstack([inner[going] + moves * way for way in (ways[going], ~free[going])])
        tried, costs = descend(problem, starts, _STEPS, 1e-8, np.tile(free[going], (2, 1)))
        best = np.argmin(costs.reshape(2, -1), axis=0) * len(going) + np.arange(len(going))
        heights = np.sqrt(np.maximum(costs[best] - least, 0) / rise[going])
        for i, found, height in zip(going, tried[best], heights, strict=True):
            if height > 1:
                far[i], far_height[i] = distance[i], height
            elif distance[i] > near[i]:
                ways[i] = (found - inner[i]) / (side[i] * (distance[i] - near[i]))
                inner[i], near[i], near_height[i] = found, distance[i], height
        ends[going] = distance[going]
        with np.errstate(all="ignore"):
            share = (1 - near_height) / (far_height - near_height)
            # Every third step is a bisection, since false position can crawl.
            share = np.where(np.isfinite(far_height) & (turn % 3 != 2), share, 0.5)
            onward = near * np.clip(1.02 / near_height, 1.02, _GROWTH)
            distance = np.where(np.isfinite(far), near + share * (far - near), onward)
        done = (np.abs(heights - 1) < _TOLERANCE) | (near >= room)[going]
        done |= (far - near < _TOLERANCE * near)[going]
        ends[going[~done & (near > endless)[going] & np.isinf(far[going])]] = np.inf
        if not len(going := going[~done & np.isfinite(ends[going])]):
            break
    ends[going[np.isinf(far[going])]] = np.inf
    # What fits towards one infinity may come back from the other, as a/(k + x) does in k.
    if len(open_ := np.flatnonzero(np.isinf(ends))):
        grown = (np.abs(inner[open_]) > 10 * np.abs(point)) | ~free[open_]
        mirrored = np.where(grown, -inner[open_], inner[open_])
        costs = descend(problem, mirrored, _STEPS, 1e-8, free[open_])[1]
        ends[open_[(costs - least < rise[open_]) & np.isinf(room[open_ ^ 1])] ^ 1] = np.inf
    limits = (point[own] + side * ends).clip(problem.low[own], problem.high[own])
    at_limit = np.where(side < 0, problem.low[own], problem.high[own])
    return np.where(ends >= room, at_limit, limits).reshape(-1, 2)
