"""Random Fourier features, with a frequency scale for each input, beside a linear trend."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import Penalty
from basisfit.methods.shared.polynomials import line, trend_size
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Dense
from basisfit.numerics.linear.evidence import feature_cost, minimise
from basisfit.numerics.radial import RadialShape
from basisfit.seeds import generator


class _Effort(NamedTuple):
    """The rows and steps of tuning, and the kernels tried. More give slightly better scales."""

    rows: int
    steps: int
    kernels: int


_FULL_EFFORT = _Effort(rows=3_000, steps=25, kernels=2)
_QUICK_EFFORT = _Effort(rows=1_000, steps=10, kernels=1)
# This is a slope's prior deviation, where all waves together have 1. More leaves more to the trend.
_SLOPE_DEVIATION = 0.3
# The proposal is 1 + this / inputs as wide as the spectrum. More covers its tail better, but makes
# the weights uneven.
_PROPOSAL_WIDENING = 1.6
# In radians per step of a factor. Beyond pi, a wave equals a slower one at every level.
_MAX_RADIANS_PER_STEP = 2.5
# In more dimensions, a few hundred points of the sequence are no more even than random ones.
_MAX_INPUTS_FOR_QUASI_RANDOM = 6
# The fixed-point iteration for the sequence's ratio has converged after this many steps.
_RATIO_ITERATIONS = 40
# Probabilities stay this far from 0 and 1, where quantiles are infinite.
_MIN_PROBABILITY = 1e-9
# The spectrum of a Matern 5/2 kernel is Student's t with these degrees of freedom.
_MATERN_FREEDOM = 5
# Single precision is ten times faster, and good enough while the noise hides its rounding.
_MAX_SINGLE_PRECISION_AMPLITUDE = 1e3
# The level is half the log amplitude. At its lower bound the rows are noise alone.
_MIN_LEVEL = -3
# At its upper bound they have nearly no noise.
_MAX_LEVEL = 6
# A log scale may move this far from the pilot's.
_MAX_LOG_SCALE_MOVE = 4


class FourierSettings(Settings, frozen=True):
    """What the user may pin: the penalty."""

    penalty: Penalty | None = None


class _Waves(NamedTuple):
    """Tuned frequencies, the prior deviations of the basis, and the cost that tuning reached."""

    frequencies: Floats
    prior: Floats
    cost: float


def _kronecker_sequence(rng: np.random.Generator, count: int, dimensions: int) -> Floats:
    """Return random points of the unit cube that do not clump: a shifted Kronecker sequence."""
    # The generalised golden ratio solves x ** (dimensions + 1) = x + 1.
    ratio = 2.0
    for _ in range(_RATIO_ITERATIONS):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return (rng.random(dimensions) + np.arange(count)[:, None] * steps) % 1


def _draw_frequencies(
    rng: np.random.Generator, count: int, inputs: int, shape: RadialShape
) -> tuple[Floats, Floats]:
    """Return frequencies from the spectrum of a Gaussian or Matern kernel, and their amplitudes.

    This is importance sampling: a proposal wider than the spectrum covers its tail, and the
    amplitudes are the roots of the weights.
    """
    # A point has one coordinate for each input, and a last one for the heavy tail.
    if inputs <= _MAX_INPUTS_FOR_QUASI_RANDOM:
        uniform = _kronecker_sequence(rng, count, inputs + 1)
    else:
        uniform = rng.random((count, inputs + 1))
    # A frequency and its negative give the same features, so half the space is enough.
    uniform[:, 0] = (1 + uniform[:, 0]) / 2
    uniform = uniform.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    normal = ndtri(uniform[:, :-1])
    widening = 1 + _PROPOSAL_WIDENING / inputs
    amplitudes = np.exp((1 - widening**2) * (normal**2).sum(axis=1) / 4)
    frequencies = widening * normal
    if shape != "gaussian":
        frequencies /= np.sqrt(chdtri(_MATERN_FREEDOM, uniform[:, -1:]) / _MATERN_FREEDOM)
    return frequencies, amplitudes / np.linalg.norm(amplitudes)


def _tune(
    rows: Prepared, draws: Floats, prior: Floats, *, slopes: int, start: Floats, steps: int
) -> _Waves:
    """Return the drawn frequencies at the scales that the evidence prefers.

    A point of the search is the level, and then one log scale or one for each input. The log
    scales have a standard normal prior about their `start`.
    """
    highest = _MAX_RADIANS_PER_STEP * rows.inverse_scale_limits
    cos = slice(len(draws))
    sin = slice(len(draws), 2 * len(draws))
    least_cost = float("inf")

    def frequencies_at(point: Floats) -> Floats:
        return np.clip(draws * np.exp(point[1:]), -highest, highest)

    def cost(point: Floats) -> tuple[float, Floats]:
        nonlocal least_cost
        frequencies = frequencies_at(point)
        amplitude = np.exp(2 * point[0])
        precision = np.float32 if amplitude < _MAX_SINGLE_PRECISION_AMPLITUDE else np.float64
        angles = (rows.z @ frequencies.T).astype(precision)
        unscaled = np.hstack([np.cos(angles), np.sin(angles), rows.z[:, :slopes]])
        features = unscaled * (amplitude * prior)
        value, by_features = feature_cost(features, rows.y, rows.weights)
        moves = point[1:] - start[1:]
        total = float(value + moves @ moves / 2)
        least_cost = min(least_cost, total)

        by_level = 2 * np.vdot(by_features, features)
        by_angles = by_features[:, sin] * features[:, cos] - by_features[:, cos] * features[:, sin]
        # A frequency that is clipped does not move with its scale.
        unclipped = np.where(np.abs(frequencies) < highest, frequencies, 0)
        by_inputs = ((by_angles.T @ rows.z) * unclipped).sum(axis=0)
        by_scales = by_inputs.reshape(len(moves), -1).sum(axis=1) + moves
        return total, np.r_[by_level, by_scales]

    low = np.r_[_MIN_LEVEL, start[1:] - _MAX_LOG_SCALE_MOVE]
    high = np.r_[_MAX_LEVEL, start[1:] + _MAX_LOG_SCALE_MOVE]
    best = minimise(cost, start, low, high, steps, len(rows))
    return _Waves(frequencies_at(best), prior, least_cost)


def fit_fourier(task: Task, settings: FourierSettings) -> Fit:
    """Return as many pairs of a cosine and a sine as the budget holds, beside any trend."""
    pilot = task.pilot
    data = pilot.data
    overhead = 1 + task.scales + data.warps
    task.require(overhead + 2, "A Fourier basis")
    room = task.budget - overhead
    slopes = trend_size(task, room)
    wave_count = (room - slopes) // 2
    scale_count = max(task.scales, 1)

    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    rows = data.sample(effort.rows, task.seed)
    rng = generator("frequencies", task.seed)
    candidates = []
    for kernel in pilot.kernels[: effort.kernels]:
        draws, amplitudes = _draw_frequencies(rng, wave_count, data.inputs, kernel.shape)
        prior = np.r_[amplitudes, amplitudes, np.full(slopes, _SLOPE_DEVIATION)]
        level = -np.log(kernel.noise) / 4
        start = np.r_[level, np.log(kernel.inverse_scales[:scale_count])]
        candidates.append(_tune(rows, draws, prior, slopes=slopes, start=start, steps=effort.steps))
    best = min(candidates, key=lambda waves: waves.cost)

    branches = [Branch((Dense.waves(best.frequencies),))]
    if slopes:
        branches.append(line(slopes))
    return fit_basis(data, branches, best.prior, settings.penalty, tuned=task.scales)


FOURIER = Method(
    "fourier", "dense", fit_fourier, FourierSettings, basis="Fourier features", log_odds_against=8.0
)
