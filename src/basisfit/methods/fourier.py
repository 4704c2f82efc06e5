"""Random Fourier features, with a frequency scale for each input, beside a linear trend."""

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
from basisfit.seeds import generator

# A slope's prior deviation, where all waves together have 1: more leaves more to the trend.
_TREND = 0.3
# The proposal is 1 + this / inputs as wide: more covers the tail, but makes weights uneven.
_WIDER = 1.6
# In radians a step of a factor. Beyond pi, a wave equals a slower one at every level.
_HIGHEST = 2.5
# In more dimensions, a few hundred points of the sequence are no more even than random ones.
_MOST_INPUTS_QUASI_RANDOM = 6
# Rows and steps of tuning at full and at quick effort: more take longer for slightly better scales.
_ROWS, _QUICK_ROWS, _STEPS, _QUICK_STEPS = 3_000, 1_000, 25, 10
# The spectrum of a Matern 5/2 kernel is Student's t with these degrees of freedom.
_MATERN_FREEDOM = 5
# Single precision is ten times faster, and good enough while the noise hides its rounding.
_MOST_SINGLE_AMPLITUDE = 1e3
# Bounds on half the log amplitude, from noise alone to nearly none, and on a log scale's move.
_LOWEST_LEVEL, _HIGHEST_LEVEL, _MOST_MOVE = -3, 6, 4


class FourierSettings(Settings, frozen=True):
    penalty: Penalty | None = None


def _kronecker_sequence(rng: np.random.Generator, count: int, dimensions: int) -> Floats:
    """Random points of the unit cube that do not clump: a shifted Kronecker sequence."""
    golden = 2.0
    for _ in range(40):
        golden = (1 + golden) ** (1 / (dimensions + 1))
    steps = golden ** -np.arange(1.0, dimensions + 1)
    return (rng.random(dimensions) + np.arange(count)[:, None] * steps) % 1


def _draw(rng: np.random.Generator, count: int, inputs: int, rough: bool) -> tuple[Floats, Floats]:
    """Frequencies and amplitudes for a Gaussian kernel, or a Matern kernel if the data is `rough`.

    This is importance sampling: a proposal wider than the spectrum covers its tail, and the
    amplitudes are the roots of the weights.
    """
    few = inputs <= _MOST_INPUTS_QUASI_RANDOM
    shares = _kronecker_sequence(rng, count, inputs + 1) if few else rng.random((count, inputs + 1))
    # A frequency and its negative give the same features.
    shares[:, 0] = (1 + shares[:, 0]) / 2
    normal, wider = ndtri(shares[:, :-1].clip(1e-9, 1 - 1e-9)), 1 + _WIDER / inputs
    amplitudes = np.exp((1 - wider**2) * (normal**2).sum(axis=1) / 4)
    last = shares[:, -1:].clip(1e-9, 1 - 1e-9)
    tails = np.sqrt(chdtri(_MATERN_FREEDOM, last) / _MATERN_FREEDOM) if rough else 1
    return wider * normal / tails, amplitudes / np.linalg.norm(amplitudes)


def _tune(
    rows: Prepared, draws: Floats, prior: Floats, trend: int, start: Floats, steps: int
) -> tuple[float, Floats]:
    """The cost and the best frequencies, by the amplitude and one scale or one for each input."""
    pairs, best, highest = len(draws), [float("inf")], _HIGHEST * rows.inverse_scale_limits

    def cost(point: Floats) -> tuple[float, Floats]:
        frequencies, amplitude = (
            np.clip(draws * np.exp(point[1:]), -highest, highest),
            np.exp(2 * point[0]),
        )
        single = amplitude < _MOST_SINGLE_AMPLITUDE
        angles = (rows.z @ frequencies.T).astype(np.float32 if single else np.float64)
        features = np.hstack([np.cos(angles), np.sin(angles), rows.z[:, :trend]]) * (
            amplitude * prior
        )
        value, slope = feature_cost(features, rows.y, rows.weights)
        cos, sin = slice(pairs), slice(pairs, 2 * pairs)
        by_angles = slope[:, sin] * features[:, cos] - slope[:, cos] * features[:, sin]
        moving = frequencies * (np.abs(frequencies) < highest)
        by_scales = ((by_angles.T @ rows.z) * moving).sum(axis=0)
        away = point[1:] - start[1:]
        best[0] = min(best[0], float(value + away @ away / 2))
        by_scales = by_scales.reshape(len(away), -1).sum(axis=1) + away
        return float(value + away @ away / 2), np.r_[2 * np.vdot(slope, features), by_scales]

    low = np.r_[_LOWEST_LEVEL, start[1:] - _MOST_MOVE]
    high = np.r_[_HIGHEST_LEVEL, start[1:] + _MOST_MOVE]
    point = minimise(cost, start, low, high, steps)
    return best[0], np.clip(draws * np.exp(point[1:]), -highest, highest)


def fit_fourier(task: Task, settings: FourierSettings) -> Fit:
    pilot = task.pilot
    data, rng = pilot.data, generator("frequencies", task.seed)
    room = task.budget - 1 - task.scales - data.warps
    task.require(task.budget - room + 2, "A Fourier basis")
    trend = trend_size(task, room)
    rows, tried = data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed), []
    for kernel in pilot.kernels[: 2 if task.thorough else 1]:
        draws, amplitudes = _draw(rng, (room - trend) // 2, data.inputs, kernel.shape != "gaussian")
        prior = np.r_[amplitudes, amplitudes, np.full(trend, _TREND)]
        start = np.r_[-np.log(kernel.noise) / 4, np.log(kernel.inverse_scales[: task.scales or 1])]
        steps = _STEPS if task.thorough else _QUICK_STEPS
        cost, frequencies = _tune(rows, draws, prior, trend, start, steps)
        tried.append((cost, frequencies, prior))
    _, frequencies, prior = min(tried, key=lambda entry: entry[0])
    branches = [Branch((Dense.waves(frequencies),)), line(list(range(trend)))][: 1 + bool(trend)]
    return fit_basis(data, branches, prior, settings.penalty, tuned=task.scales)


FOURIER = Method(
    "fourier", "dense", fit_fourier, FourierSettings, "Fourier features", log_odds_against=8.0
)
