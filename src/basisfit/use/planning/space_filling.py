"""Designs that cover a region evenly, for simulators and for responses of unknown shape."""

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.seeds import generator
from basisfit.use.planning.request import Layout, Request

# The usual size of a first computer experiment (Loeppky, Sacks and Welch, 2009).
_RUNS_PER_FACTOR = 10
# Lowering the discrepancy of a larger hypercube takes long, and gains little.
_MOST_RUNS_TO_IMPROVE = 500
# Within conditions, runs are chosen from the allowed ones of this many points,
_DRAWS = 2**15
# if that leaves so many for each run. Else the points are first moved to meet the conditions.
_POINTS_PER_RUN = 10
# The clusters hardly change after this many of Lloyd's rounds.
_CLUSTERING_ROUNDS = 10


def _allowed_points(request: Request, runs: int) -> Floats:
    """Return many distinct points that meet the conditions, as evenly spread as can be had."""
    drawn = request.spread(_DRAWS)
    points = drawn[request.limits.meets_conditions(drawn)]
    if len(points) < _POINTS_PER_RUN * runs:
        points = request.allowed(drawn)
    points = np.unique(points, axis=0)
    if len(points) < runs:
        raise InputError(
            f"Only {len(points):,} different settings were found within the conditions. Lower ",
            Option("runs"),
            ".",
            code="empty-region",
        )
    return points


def _cluster_middles(settings: Floats, count: int, rng: np.random.Generator) -> list[int]:
    """Return the position of the setting nearest to the middle of each of k-means's clusters."""
    middles = rng.choice(settings, count, replace=False)
    for _ in range(_CLUSTERING_ROUNDS):
        clusters = vq(settings, middles)[0]
        for cluster in np.unique(clusters):
            middles[cluster] = settings[clusters == cluster].mean(axis=0)
    chosen: list[int] = []
    for middle in middles:
        distances = cdist([middle], settings)[0]
        distances[chosen] = np.inf
        chosen.append(int(np.argmin(distances)))
    return chosen


def space_filling(request: Request) -> Layout:
    """Return a Latin hypercube or, within conditions, the middles of even clusters."""
    count = len(request.factors)
    runs = request.runs or _RUNS_PER_FACTOR * count
    rng = generator("space-filling", request.seed)
    if request.limits.conditions:
        points = _allowed_points(request, runs)
        chosen = _cluster_middles(request.region.shares(points), runs, rng)
        remark = "Each run stands for an equal part of the region that the conditions leave."
        return Layout("space-filling design", points[chosen], remark)
    optimization = "random-cd" if runs <= _MOST_RUNS_TO_IMPROVE and count > 1 else None
    hypercube = qmc.LatinHypercube(count, scramble=False, optimization=optimization, rng=rng)
    remark = f"Each range is cut into {runs:,} equal parts, with one run in each."
    return Layout("Latin hypercube design", request.region.at(hypercube.random(runs)), remark)
