"""The quantiles of noise that changes with the curve, as a graph.

`data/likelihood.py` and `model/likelihood_interval.py` have them in NumPy.
"""

from typing import NamedTuple

import numpy as np

from basisfit.data.likelihood import (
    LEAST_MEAN,
    MAX_LOG_REACH,
    MAX_SKEW_REACH,
    Binomial,
    Likelihood,
    Lognormal,
    Poisson,
    Proportional,
)
from basisfit.expr.node import Node, apply, clip, constant

# A lognormal curve counts as at least this, which single precision can still divide by.
_LEAST_CURVE = float(np.finfo(np.float32).tiny) ** 0.8


class LoweredScatter(NamedTuple):
    """The curve and the deviations about it, as in `Scatter`."""

    curve: Node
    noise_sd: Node
    curve_sd: Node
    drift: Node


def _hypot(first: Node, second: Node) -> Node:
    return apply("sqrt", first * first + second * second)


def _probability(curve: Node) -> tuple[Node, Node]:
    """Return the chances of a success and of a failure, neither of which is quite 0."""
    return clip(curve, LEAST_MEAN, 1), clip(1 - curve, LEAST_MEAN, 1)


def deviation_at(likelihood: Likelihood, curve: Node) -> Node:
    """Return the deviation of the noise at this height of the curve, for a dispersion of 1."""
    if isinstance(likelihood, Proportional) and likelihood.floor:
        floor = constant(likelihood.floor, "noise_floor", "Below this, the noise levels off.")
        return _hypot(floor, curve)
    if isinstance(likelihood, Proportional):
        return apply("abs", curve)
    if isinstance(likelihood, Lognormal):
        return apply("maximum", curve, 0)
    if isinstance(likelihood, Poisson):
        return apply("sqrt", apply("maximum", curve, LEAST_MEAN))
    success, failure = _probability(curve)
    return apply("sqrt", success * failure)


def _count_reach(likelihood: Likelihood, scatter: LoweredScatter, k: Node, side: int) -> Node:
    """Return the distance to a quantile of counts, by Cornish and Fisher's expansion."""
    if isinstance(likelihood, Binomial):
        success, failure = _probability(scatter.curve)
        relative_slope = (failure - success) / (success * failure)
    else:
        relative_slope = 1 / apply("maximum", scatter.curve, LEAST_MEAN)
    largest = MAX_SKEW_REACH * scatter.noise_sd / apply("maximum", k, 1)
    skew = clip(scatter.noise_sd * scatter.noise_sd * relative_slope, -largest, largest)
    skew = skew.named("skew", "How far the quantiles of a count lean to one side.")
    of_noise = k * scatter.noise_sd + side * skew * (k * k - 1) / 6
    return _hypot(apply("maximum", of_noise, 0), k * scatter.curve_sd)


def _reach(likelihood: Likelihood, scatter: LoweredScatter, k: Node, side: int) -> Node:
    if likelihood.is_for_counts:
        return _count_reach(likelihood, scatter, k, side)
    reach = k * _hypot(scatter.noise_sd, scatter.curve_sd)
    if not isinstance(likelihood, Lognormal):
        return reach
    positive = apply("maximum", scatter.curve, _LEAST_CURVE)
    ratio = apply("exp", side * apply("minimum", reach / positive, MAX_LOG_REACH))
    return apply("abs", positive * ratio - scatter.curve)


def quantile(likelihood: Likelihood, scatter: LoweredScatter, k: Node, side: int) -> Node:
    """Return the end of an interval of `k` deviations: the lower one for a `side` of -1."""
    end = scatter.curve + side * _hypot(_reach(likelihood, scatter, k, side), k * scatter.drift)
    if isinstance(likelihood, Proportional):
        return end
    end = apply("maximum", end, 0)
    if isinstance(likelihood, Binomial):
        trials = constant(float(likelihood.trials), "trials", "The trials of a new row.")
        return apply("round", apply("minimum", end, 1) * trials) / trials
    return apply("round", end) if isinstance(likelihood, Poisson) else end
